package language

import (
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/tidings/tidings/internal/prose"
	"github.com/tidings/tidings/internal/publication"
)

var optionWords = []string{"within", "once", "quiet", "by", "per", "late", "idle"}

func isOption(word string) bool { return slices.Contains(optionWords, strings.ToLower(word)) }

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
		case !isOption(word):
			return p.notAnOption(word, len(seen) > 0)
		case slices.Contains(seen, word):
			return p.errorAt(p.at, "%s may appear only once", cite(word))
		}
		seen = append(seen, word)
		at := p.at
		p.at += len(written)
		if err := p.option(word, at); err != nil {
			return err
		}
	}
	return nil
}

func (p *parser) option(word string, at int) (err error) {
	pattern := p.pattern
	switch {
	case word == "once":
		pattern.Once = true
	case word == "within":
		pattern.Within, err = p.positiveDuration(word)
	case word == "quiet":
		if pattern.Quiet, err = p.positiveDuration(word); err == nil && p.acceptKeyword("per") {
			err = p.perVariables()
		}
	case word == "per":
		err = p.errorAt(at, `"per" belongs right after "quiet" and its duration, as in quiet 10m per $User`)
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

func (p *parser) notAnOption(word string, afterOption bool) error {
	switch near := nearest(word, optionWords); {
	case near != "":
		return p.errorAt(p.at, "unknown option %s; did you mean %s?", cite(word), cite(near))
	case afterOption:
		return p.expected("another option (within, once, quiet or by) or the end, since options follow the whole pattern")
	case p.peek() == '}':
		return p.errorAt(p.at, `this "}" closes nothing`)
	}
	return p.expected(`"&&", "||", "->", an option (within, once, quiet or by) or the end`)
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

func (p *parser) perVariables() error {
	for more := true; more; more = p.accept(",") {
		word := p.peekWord()
		v, ok := literal{text: word}.variable()
		if !ok {
			return p.expected(`a variable like $User after "per"`)
		}
		index := slices.Index(p.pattern.Variables, v.Name)
		if index < 0 {
			return p.errorAt(p.at, "%s is not in the pattern; bind it with [name, eq, %s]", cite(word), prose.Shorten(word, 60))
		}
		if !slices.Contains(p.pattern.Per, index) {
			p.pattern.Per, p.perAt = append(p.pattern.Per, index), append(p.perAt, p.at)
		}
		p.at += len(word)
	}
	return nil
}

// timeName reads the name after "by".
func (p *parser) timeName() (publication.Path, error) {
	if p.atEnd() || endsTimeName(rune(p.peek())) {
		return publication.Path{}, p.expected(`the name of an attribute after "by"`)
	}
	return p.path(p.timeNameStep)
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
		if p.atEnd() || p.at == end || startsOption(p.scanner) {
			p.at = end
			return p.source[start:end]
		}
	}
}

func startsOption(ahead scanner) bool {
	word := ahead.peekWord()
	ahead.at += len(word)
	return isOption(word) || isDuration(word) || isDuration(ahead.peekWord())
}

// isDuration leaves out a bare 0, which is also an instant and a fair word in a name.
func isDuration(word string) bool {
	_, err := publication.ParseDuration(word)
	return err == nil && strings.ContainsAny(word, "smhd")
}
