package template

import (
	"bytes"
	"errors"
	"strconv"
	"strings"

	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/publication"
)

// ErrTooLarge is Append's only error.
var ErrTooLarge = errors.New("the template's result is too large")

// Append appends the template, filled in from n, as compact JSON. If that would
// take more than maxBytes, dst comes back at its old length, with ErrTooLarge.
func (t *Template) Append(dst []byte, n *notification.Notification, maxBytes int) ([]byte, error) {
	start, from := len(dst), source{notification: n}
	for i := range t.parts {
		p := &t.parts[i]
		dst = p.appendValue(append(dst, p.before...), from.find(&p.placeholder))
		if len(dst)-start > maxBytes {
			return dst[:start], ErrTooLarge
		}
	}
	if len(dst)-start+len(t.tail) > maxBytes {
		return dst[:start], ErrTooLarge
	}
	return append(dst, t.tail...), nil
}

// Data returns the JSON of a match's last publication, or null if it has none.
func Data(n *notification.Notification) []byte {
	if len(n.Events) == 0 {
		return []byte("null")
	}
	return n.Events[len(n.Events)-1].Data
}

func (p *part) appendValue(dst, value []byte) []byte {
	if value == nil {
		value = []byte("null")
	}
	if p.html {
		value = editStrings(value, escapeHTML)
	}
	switch {
	case p.whole:
		return append(dst, value...)
	case value[0] == 'n':
		return dst
	case value[0] == '"':
		return append(dst, value[1:len(value)-1]...)
	default:
		return appendInString(dst, string(value))
	}
}

func escapeHTML(text string) string {
	for _, pair := range [...][2]string{{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}} {
		text = strings.ReplaceAll(text, pair[0], pair[1])
	}
	return text
}

// editStrings edits the text of every string in a JSON value, however it is spelt:
// a publisher may have written "<" as \u003c.
func editStrings(value []byte, edit func(string) string) (edited []byte) {
	for {
		start := bytes.IndexByte(value, '"')
		if start < 0 {
			return append(edited, value...)
		}
		end, _ := publication.SkipString(value, start)
		text := edit(string(publication.DecodeString(value[start:end], nil)))
		edited, value = publication.AppendString(append(edited, value[:start]...), text), value[end:]
	}
}

// A source finds values in a notification. It encodes only what is asked for,
// since a match may have many large publications.
type source struct {
	notification *notification.Notification
	encoder      notification.Encoder
	rest         []byte // the notification without its publications
}

// find returns the JSON of a placeholder's value, or nil.
func (s *source) find(p *placeholder) []byte {
	n, steps := *s.notification, p.steps
	switch steps[0] {
	case "data":
		data := Data(&n)
		// As in a filter, a key with dots in it comes before a path.
		if len(steps) > 2 && !p.quoted {
			if value := child(data, strings.Join(steps[1:], ".")); value != nil {
				return value
			}
		}
		return descend(data, steps[1:])
	case "publications":
		if len(steps) == 1 {
			return descend(s.encoder.Append(nil, &n), steps)
		}
		i, err := strconv.Atoi(steps[1])
		if err != nil || i < 0 || i >= len(n.Events) {
			return nil
		}
		n.Events = n.Events[i : i+1]
		return descend(descend(s.encoder.Append(nil, &n), []string{"publications", "0"}), steps[2:])
	case "match_time":
		// The JSON form leaves it out where it is the same as time.
		if n.MatchTime == 0 || n.MatchTime == n.Time {
			steps = append([]string{"time"}, steps[1:]...)
		}
	}
	if s.rest == nil {
		n.Events = nil
		s.rest = s.encoder.Append(nil, &n)
	}
	return descend(s.rest, steps)
}

func descend(value []byte, steps []string) []byte {
	for _, step := range steps {
		value = child(value, step)
	}
	return value
}

func child(value []byte, step string) []byte {
	if bytes.HasPrefix(value, []byte("{")) {
		return publication.Field(value, step)
	}
	if index, err := strconv.Atoi(step); err == nil && bytes.HasPrefix(value, []byte("[")) {
		for element := range publication.Elements(value) {
			if index == 0 {
				return element
			}
			index--
		}
	}
	return nil
}
