package payload

import (
	"strings"

	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/wsn/topic"
	"github.com/tidings/tidings/internal/wsn/xmltree"
)

// An array repeats its name for every item, so a long name over a long array
// could turn one publication into gigabytes of XML.
const (
	maxGrowth = 64
	maxBytes  = 16 << 20
)

// TopicOf returns the topic of a publication that did not come as XML.
func TopicOf(data []byte) topic.Topic {
	return topic.FromAttributes(textAt(data, topic.PathAttribute), textAt(data, topic.QualifiedAttribute))
}

func textAt(data []byte, key string) string {
	if raw := publication.Field(data, key); len(raw) > 0 && raw[0] == '"' {
		return string(publication.DecodeString(raw, nil))
	}
	return ""
}

// ToXML returns a publication as an element in no namespace, without the
// attributes that became its name and its topic. It reports false for one that
// would grow too much.
func ToXML(data []byte) (xmltree.Markup, bool) {
	name, used := "publication", map[string]bool{}
	if class := textAt(data, classAttribute); class != "" {
		name, used[classAttribute] = xmltree.EscapeName(class), true
	}
	if t := TopicOf(data); t != nil {
		used[topic.PathAttribute], used[topic.QualifiedAttribute] = true, t.String() != t.Path()
	}
	w := writer{limit: min(len(data)*maxGrowth, maxBytes)}
	w.object(name, data, used)
	return xmltree.Markup(w.String()), !w.full()
}

type writer struct {
	strings.Builder
	limit int
}

func (w *writer) full() bool { return w.Len() > w.limit }

func (w *writer) object(name string, object []byte, skipped map[string]bool) {
	w.WriteString("<" + name + ">")
	for m := range publication.Members(object) {
		switch key := string(publication.AppendDecoded(nil, m.Key)); {
		case skipped[key]:
		case key == textAttribute && m.Value[0] != '{' && m.Value[0] != '[':
			w.WriteString(string(xmltree.Escape(scalar(m.Value))))
		default:
			w.value(xmltree.EscapeName(key), m.Value)
		}
	}
	w.WriteString("</" + name + ">")
}

func (w *writer) value(name string, raw []byte) {
	switch {
	case w.full():
	case raw[0] == '{':
		w.object(name, raw, nil)
	case raw[0] == '[':
		for item := range publication.Elements(raw) {
			w.value(name, item)
		}
	case raw[0] == 'n':
		w.WriteString(string(xmltree.Tag(name, "xmlns:xsi", xmltree.SpaceInstance, "xsi:nil", "true").With()))
	default:
		w.WriteString(string(xmltree.Tag(name).Text(scalar(raw))))
	}
}

func scalar(raw []byte) string {
	if raw[0] == '"' {
		return string(publication.DecodeString(raw, nil))
	}
	return string(raw)
}
