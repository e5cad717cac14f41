package language

import (
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/tidings/tidings/internal/publication"
)

var optionWords = []string{"within", "once", "quiet", "by", "per", "late", "idle", "having"}

func (p *parser) isOption(word string) bool {
	word = strings.ToLower(word)
	return slices.Contains(optionWords, word) && (word != "having" || p.hasRules())
}

// options reads { option } [ ";" ] and the end of the text.
func (p *parser) options() error {
	var seen []string
	for !p.atEnd() {
		if p.accept(";") {
			if p.atEnd() {
				break
			}
			return p.expected(`nothing after the ";" that ends a subscription`)
		}
		written := p.peekWord()
		word := strings.ToLower(written)
		switch {
		case !p.isOption(word):
			return p.notAnOption(word, len(seen) > 0)
		case slices.Contains(seen, word) && word != "per":
			return p.errorAt(p.at, "%s may appear only once", cite(word))
		}
		at := p.at
		p.at += len(written)
		if err := p.option(word, at, seen); err != nil {
			return err
		}
		seen = append(seen, word)
	}
	return nil
}

func (p *parser) option(word string, at int, before []string) (err error) {
	pattern := p.pattern
	switch {
	case word == "once":
		pattern.Once = true
	case word == "within":
		pattern.Within, err = p.positiveDuration(word)
	case word == "quiet":
		if pattern.Quiet, err = p.positiveDuration(word); err == nil && p.acceptKeyword("per") {
			pattern.Per, err = p.perVariables()
		}
	case word == "having":
		err = p.having(at)
	case word == "per":
		err = p.laterPer(at, before)
	case word == "by":
		pattern.By = &EventTime{Late: DefaultLate, Idle: DefaultIdle}
		pattern.By.Path, err = p.timeName()
	case pattern.By == nil:
		err = p.errorAt(at, `%s belongs after "by" and its name, as in by ts %s 30s`, cite(word), word)
	case word == "late":
		pattern.By.Late, err = p.duration(word)
	case p.acceptKeyword("never"):
		pattern.By.Idle = Never
	default:
		pattern.By.Idle, err = p.duration(word)
	}
	return err
}

// laterPer reads a "per" that belongs to "by", or to "having" past its window.
func (p *parser) laterPer(at int, before []string) (err error) {
	by, having, previous := p.pattern.By, p.pattern.Having, ""
	if len(before) > 0 && p.hasRules() {
		previous = before[len(before)-1]
	}
	switch {
	case (previous == "by" || previous == "late" || previous == "idle") && by.Per == nil:
		by.Per, err = p.perVariables()
	case previous == "within" && having != nil && having.Per == nil:
		having.Per, err = p.perVariables()
	default:
		err = p.errorAt(at, `"per" belongs right after "quiet" and its duration, as in quiet 10m per $User, after the condition of "having", or after "by" and its name`)
	}
	return err
}

func (p *parser) notAnOption(word string, afterOption bool) error {
	if err := p.misplacedJoiner(); err != nil && !afterOption {
		return err
	}
	switch near := nearest(word, optionWords); {
	case foreignOptions[word] != "":
		return p.errorAt(p.at, "unknown option %s; %s", cite(word), foreignOptions[word])
	case p.peek() == '|' && !afterOption:
		return p.errorAt(p.at, `"or" is written "||", and there are no pipes; to count, write having count() > 100 per $X within 1h`)
	case word != "" && slices.Contains(exprNames[:ExprAbs], word):
		return p.errorAt(p.at, `a condition on several publications follows "having", as in %s`, havingExample(ExprKind(slices.Index(exprNames[:], word)), "bytes"))
	case near != "":
		return p.errorAt(p.at, "unknown option %s; did you mean %s?", cite(word), cite(near))
	case afterOption:
		return p.expected("another option (having, within, once, quiet or by) or the end, since options follow the whole pattern")
	case p.peek() == '}':
		return p.errorAt(p.at, `this "}" closes nothing`)
	}
	return p.expected(`"&&", "||", "->", an option (having, within, once, quiet or by) or the end`)
}

func (p *parser) duration(option string) (time.Duration, error) {
	word := p.peekWord()
	if word == "" {
		return 0, p.expected("a duration like 90s or 1h30m after " + cite(option))
	}
	d, err := publication.ParseDuration(word)
	if err != nil {
		return 0, p.errorAt(p.at, "%v", err)
	}
	p.at += len(word)
	return d, nil
}

func (p *parser) positiveDuration(option string) (time.Duration, error) {
	at := p.next()
	d, err := p.duration(option)
	if err == nil && d == 0 {
		err = p.errorAt(at, "%s needs a duration above zero, like 1ms or 5m", cite(option))
	}
	return d, err
}

func (p *parser) perVariables() (variables []int, err error) {
	for more := true; more; more = p.accept(",") {
		word := p.peekWord()
		v, ok := literal{text: word}.variable()
		if !ok {
			if word != "" && word[0] != '$' && !p.isOption(word) {
				return nil, p.errorAt(p.at, `"per" takes variables; add [%s, eq, $X] to the filter, and write per $X`, nameInHint(word))
			}
			return nil, p.expected(`a variable like $User after "per"`)
		}
		index := slices.Index(p.pattern.Variables, v.Name)
		if index < 0 {
			return nil, p.unknownVariable(p.at, word)
		}
		if p.perAt == nil {
			p.perAt = map[int]int{}
		}
		if !slices.Contains(variables, index) {
			variables, p.perAt[index] = append(variables, index), p.at
		}
		p.at += len(word)
	}
	return variables, nil
}

// timeName reads the name after "by", in which "#" is no comment.
func (p *parser) timeName() (publication.Path, error) {
	p.comments = false
	defer func() { p.comments = p.hasRules() }()
	at := p.next()
	if p.atEnd() || endsTimeName(rune(p.peek())) {
		return publication.Path{}, p.expected(`the name of an attribute after "by"`)
	}
	if p.peekReading() != 0 {
		path, err := p.reading(0, p.timeNameStep)
		ahead := p.scanner
		ahead.comments = true
		if err == nil && (ahead.atEnd() || ahead.peek() == ';' || p.startsOption(ahead)) {
			p.pattern.NeedsRules = true
			return path, nil
		}
		// As a key, it would have ended at the comma.
		if inside, _, _ := strings.Cut(p.source[at:], ")"); err != nil && strings.Contains(inside, ",") {
			return path, err
		}
		p.at = at
	}
	path, err := p.path(p.timeNameStep)
	if err == nil {
		p.warnOfTimeName(at)
	}
	return path, err
}

func endsTimeName(r rune) bool { return strings.ContainsRune(",;[]{}&|!*>", r) }

// timeNameStep reads an unquoted step. It may hold spaces, but stops before an
// option, or what looks like a misspelt one: a word and then a duration.
func (p *parser) timeNameStep() string {
	start := p.at
	for {
		rest := p.source[p.at:]
		n := strings.IndexFunc(rest, func(r rune) bool { return r == '.' || unicode.IsSpace(r) || endsTimeName(r) })
		if n < 0 {
			n = len(rest)
		}
		end := p.at + n
		p.at = end
		if p.atEnd() || p.at == end || p.startsOption(p.scanner) || p.startsCommentLine(end) {
			if p.at != end && p.startsCommentLine(end) {
				p.pattern.NeedsRules = true
			}
			p.at = end
			return p.source[start:end]
		}
	}
}

// startsCommentLine reports whether a "#" comes next, on a later line than the offset.
func (p *parser) startsCommentLine(offset int) bool {
	return p.hasRules() && p.peek() == '#' && strings.Contains(p.source[offset:p.at], "\n")
}

func (p *parser) startsOption(ahead scanner) bool {
	word := ahead.peekWord()
	ahead.at += len(word)
	return p.isOption(word) || isDuration(word) || isDuration(ahead.peekWord())
}

// isDuration leaves out a bare 0, which is also an instant and a fair word in a name.
func isDuration(word string) bool {
	_, err := publication.ParseDuration(word)
	return err == nil && strings.ContainsAny(word, "smhd")
}
