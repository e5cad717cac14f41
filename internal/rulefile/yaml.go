package rulefile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tidings/tidings/internal/prose"
	"github.com/tidings/tidings/internal/publication"
)

// The library only parses. Its own decoding guesses types, so that 007 would
// become 7 and a date an instant, and is not used.

// A reader walks the nodes of one file, and keeps its first mistake. After that,
// every mapping and list is empty.
type reader struct {
	options Options
	// budget is what is left to read, in bytes. Aliases can otherwise make a small file endless.
	budget int
	depth  int
	err    *Error
}

const (
	spareBudgetBytes = 32 << 20
	nodeBytes        = 16
	maxDepth         = 2 * publication.MaxDepth
)

var syntaxError = regexp.MustCompile(`^yaml: (?:line (\d+): )?(.*)`)

// parseYAML returns the file's one document.
func parseYAML(text string) (*yaml.Node, *Error) {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	var root *yaml.Node
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		switch {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, &Error{Message: `it is empty; a file with no rules says "subscriptions: []"`}
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, explainSyntax(text, err)
		case isOmitted(document.Content[0]):
		case root != nil:
			return nil, &Error{Line: document.Line, Message: `a second document starts here; put all the rules under one "subscriptions"`}
		default:
			root = document.Content[0]
		}
	}
}

// bareFilter finds the likeliest cause of a syntax error, which the library may place lines away.
var bareFilter = regexp.MustCompile(`(?m)^[ \t-]*filter:[ \t]+[\[{!]`)

func explainSyntax(text string, err error) *Error {
	if at := bareFilter.FindStringIndex(text); at != nil {
		return &Error{Line: 1 + strings.Count(text[:at[0]], "\n"), Message: quoteTheFilter}
	}
	parts := syntaxError.FindStringSubmatch(err.Error())
	if parts == nil {
		return &Error{Message: err.Error()}
	}
	line, _ := strconv.Atoi(parts[1]) // it has none for the first
	return &Error{Line: line, Message: "this is not YAML: " + parts[2]}
}

const quoteTheFilter = `YAML takes a filter's brackets for its own; put the filter in quotes, or on the lines below "filter: |"`

func (r *reader) fail(n *yaml.Node, format string, args ...any) {
	if r.err == nil {
		r.err = &Error{Line: n.Line, Message: fmt.Sprintf(format, args...)}
	}
}

func (r *reader) check(n *yaml.Node, err error) {
	if err != nil {
		r.fail(n, "%v", err)
	}
}

// resolve follows an alias. Every node that is used passes through here.
func (r *reader) resolve(n *yaml.Node) *yaml.Node {
	at := n
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	if r.budget -= nodeBytes + len(n.Value); r.budget < 0 {
		r.fail(at, "its aliases make the file too large")
	}
	if n.Style&yaml.TaggedStyle != 0 && n.Tag != "!!str" {
		r.fail(n, "the tag %.40q has no meaning here; put text that starts with ! in quotes", n.Tag)
	}
	return n
}

// descend reports whether a walk may go one level down, and is followed by ascend.
func (r *reader) descend(n *yaml.Node) bool {
	if r.depth++; r.depth > maxDepth {
		r.fail(n, "this is nested too deeply, or holds itself")
	}
	return r.err == nil
}

func (r *reader) ascend() { r.depth-- }

func isPlain(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Style == 0 }

// isOmitted reports whether nothing at all was written for a value.
func isOmitted(n *yaml.Node) bool { return isPlain(n) && n.Value == "" }

func isNull(n *yaml.Node) bool {
	return isPlain(n) && (n.Value == "" || n.Value == "null" || n.Value == "~")
}

// A member is a key of a mapping, and its resolved value.
type member struct {
	name       string
	key, value *yaml.Node
}

// members returns those of a mapping, followed by what "<<" merges into it.
func (r *reader) members(n *yaml.Node, what string) (members []member) {
	if n.Kind != yaml.MappingNode {
		r.fail(n, `%s must be a mapping, such as {name: value}`, what)
	}
	defer r.ascend()
	if !r.descend(n) {
		return nil
	}
	var merged []member
	lines := make(map[string]int, len(n.Content)/2)
	for pair := range slices.Chunk(n.Content, 2) {
		m := member{r.text(r.resolve(pair[0]), "a key"), pair[0], r.resolve(pair[1])}
		if first, repeated := lines[m.name]; repeated {
			r.fail(m.key, "%.80q is given twice; the first is on line %d", m.name, first)
		}
		if lines[m.name] = m.key.Line; m.key.Tag != "!!merge" {
			members = append(members, m)
			continue
		}
		sources := []*yaml.Node{m.value}
		if m.value.Kind == yaml.SequenceNode {
			sources = r.items(m.value, "<<")
		}
		for _, source := range sources {
			merged = append(merged, r.members(source, `what "<<" merges`)...)
		}
	}
	for _, m := range merged {
		if _, overridden := lines[m.name]; !overridden {
			lines[m.name], members = m.key.Line, append(members, m)
		}
	}
	if r.err != nil {
		return nil
	}
	return members
}

// items returns those of a list, resolved.
func (r *reader) items(n *yaml.Node, what string) (items []*yaml.Node) {
	if n.Kind != yaml.SequenceNode {
		r.fail(n, "%s must be a list", what)
	}
	for i := 0; i < len(n.Content) && r.err == nil; i++ {
		items = append(items, r.resolve(n.Content[i]))
	}
	return items
}

// text returns a scalar as it was written, whatever it looks like.
func (r *reader) text(n *yaml.Node, what string) string {
	if n.Kind != yaml.ScalarNode {
		r.fail(n, "%s must be text; put it in quotes", what)
	}
	return n.Value
}

func (r *reader) unknown(m member, parent string, known []string) {
	distance := func(name string) int {
		return prose.EditDistance(strings.ToLower(prose.ShortenBytes(m.name, 64)), name)
	}
	nearest := slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
	if distance(nearest) <= min(2, len(nearest)/2) {
		r.fail(m.key, "the field %.80q is not known; did you mean %q?", parent+m.name, nearest)
	}
	r.fail(m.key, "the field %.80q is not known; use %s", parent+m.name, strings.Join(known, ", "))
}

// appendJSON gives a value the meaning that JSON would: without quotes, it is a
// number, true, false or null only if JSON spells one so, and is otherwise text.
// Numbers keep their digits. Text passes through expand.
func (r *reader) appendJSON(dst []byte, n *yaml.Node, expand func(*yaml.Node) string) []byte {
	defer r.ascend()
	if !r.descend(n) {
		return dst
	}
	switch {
	case n.Kind == yaml.MappingNode:
		dst = append(dst, '{')
		for i, m := range r.members(n, "") {
			if isOmitted(m.value) { // {a:1} is the key "a:1", and {a: b, c} has a key "c"
				r.fail(m.key, "%.80q has no value; put a space after a colon, text with a comma in quotes, or write null", m.name)
			}
			dst = append(publication.AppendString(appendComma(dst, i), m.name), ':')
			dst = r.appendJSON(dst, m.value, expand)
		}
		return append(dst, '}')
	case n.Kind == yaml.SequenceNode:
		dst = append(dst, '[')
		for i, item := range r.items(n, "") {
			dst = r.appendJSON(appendComma(dst, i), item, expand)
		}
		return append(dst, ']')
	case isNull(n):
		return append(dst, "null"...)
	case isPlain(n) && json.Valid([]byte(n.Value)):
		return append(dst, n.Value...)
	default:
		return publication.AppendString(dst, expand(n))
	}
}

func appendComma(dst []byte, index int) []byte {
	if index == 0 {
		return dst
	}
	return append(dst, ',')
}

func asWritten(n *yaml.Node) string { return n.Value }
