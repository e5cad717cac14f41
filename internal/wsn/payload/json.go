// Package payload maps between XML payloads and publications.
package payload

import (
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/wsn/topic"
	"github.com/tidings/tidings/internal/wsn/xmltree"
)

const (
	classAttribute = "class"
	// textAttribute holds the text of an element that has other content too.
	textAttribute = "#text"
)

// ToJSON returns the publication that a payload on a topic stands for.
func ToJSON(root *xmltree.Node, t topic.Topic) []byte {
	data := publication.AppendString([]byte(`{"`+classAttribute+`":`), root.Local)
	if t != nil {
		path, qualified := t.Path(), t.String()
		data = publication.AppendString(appendKey(data, topic.PathAttribute), path)
		if qualified != path {
			data = publication.AppendString(appendKey(data, topic.QualifiedAttribute), qualified)
		}
	}
	return appendMembers(data, root, membersOf(root, true))
}

// A member holds the attributes and child elements that share a local name.
type member struct {
	key      string
	texts    []string
	elements []*xmltree.Node
}

func membersOf(element *xmltree.Node, top bool) []member {
	var members []member
	places := map[string]int{}
	find := func(key string) *member {
		// A payload must not pass for another class, or for one on another topic.
		if top && (key == classAttribute || key == topic.PathAttribute || key == topic.QualifiedAttribute) {
			key = "_" + key
		}
		place, known := places[key]
		if !known {
			place, places[key] = len(members), len(members)
			members = append(members, member{key: key})
		}
		return &members[place]
	}
	for _, a := range element.Attrs {
		if a.Space != xmltree.SpaceInstance {
			m := find(a.Local)
			m.texts = append(m.texts, xmltree.Trim(a.Value))
		}
	}
	for child := range element.Elements() {
		m := find(child.Local)
		m.elements = append(m.elements, child)
	}
	return members
}

func appendKey(data []byte, key string) []byte {
	if data[len(data)-1] != '{' {
		data = append(data, ',')
	}
	return append(publication.AppendString(data, key), ':')
}

// appendMembers completes an object.
func appendMembers(data []byte, element *xmltree.Node, members []member) []byte {
	for _, m := range members {
		data = appendKey(data, m.key)
		repeated := len(m.texts)+len(m.elements) > 1
		if repeated {
			data = append(data, '[')
		}
		for _, text := range m.texts {
			data = append(publication.AppendUnquoted(data, text), ',')
		}
		for _, child := range m.elements {
			data = append(appendElement(data, child), ',')
		}
		if data = data[:len(data)-1]; repeated {
			data = append(data, ']')
		}
	}
	if text := element.Text(); text != "" {
		data = publication.AppendUnquoted(appendKey(data, textAttribute), text)
	}
	return append(data, '}')
}

func appendElement(data []byte, element *xmltree.Node) []byte {
	switch members := membersOf(element, false); {
	case len(members) > 0:
		return appendMembers(append(data, '{'), element, members)
	case element.Nil():
		return append(data, "null"...)
	default:
		return publication.AppendUnquoted(data, element.Text())
	}
}
