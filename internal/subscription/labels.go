package subscription

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/publication"
)

// Every notification repeats its subscription's labels, so they are kept small.
const (
	MaxLabels          = 64
	MaxLabelNameBytes  = 128
	MaxLabelValueBytes = 1024
	// MaxLabelsBytes bounds them all together, as JSON.
	MaxLabelsBytes = 4096
)

// Labels are names with a text each, as a compact JSON object in order of name,
// which is how a notification carries them. With none they are empty.
type Labels string

// NewLabels checks labels, and puts them in order.
func NewLabels(values map[string]string) (Labels, error) {
	if len(values) == 0 {
		return "", nil
	}
	if len(values) > MaxLabels {
		return "", problem.New(problem.InvalidRequest, "a subscription has at most %d labels", MaxLabels)
	}
	text := []byte{'{'}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if err := CheckLabel(name, values[name]); err != nil {
			return "", err
		}
		text = append(publication.AppendString(text, name), ':')
		text = append(publication.AppendString(text, values[name]), ',')
	}
	if len(text) > MaxLabelsBytes {
		return "", problem.New(problem.InvalidRequest, "the labels take %d bytes as JSON, and the limit is %d", len(text), MaxLabelsBytes)
	}
	text[len(text)-1] = '}'
	return Labels(text), nil
}

// CheckLabel reports a name or a value that no label may have.
func CheckLabel(name, value string) error {
	unfit := func(r rune) bool {
		return !unicode.In(r, unicode.L, unicode.M, unicode.Nd) && !strings.ContainsRune("_-./:", r)
	}
	switch {
	case name == "" || len(name) > MaxLabelNameBytes || strings.ContainsFunc(name, unfit):
		return problem.New(problem.InvalidRequest,
			"%.140q cannot be the name of a label: use letters, digits and _ - . / : in 1 to %d bytes", name, MaxLabelNameBytes)
	case len(value) > MaxLabelValueBytes || !isLine(value):
		return problem.New(problem.InvalidRequest,
			"the label %q must be one line of at most %d bytes, with no control characters", name, MaxLabelValueBytes)
	}
	return nil
}

func isLine(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl)
}

// Map returns the labels in a new map, which is never nil.
func (l Labels) Map() map[string]string {
	values := map[string]string{}
	if l != "" {
		_ = json.Unmarshal([]byte(l), &values) // NewLabels wrote it
	}
	return values
}
