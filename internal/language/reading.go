package language

import (
	"strings"
	"time"

	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/publication/zones"
)

const maxReadingDepth = 8

var readingKinds = map[string]publication.ReadingKind{
	"lower": publication.ReadLower, "number": publication.ReadNumber, "text": publication.ReadText,
	"length": publication.ReadLength, "first": publication.ReadFirst, "json": publication.ReadJSON,
	"extract": publication.ReadExtract, "time": publication.ReadTime, "hour": publication.ReadHour, "weekday": publication.ReadWeekday,
}

// peekReading returns the kind of the reading that starts here, or 0.
func (p *parser) peekReading() publication.ReadingKind {
	if !p.hasRules() {
		return 0
	}
	rest := p.source[p.next():]
	if i := strings.IndexByte(rest[:min(len(rest), len("weekday("))], '('); i > 0 {
		return readingKinds[strings.ToLower(rest[:i])]
	}
	return 0
}

// reading reads one from its first letter. bareStep reads an unquoted step of
// the name that may follow json(…).
func (p *parser) reading(depth int, bareStep func() string) (publication.Path, error) {
	start := p.next()
	r := &publication.Reading{Kind: p.peekReading(), Zone: time.UTC}
	if depth == maxReadingDepth {
		return publication.Path{}, p.errorAt(start, "readings are nested deeper than the limit of %d levels", maxReadingDepth)
	}
	p.at += strings.IndexByte(p.source[start:], '(') + 1
	var err error
	if r.Of, err = p.argument(depth); err == nil {
		err = p.secondArgument(r)
	}
	if err == nil && !p.accept(")") {
		err = p.expected(`")" to close ` + p.source[start:start+strings.IndexByte(p.source[start:], '(')] + "(…)")
	}
	if err == nil && r.Kind == publication.ReadJSON && strings.HasPrefix(p.source[p.at:], ".") {
		p.at++
		r.Inside = new(publication.Path)
		*r.Inside, err = p.path(bareStep)
	}
	if err != nil {
		return publication.Path{}, err
	}
	r.Text = strings.TrimSpace(p.source[start:p.at])
	path := publication.Path{Reading: r}
	if !p.bound {
		path.Literal = r.Text
	}
	return path, nil
}

// argument reads the name inside a reading.
func (p *parser) argument(depth int) (publication.Path, error) {
	bareStep := func() string { return p.upToEither('.', ')') }
	if p.peekReading() != 0 {
		return p.reading(depth+1, bareStep)
	}
	at := p.next()
	switch strings.TrimSpace(p.upTo(')')) {
	case "":
		return publication.Path{}, p.expected("the name of an attribute")
	case "*":
		return everything, nil
	}
	p.at = at
	return p.path(bareStep)
}

var everything = publication.Path{Reading: &publication.Reading{Kind: publication.ReadEverything, Text: "*"}}

func (p *parser) secondArgument(r *publication.Reading) error {
	takesOne := r.Kind >= publication.ReadExtract
	if !takesOne || !p.accept(",") {
		if r.Kind == publication.ReadExtract {
			return p.expected(`"," and a regular expression, as in extract(line, 'from (\S+)')`)
		}
		return nil
	}
	l, err := p.literal(')')
	if err != nil {
		return err
	}
	if r.Kind == publication.ReadExtract {
		if !l.quoted {
			return p.errorAt(l.at, `the regular expression needs quotes, as in extract(line, 'from (\S+)')`)
		}
		compiled, err := p.regexp(l)
		r.Expression, r.Steps = compiled.Regexp, compiled.steps
		return err
	}
	var known bool
	if r.Zone, known = zones.Find(l.text); known {
		return nil
	}
	if near := nearestZone(l.text); near != "" {
		return p.errorAt(l.at, "unknown time zone %s; did you mean '%s'?", cite(l.text), near)
	}
	return p.errorAt(l.at, "unknown time zone %s; write one like 'America/Toronto', 'UTC' or '+05:30'", cite(l.text))
}

func nearestZone(text string) string {
	names, city := zones.Names(), "/"+strings.ToLower(strings.ReplaceAll(text, " ", "_"))
	for _, name := range names {
		if strings.HasSuffix(strings.ToLower(name), city) {
			return name
		}
	}
	return nearest(text, names)
}

// lowersOperands reports whether a name gives only text in lower case.
func lowersOperands(path publication.Path) bool {
	return path.Reading != nil && path.Reading.Kind == publication.ReadLower
}

// readsOperandsAsText reports whether a name turns numbers into text.
func readsOperandsAsText(path publication.Path) bool {
	for lowersOperands(path) {
		path = path.Reading.Of
	}
	return path.Reading != nil && path.Reading.Kind == publication.ReadText
}
