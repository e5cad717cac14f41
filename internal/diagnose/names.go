package diagnose

import (
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/publication"
)

// A name is a way to an attribute.
type name struct {
	// guess is its keys joined by dots, as someone who knew no better would write it.
	guess string
	// spelt is how a filter reads it: output.'proc.name', or json(log).status.
	spelt string
	// instant is set if the first value seen there looks like a time.
	instant bool
}

// names lists those in a table, in the order of first sight.
func (t *table) names() []name {
	if t.listed == nil {
		l := lister{seen: map[string]bool{}, names: []name{}}
		for _, row := range t.rows {
			l.walk(name{}, row.Data, 0)
		}
		t.listed = l.names
	}
	return t.listed
}

type lister struct {
	names []name
	seen  map[string]bool
}

var jsonReading = publication.Path{Reading: &publication.Reading{Kind: publication.ReadJSON, Of: publication.DottedPath("text")}}

// walk lists the names inside a value, which lies within so many strings of JSON.
func (l *lister) walk(at name, raw []byte, strung int) {
	const most, mostStrung = 5000, 3
	if len(l.names) >= most || len(at.spelt) > 400 {
		return
	}
	switch raw[0] {
	case '[':
		for element := range publication.Elements(raw) {
			l.walk(at, element, strung)
		}
	case '"':
		text := strings.TrimSpace(publication.ValueOf(raw).Text())
		if strung < mostStrung && (strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[")) {
			jsonReading.Attributes(slices.Concat([]byte(`{"text":`), raw, []byte("}")), func(inner []byte) bool {
				l.walk(name{guess: at.guess, spelt: "json(" + at.spelt + ")"}, inner, strung+1)
				return true
			})
		}
	case '{':
		for member := range publication.Members(raw) {
			key := string(publication.AppendDecoded(nil, member.Key))
			inner := name{guess: key, spelt: spellKeys(key)}
			if at.spelt != "" {
				inner = name{guess: at.guess + "." + key, spelt: at.spelt + "." + inner.spelt}
			}
			if !l.seen[inner.spelt] && len(l.names) < most && canPaste(inner.spelt) {
				inner.instant = looksLikeTime(publication.ValueOf(member.Value))
				l.seen[inner.spelt], l.names = true, append(l.names, inner)
			}
			l.walk(inner, member.Value, strung)
		}
	}
}

// looksLikeTime is stricter than the language, to which any small number is a second in 1970.
func looksLikeTime(v publication.Value) bool {
	at, ok := v.Instant()
	return ok && at.Year() >= 2000 && at.Year() < 2100
}

// spellKeys writes the name that follows some keys, with quotes where they need them.
func spellKeys(keys ...string) string {
	steps := make([]string, len(keys))
	for i, key := range keys {
		steps[i] = publication.Path{Steps: []string{key}}.String()
	}
	return strings.Join(steps, ".")
}

// guessOf is a name's guess, for a path that has no reading but json.
func guessOf(path publication.Path) string {
	switch r := path.Reading; {
	case r == nil:
		return strings.Join(path.Steps, ".")
	case r.Inside != nil:
		return guessOf(r.Of) + "." + guessOf(*r.Inside)
	default:
		return guessOf(r.Of)
	}
}

// meant returns the spelling of the name that a path was probably meant for, or "".
func meant(path publication.Path, names []name) string {
	guesses := make([]string, len(names))
	for i, n := range names {
		guesses[i] = n.guess
	}
	i := slices.Index(guesses, guessOf(path))
	if i < 0 {
		if near := nearestName(guessOf(path), guesses); near != "" {
			i = slices.Index(guesses, near)
		}
	}
	if i < 0 || names[i].spelt == path.String() {
		return ""
	}
	return names[i].spelt
}

// through returns a reading of a path, such as number(amount), if that gives a
// value in some row. A name that was legal alone may need quotes in parentheses.
func (t *table) through(reading string, path publication.Path) (publication.Path, bool) {
	spellings := []string{path.String()}
	if path.Reading == nil {
		spellings = append(spellings, spellKeys(path.Steps...))
	}
	if path.Literal != "" {
		spellings = append(spellings, spellKeys(path.Literal))
	}
	for _, spelt := range spellings {
		text := reading + "(" + spelt + ")"
		if read, ok := language.ParseName(text); ok && canPaste(text) && read.Reading != nil && read.String() == text && t.has(read) {
			return read, true
		}
	}
	return publication.Path{}, false
}
