// Package topic reads the topics and topic expressions of WS-Topics.
package topic

import (
	"strconv"
	"strings"

	"github.com/tidings/tidings/internal/wsn/xmltree"
)

// MaxDepth bounds the steps of a topic, so that a set of places in one is a word.
const MaxDepth = 63

// The attributes that hold a publication's topic.
const (
	PathAttribute      = "topic"
	QualifiedAttribute = "topic_qname"
)

// A Topic is a path from a root. A step without a prefix has its parent's
// namespace. The nil Topic is that of a publication with none.
type Topic []xmltree.Name

// Path returns the local names, joined by slashes.
func (t Topic) Path() string {
	return t.join(func(xmltree.Name) string { return "" })
}

// String is Path, with {namespace} before each step where that changes.
func (t Topic) String() string {
	return t.join(func(step xmltree.Name) string { return "{" + step.Space + "}" })
}

// Written returns the topic in the Concrete dialect, and the declarations that
// this needs, as names and values in turn. Its first namespace gets the prefix.
func (t Topic) Written(prefix string) (text string, declarations []string) {
	text = t.join(func(step xmltree.Name) string {
		own := prefix
		if len(declarations) > 0 {
			own += "_" + strconv.Itoa(len(declarations)/2)
		}
		declarations = append(declarations, "xmlns:"+own, step.Space)
		return own + ":"
	})
	return text, declarations
}

func (t Topic) join(qualifier func(xmltree.Name) string) string {
	var text strings.Builder
	for i, step := range t {
		if i > 0 {
			text.WriteByte('/')
		}
		if step.Space != t.spaceAbove(i) {
			text.WriteString(qualifier(step))
		}
		text.WriteString(step.Local)
	}
	return text.String()
}

func (t Topic) spaceAbove(i int) string {
	if i == 0 {
		return ""
	}
	return t[i-1].Space
}

// FromAttributes returns the topic that a publication's attributes name. The
// qualified form counts only if it agrees with the path. A step that is no XML
// name, such as the 42 in sensors/42, is escaped.
func FromAttributes(path, qualified string) Topic {
	if path == "" || strings.Count(path, "/") >= MaxDepth {
		return nil
	}
	if t := FromString(qualified); t.Path() == path && t.String() == qualified {
		return t
	}
	var t Topic
	for step := range strings.SplitSeq(path, "/") {
		if !xmltree.IsName(step) {
			step = xmltree.EscapeName(step)
		}
		t = append(t, xmltree.Name{Local: step})
	}
	return t
}

// FromString reads what String wrote, and returns nil for other text.
func FromString(text string) Topic {
	var t Topic
	var step xmltree.Name
	for more := true; more; {
		if braced, ok := strings.CutPrefix(text, "{"); ok {
			if step.Space, text, _ = strings.Cut(braced, "}"); !usableSpace(step.Space) {
				return nil
			}
		}
		if step.Local, text, more = strings.Cut(text, "/"); !xmltree.IsName(step.Local) || len(t) == MaxDepth {
			return nil
		}
		t = append(t, step)
	}
	return t
}

// usableSpace reports whether a prefix can be declared for a namespace, and
// String can hold it.
func usableSpace(uri string) bool {
	return uri != "" && uri != xmltree.SpaceXML && uri != xmltree.SpaceXMLNS && !strings.Contains(uri, "}")
}
