package xmltree

import (
	"strings"
	"unicode/utf8"
)

// Markup is well-formed XML content. Text becomes Markup through Escape.
type Markup string

// Escape returns text as the content of an element. A character that XML cannot
// hold becomes U+FFFD.
func Escape(text string) Markup { return Markup(contentEscaper.Replace(legal(text))) }

var (
	contentEscaper   = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "\r", "&#13;")
	attributeEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "\r", "&#13;", `"`, "&quot;", "\n", "&#10;", "\t", "&#9;")
)

func legal(text string) string {
	return strings.Map(func(r rune) rune {
		if !isChar(r) {
			return utf8.RuneError
		}
		return r
	}, text)
}

// A Start is an element that has no content yet.
type Start struct{ name, open string }

// Tag starts an element. The attributes are names and values in turn; only the
// values are escaped.
func Tag(name string, attributes ...string) Start {
	var open strings.Builder
	open.WriteString("<" + name)
	for i := 0; i < len(attributes); i += 2 {
		open.WriteString(" " + attributes[i] + `="` + attributeEscaper.Replace(legal(attributes[i+1])) + `"`)
	}
	return Start{name, open.String()}
}

// With completes the element.
func (s Start) With(content ...Markup) Markup {
	inner := Join(content)
	if inner == "" {
		return Markup(s.open + "/>")
	}
	return Markup(s.open + ">" + string(inner) + "</" + s.name + ">")
}

// Text completes the element with text.
func (s Start) Text(text string) Markup { return s.With(Escape(text)) }

// Join returns the parts one after another.
func Join(parts []Markup) Markup {
	if len(parts) == 1 {
		return parts[0]
	}
	var size int
	for _, part := range parts {
		size += len(part)
	}
	var all strings.Builder
	all.Grow(size)
	for _, part := range parts {
		all.WriteString(string(part))
	}
	return Markup(all.String())
}
