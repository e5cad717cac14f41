package rulefile

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A Test says how many matches a rule finds in some publications.
type Test struct {
	Name string
	Line int
	// File holds the publications, and is relative to the file of rules. If it is
	// empty, Text holds them, as such a file would.
	File, Text string
	// Reading holds the options of their reader.
	Reading []Setting
	Matches uint64
	// Close lets every open window run out at the end.
	Close bool
}

// A Setting is one of Options.ReaderOptions, with its value as it was written.
type Setting struct {
	Name, Value string
	Line        int
}

var testFields = []string{"name", "file", "publications", "matches", "close"}

func (r *reader) tests(list *yaml.Node) (tests []Test) {
	for i, item := range r.items(list, `"tests"`) {
		tests = append(tests, r.test(item, i+1))
	}
	return tests
}

func (r *reader) test(n *yaml.Node, number int) Test {
	test, given := Test{Name: fmt.Sprintf("test %d", number), Line: n.Line}, map[string]bool{}
	for _, m := range r.members(n, "a test") {
		var err error
		what := strconv.Quote(m.name)
		switch given[m.name] = true; m.name {
		case "name":
			test.Name = r.text(m.value, what)
		case "file":
			if test.File = r.text(m.value, what); isNull(m.value) || test.File == "" {
				r.fail(m.key, `"file" needs a path`)
			}
		case "publications":
			test.Text = r.publications(m.value)
		case "matches":
			if test.Matches, err = strconv.ParseUint(m.value.Value, 10, 64); err != nil {
				r.fail(m.key, `"matches" must be a whole number, 0 or more`)
			}
		case "close":
			if test.Close, err = strconv.ParseBool(m.value.Value); err != nil {
				r.fail(m.key, `"close" must be true or false`)
			}
		default:
			name := strings.ReplaceAll(m.name, "_", "-")
			if !slices.Contains(r.options.ReaderOptions, name) {
				r.unknown(m, "", slices.Concat(testFields, r.options.ReaderOptions))
			}
			test.Reading = append(test.Reading, Setting{name, r.text(m.value, what), m.key.Line})
		}
	}
	if given["file"] == given["publications"] {
		r.fail(n, `a test has either a "file" or "publications"`)
	} else if !given["matches"] {
		r.fail(n, `a test needs "matches", the number that it expects`)
	}
	return test
}

// publications reads a list of objects, a list of lines, or a block of text.
func (r *reader) publications(n *yaml.Node) string {
	if n.Kind == yaml.ScalarNode && !isNull(n) {
		return n.Value
	}
	var text []byte
	items := r.items(n, `"publications"`)
	for _, item := range items {
		switch {
		case item.Kind == yaml.SequenceNode || isNull(item):
			r.fail(item, "a publication is a mapping, such as {user: root}, or a line of text in quotes")
		case item.Kind != items[0].Kind: // a log's line with ": " in it, and no quotes, is a mapping
			r.fail(item, "the publications must be all mappings or all lines of text; put each line in quotes")
		case item.Kind == yaml.MappingNode:
			text = r.appendJSON(text, item, asWritten)
		default:
			text = append(text, item.Value...)
		}
		text = append(text, '\n')
	}
	return string(text)
}
