package topic

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/publication"
)

const (
	anyTopic = "[" + PathAttribute + ", isPresent]"
	// maxFilterBytes leaves room for the braces that join filters.
	maxFilterBytes = language.MaxTextBytes / 2
)

// escape finds the marks of a name that the attribute may spell otherwise.
var escape = regexp.MustCompile(`_x[0-9A-F]*_`)

func predicate(attribute, operator, operand string) string {
	return "[" + attribute + ", " + operator + ", " + publication.Quote(operand) + "]"
}

// Filter returns the plain filter that holds for the publications on exactly t.
func (t Topic) Filter() string {
	text := predicate(PathAttribute, "eq", t.Path())
	if t.String() == t.Path() {
		return text + "[" + QualifiedAttribute + ", isAbsent]"
	}
	return text + predicate(QualifiedAttribute, "eq", t.String())
}

// Filters returns plain filters for the index, one of which holds for every
// publication that e selects. They may let more through: Matches decides.
func (e Expression) Filters() []string {
	// The index tells whole values apart, however long their namespaces are alike.
	if t := e.Single(); t != nil && t[0].Space != "" && len(t.Filter()) <= maxFilterBytes {
		return []string{t.Filter()}
	}
	var filters, spaces []string
	exact := map[string][]string{}
	for _, p := range e {
		whole, partial := p.outline()
		if whole != "" {
			if exact[p.space] == nil {
				spaces = append(spaces, p.space)
			}
			exact[p.space] = append(exact[p.space], publication.Quote(whole))
		}
		if partial != "" {
			filters = append(filters, partial+inSpace(p.space))
		}
	}
	for _, space := range spaces {
		test := "eq, " + exact[space][0]
		if len(exact[space]) > 1 {
			test = "in, (" + strings.Join(exact[space], ", ") + ")"
		}
		filters = append(filters, "["+PathAttribute+", "+test+"]"+inSpace(space))
	}
	slices.Sort(filters)
	filters = slices.Compact(filters)
	if len(filters) > language.MaxAlternatives || len(strings.Join(filters, "")) > maxFilterBytes {
		return []string{anyTopic}
	}
	return filters
}

func inSpace(space string) string {
	if space == "" {
		return ""
	}
	return predicate(QualifiedAttribute, "str-prefix", "{"+space+"}")
}

// outline returns the one attribute value that p can select as it is written,
// and predicates for the others. Either may be "".
func (p path) outline() (whole, partial string) {
	literal := func(s step) bool { return s.named() && !escape.MatchString(s.Local) }
	var names []string
	rest := p.steps
	for len(rest) > 0 && literal(rest[0]) && !rest[0].descends {
		names, rest = append(names, rest[0].Local), rest[1:]
	}
	if !slices.ContainsFunc(rest, func(s step) bool { return s.Local != "." }) {
		whole = strings.Join(names, "/")
	}
	if len(rest) == 0 {
		return whole, ""
	}
	if len(names) > 0 {
		partial = predicate(PathAttribute, "str-prefix", strings.Join(names, "/")+"/")
	}
	if last := rest[len(rest)-1]; literal(last) {
		partial += predicate(PathAttribute, "str-suffix", last.Local)
	}
	if partial == "" {
		partial = anyTopic
	}
	return whole, partial
}
