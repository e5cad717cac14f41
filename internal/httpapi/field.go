package httpapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidings/tidings/internal/limit"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/prose"
	"github.com/tidings/tidings/internal/publication"
)

// maxElements bounds a list in a request, which takes far more memory than its text.
const maxElements = 100_000

// A field is a value in a request. Requests are walked, not unmarshalled,
// because encoding/json ignores case, takes the last of two equal keys, and
// cannot tell a null from an absence, which a merge patch must.
type field struct {
	parent, name string
	raw          []byte // valid, compact JSON
}

// readJSON reads a request's body, whatever its media type, and hands it to
// use, which must not keep it. No body is an empty object.
func (a *api) readJSON(w http.ResponseWriter, r *http.Request, use func(field) error) error {
	body, compact := newBuffer(), newBuffer()
	defer recycle(body)
	defer recycle(compact)
	text, err := a.readText(w, r, body)
	if err != nil {
		return err
	}
	root, err := parseJSON(text, compact)
	if err != nil {
		return err
	}
	return use(root)
}

// readFields is readJSON, for a body that is an object of the known fields.
func (a *api) readFields(w http.ResponseWriter, r *http.Request, known []string, use func(field) error) error {
	return a.readJSON(w, r, func(root field) error { return root.members(known, use) })
}

var byteOrderMark = []byte("\uFEFF")

func parseJSON(text []byte, compact *bytes.Buffer) (field, error) {
	if text = bytes.TrimSpace(bytes.TrimPrefix(text, byteOrderMark)); len(text) == 0 {
		return field{raw: []byte("{}")}, nil
	}
	if !utf8.Valid(text) {
		return field{}, invalid("the JSON is not valid UTF-8")
	}
	compact.Reset()
	if err := json.Compact(compact, text); err != nil {
		// Only Unmarshal says where.
		if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(struct{}))); ok {
			return field{}, invalid("this is not JSON: %w (at byte %d)", syntax, syntax.Offset)
		}
		return field{}, invalid("this is not JSON: %w", err)
	}
	return field{raw: compact.Bytes()}, nil
}

func (f field) path() string {
	if f.parent == "" {
		return f.name
	}
	return f.parent + "." + f.name
}

func (f field) null() bool { return f.raw[0] == 'n' }

// mustBe reports a value of the wrong kind, and does not repeat it: it may be a secret.
func (f field) mustBe(what string) error {
	if f.name == "" {
		return invalid("the request must be %s", what)
	}
	return invalid("%q must be %s", f.path(), what)
}

// members visits the fields of an object, which must be among the known ones,
// of which there are at most 64.
func (f field) members(known []string, visit func(field) error) error {
	if f.raw[0] != '{' {
		return f.mustBe("a JSON object")
	}
	var seen uint64
	parent := f.path()
	for m := range publication.Members(f.raw) {
		if m.Escaped {
			m.Key = []byte(keyOf(m))
		}
		i := slices.IndexFunc(known, func(name string) bool { return name == string(m.Key) })
		if i < 0 {
			unknown := field{parent: parent, name: string(m.Key)}
			return invalid("the field %.80q is not known; %s", unknown.path(), hint(unknown.name, known))
		}
		member := field{parent, known[i], m.Value}
		if seen&(1<<i) != 0 {
			return invalid("the field %q appears twice", member.path())
		}
		seen |= 1 << i
		if err := visit(member); err != nil {
			return err
		}
	}
	return nil
}

// member returns one field of an object, unchecked, or else null.
func (f field) member(name string) field {
	if f.raw[0] == '{' {
		for m := range publication.Members(f.raw) {
			if keyOf(m) == name {
				return field{f.path(), name, m.Value}
			}
		}
	}
	return field{f.path(), name, []byte("null")}
}

func keyOf(m publication.Member) string { return decodeText([]byte(`"` + string(m.Key) + `"`)) }

func (f field) elements(visit func(field) error) error {
	if f.null() {
		return nil
	}
	if f.raw[0] != '[' {
		return f.mustBe("an array")
	}
	i := 0
	for raw := range publication.Elements(f.raw) {
		if i == maxElements {
			return problem.New(problem.TooLarge, "%q has more than the limit of %d items", f.path(), maxElements)
		}
		if err := visit(field{f.parent, f.name + "[" + strconv.Itoa(i) + "]", raw}); err != nil {
			return err
		}
		i++
	}
	return nil
}

// hint names the known name that was probably meant, or all of them.
func hint(name string, known []string) string {
	if len(known) == 0 {
		return "this request takes none"
	}
	name = strings.ToLower(name[:min(len(name), 64)])
	distance := func(other string) int { return prose.EditDistance(name, other) }
	nearest := slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
	if distance(nearest) <= min(2, len(nearest)/2) {
		return "did you mean " + strconv.Quote(nearest) + "?"
	}
	return "use " + strings.Join(known, ", ")
}

func decodeText(quoted []byte) (text string) {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return string(quoted[1 : len(quoted)-1])
	}
	_ = json.Unmarshal(quoted, &text) // it is known to be a string
	return text
}

// The readers of single values take null for the zero value.

func (f field) text() (string, error) {
	switch f.raw[0] {
	case 'n':
		return "", nil
	case '"':
		return decodeText(f.raw), nil
	default:
		return "", f.mustBe("text, in quotes")
	}
}

// filledText is text for a field in which "" would pass for the default.
func (f field) filledText() (string, error) {
	if string(f.raw) == `""` {
		return "", invalid("%q must not be empty", f.path())
	}
	return f.text()
}

// instantText is text that also takes a number, which is one way to write an instant.
func (f field) instantText() (string, error) {
	if c := f.raw[0]; c >= '0' && c <= '9' {
		return string(f.raw), nil
	}
	return f.text()
}

func (f field) seq() (uint64, error) {
	seq, err := strconv.ParseUint(string(f.raw), 10, 64)
	if err != nil || seq == 0 {
		return 0, f.mustBe("a whole number from 1")
	}
	return seq, nil
}

func (f field) count() (int, error) {
	if f.null() {
		return 0, nil
	}
	n, err := strconv.ParseFloat(string(f.raw), 64)
	if err != nil || n < 0 || n > math.MaxInt32 || n != math.Trunc(n) {
		return 0, f.mustBe("a whole number from 0 to " + strconv.Itoa(math.MaxInt32))
	}
	return int(n), nil
}

func (f field) duration() (time.Duration, error) {
	if f.null() || string(f.raw) == "0" {
		return 0, nil
	}
	text, _ := f.text() // anything else fails as a duration too
	span, err := publication.ParseDuration(text)
	if err != nil || span < 0 {
		return 0, f.mustBe(`a duration, in quotes and not negative, such as "500ms" or "30s"`)
	}
	return span, nil
}

func (f field) size() (int64, error) {
	if f.null() {
		return 0, nil
	}
	text := string(f.raw)
	if f.raw[0] == '"' {
		text = decodeText(f.raw)
	} else if n, err := strconv.ParseFloat(text, 64); err == nil {
		text = strconv.FormatFloat(n, 'f', -1, 64) // without an exponent
	}
	size, err := limit.ParseBytes(text)
	if err != nil || f.raw[0] != '"' && strings.Contains(text, ".") {
		return 0, f.mustBe(`a whole number of bytes, or a size in quotes such as "64MiB"`)
	}
	return size, nil
}
