package client

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// Labels are names with a text each, which a subscription's notifications repeat.
// Unlike a map they are immutable, and what holds them can be compared with ==.
// The zero Labels has none.
type Labels struct {
	// text is a JSON object as encoding/json writes a map, or empty.
	text string
}

// NewLabels returns labels with the given names and values.
func NewLabels(values map[string]string) Labels {
	if len(values) == 0 {
		return Labels{}
	}
	text, _ := json.Marshal(values) // text cannot fail
	return Labels{string(text)}
}

// Map returns the labels in a new map, which is never nil.
func (l Labels) Map() map[string]string {
	values := map[string]string{}
	if l.text != "" {
		_ = json.Unmarshal([]byte(l.text), &values) // NewLabels wrote it
	}
	return values
}

// Get returns a label's value, or "" if there is no such label.
func (l Labels) Get(name string) string { return l.Map()[name] }

// String lists the labels in order of name, as in "severity=high, team=security".
func (l Labels) String() string {
	values := l.Map()
	pairs := slices.Sorted(maps.Keys(values))
	for i, name := range pairs {
		pairs[i] = name + "=" + values[name]
	}
	return strings.Join(pairs, ", ")
}

// MarshalJSON implements json.Marshaler.
func (l Labels) MarshalJSON() ([]byte, error) {
	if l.text == "" {
		return []byte("{}"), nil
	}
	return []byte(l.text), nil
}

// UnmarshalJSON implements json.Unmarshaler. As with a map, it adds to the labels that l has.
func (l *Labels) UnmarshalJSON(text []byte) error {
	values := l.Map()
	if err := json.Unmarshal(text, &values); err != nil {
		return err
	}
	*l = NewLabels(values)
	return nil
}
