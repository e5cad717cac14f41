// Package template gives a notification the shape that its consumer asked for.
// A template is a JSON value whose strings may hold placeholders:
//
//	{"text": "{{data.user | html}} failed {{values.'count()'}} times", "ip": "{{variables.IP}}"}
//
// Values are put into the parsed template, and never into its text, so none can
// change the structure of the result or be taken for a placeholder.
package template

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidings/tidings/internal/publication"
)

const (
	// MaxBytes bounds a template's text.
	MaxBytes = 64 << 10
	// Each step of each placeholder may cost a pass over a publication.
	maxPlaceholders, maxSteps = 256, 16
)

// A Template is immutable, and safe for concurrent use.
type Template struct {
	parts []part
	tail  []byte // the JSON after the last part
}

// A part is a placeholder and the JSON that comes before it.
type part struct {
	before []byte
	placeholder
	// whole says that the placeholder was all of its string. Otherwise before ends inside a string.
	whole bool
	// place and character say where it stands, as in an Error.
	place     string
	character int
}

// An Error is a mistake in a template.
type Error struct {
	// Place leads to the string that has the mistake, as in template.blocks[0].text.
	Place string
	// Character counts from 1 in that string, or in the template if that is not JSON. It is 0 if there is none to blame.
	Character int
	Message   string
}

func (e *Error) Error() string {
	if e.Character == 0 {
		return e.Place + ": " + e.Message
	}
	return fmt.Sprintf("%s, character %d: %s", e.Place, e.Character, e.Message)
}

// Parse reads the JSON text of a template. Its error is an *Error.
func Parse(source string) (*Template, error) {
	value, err := compact(source)
	if err != nil {
		return nil, err
	}
	t := new(Template)
	if err := t.addValue(value, "template"); err != nil {
		return nil, err
	}
	return t, nil
}

// Normalize gives the same text for templates that differ only in white space and
// escapes. It leaves what is not JSON for Parse to refuse.
func Normalize(source string) string {
	value, err := compact(source)
	if err != nil {
		return source
	}
	return string(editStrings(value, func(text string) string { return text }))
}

// compact holds a template to the rules of a publication, but for being an object.
func compact(source string) ([]byte, error) {
	mistake := func(offset int, message string) error {
		return &Error{"template", 1 + utf8.RuneCountInString(source[:min(max(offset, 0), len(source))]), message}
	}
	if len(source) > MaxBytes {
		return nil, &Error{Place: "template", Message: fmt.Sprintf("it is longer than the limit of %d bytes", MaxBytes)}
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(source), new(json.RawMessage))); ok {
		return nil, mistake(int(syntax.Offset)-1, "this is not JSON: "+syntax.Error())
	}
	const head = `{"t":`
	object, err := publication.AppendJSON(nil, []byte(head+source+"}"))
	if syntax, ok := errors.AsType[*publication.SyntaxError](err); ok {
		return nil, mistake(syntax.Offset-len(head), syntax.Message)
	} else if err != nil {
		return nil, &Error{Place: "template", Message: err.Error()}
	}
	return object[len(head) : len(object)-1], nil
}

func (t *Template) addValue(value []byte, place string) error {
	switch value[0] {
	case '"':
		return t.addString(value, place)
	case '{':
		return t.addObject(value, place)
	case '[':
		t.tail = append(t.tail, '[')
		for i, element := range slices.Collect(publication.Elements(value)) {
			if i > 0 {
				t.tail = append(t.tail, ',')
			}
			if err := t.addValue(element, fmt.Sprintf("%s[%d]", place, i)); err != nil {
				return err
			}
		}
		t.tail = append(t.tail, ']')
	default:
		t.tail = append(t.tail, value...)
	}
	return nil
}

func (t *Template) addObject(object []byte, place string) error {
	t.tail = append(t.tail, '{')
	for i, member := range slices.Collect(publication.Members(object)) {
		key := string(publication.AppendDecoded(nil, member.Key))
		inner := place + "." + key
		if key == "" || len(key) > 40 || strings.ContainsFunc(key, endsName) {
			inner = fmt.Sprintf("%s[%.40q]", place, key)
		}
		// A publisher could otherwise choose a key that the template already has.
		if strings.Contains(key, "{{") {
			return &Error{Place: inner, Message: "a key cannot hold a placeholder"}
		}
		if i > 0 {
			t.tail = append(t.tail, ',')
		}
		t.tail = append(publication.AppendString(t.tail, key), ':')
		if err := t.addValue(member.Value, inner); err != nil {
			return err
		}
	}
	t.tail = append(t.tail, '}')
	return nil
}

func (t *Template) addString(quoted []byte, place string) error {
	s := scanner{text: string(publication.DecodeString(quoted, nil)), place: place}
	t.tail = append(t.tail, '"')
	for {
		plain, _, found := strings.Cut(s.rest(), "{{")
		t.tail = appendInString(t.tail, plain)
		if s.at += len(plain); !found {
			t.tail = append(t.tail, '"')
			return nil
		}
		start := s.at
		if s.skip("{{'{{'}}") {
			t.tail = append(t.tail, "{{"...)
			continue
		}
		if len(t.parts) == maxPlaceholders {
			return s.mistake(start, "a template may have at most %d placeholders", maxPlaceholders)
		}
		p, err := s.placeholder()
		if err != nil {
			return err
		}
		added := part{before: t.tail, placeholder: p, whole: start == 0 && s.rest() == "", place: place, character: s.character(start)}
		if added.whole {
			added.before = t.tail[:len(t.tail)-1] // without the opening quote
		}
		if t.parts, t.tail = append(t.parts, added), nil; added.whole {
			return nil
		}
	}
}

// appendInString appends text as it is spelt between the quotes of a JSON string.
func appendInString(dst []byte, text string) []byte {
	start := len(dst)
	dst = publication.AppendString(dst, text)
	return append(dst[:start], dst[start+1:len(dst)-1]...)
}
