// Package rulefile reads a file of rules, which are subscriptions with tests, and
// runs those tests with no broker.
package rulefile

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/subscription"
)

// A Rule is one item of a file's "subscriptions".
type Rule struct {
	client.Definition
	Pattern *language.Pattern
	Tests   []Test
	// Line is where the rule starts.
	Line int

	filter *yaml.Node
}

// Options say how much of a file is read.
type Options struct {
	// LookupEnv gives the value of a ${NAME}. If it is nil, each "consumer" is
	// passed over, whatever it holds.
	LookupEnv func(name string) (string, bool)
	// ReaderOptions names the settings that a test may have for reading its publications.
	ReaderOptions []string
}

// An Error is a mistake in a file. It never repeats a value from "consumer".
type Error struct {
	// Line is 0 for a mistake in the file as a whole.
	Line    int
	Message string
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.Message
	}
	return fmt.Sprintf("line %d: %s", e.Line, e.Message)
}

var opening = regexp.MustCompile(`^(---|%YAML|\{?\s*["']?(subscriptions|x-[\w-]+)["']?\s*:(\s|\[|$)|[\w-]+:[ \t]*(#.*)?(\n|$))`)

// Opens reports whether text, the first lines of a file other than comments, is
// the start of a file of rules, and not of one with a filter on each line.
func Opens(text string) bool { return opening.MatchString(strings.TrimSpace(text)) }

// Parse reads and checks a whole file. Its error is an *Error.
func Parse(text string, o Options) ([]Rule, error) {
	root, err := parseYAML(text)
	if err != nil {
		return nil, err
	}
	r := &reader{options: o, budget: spareBudgetBytes + 2*nodeBytes*len(text)}
	rules := r.file(r.resolve(root))
	if r.err != nil {
		return nil, r.err
	}
	return rules, nil
}

func (r *reader) file(root *yaml.Node) (rules []Rule) {
	const none = `a file of rules has a list under "subscriptions", which is "subscriptions: []" if it has no rules`
	var list *yaml.Node
	if root.Kind != yaml.MappingNode {
		r.fail(root, none)
	}
	for _, m := range r.members(root, "the file") {
		if m.name == "subscriptions" {
			list = m.value
		} else if !strings.HasPrefix(m.name, "x-") { // those are a place for anchors
			r.unknown(m, "", []string{"subscriptions"})
		}
	}
	if list == nil || isNull(list) {
		r.fail(root, none)
		return nil
	}
	lines := map[string]int{}
	for _, item := range r.items(list, `"subscriptions"`) {
		rule := r.rule(item)
		if first, taken := lines[rule.Name]; taken {
			r.fail(item, "the name %q is given twice; the first is on line %d", rule.Name, first)
		}
		lines[rule.Name], rules = rule.Line, append(rules, rule)
	}
	return rules
}

// ruleFields leaves out the set, which is the whole file's, and the owner, since a set has one.
var ruleFields = append(slices.DeleteFunc(fieldNames(reflect.TypeFor[client.Definition]()), func(name string) bool { return name == "set" || name == "owner" }), "tests")

func (r *reader) rule(n *yaml.Node) Rule {
	rule := Rule{Line: n.Line}
	for _, m := range r.members(n, "a rule") {
		switch {
		case !slices.Contains(ruleFields, m.name):
			r.unknown(m, "", ruleFields)
		case isNull(m.value), m.name == "consumer" && r.options.LookupEnv == nil:
		case m.name == "tests":
			rule.Tests = r.tests(m.value)
		case m.name == "filter" && m.value.Kind != yaml.ScalarNode:
			r.fail(m.value, quoteTheFilter)
		default:
			r.field(reflect.ValueOf(&rule.Definition).Elem(), m, "")
			r.checkField(&rule, m)
		}
	}
	if rule.Name == "" {
		r.fail(n, `a rule needs a "name"`)
	} else if rule.Pattern == nil {
		r.fail(n, `the rule %q needs a "filter"`, rule.Name)
	}
	return rule
}

func (r *reader) checkField(rule *Rule, m member) {
	var err error
	switch m.name {
	case "name":
		err = subscription.CheckName("a subscription", rule.Name)
	case "bound":
		rule.Bound = strings.TrimRight(rule.Bound, " \t\n")
		_, err = access.ParseFilter(rule.Bound)
	case "from", "until":
		_, err = subscription.ParseBound(m.value.Value)
	case "description":
		rule.Description = strings.TrimRight(rule.Description, "\n")
		err = (&subscription.Notes{Description: rule.Description}).Check()
	case "filter":
		// How a block ends is a matter of YAML's style, and should make no new version.
		rule.Filter, rule.filter = strings.TrimRight(rule.Filter, " \t\n"), m.value
		rule.Pattern, err = language.Parse(rule.Filter)
		if wrong, ok := errors.AsType[*language.Error](err); ok && r.err == nil {
			r.err = &Error{Line: rule.LineOf(wrong), Message: "in the filter: " + wrong.Message + "\n" + wrong.Excerpt}
		}
		if m.value.Style&yaml.FoldedStyle != 0 && hasComment(rule.Filter) {
			r.fail(m.value, `"filter: >" joins lines, so a comment would swallow those after it; write "filter: |"`)
		}
	}
	r.check(m.value, err)
}

// hasComment asks the parser: only in a comment can a bracket be opened and never closed.
func hasComment(filter string) bool {
	for line := range strings.Lines(filter) {
		if line = strings.TrimSuffix(line, "\n"); strings.Contains(line, "#") {
			if _, err := language.Parse(strings.Replace(filter, line, line+" [", 1)); err == nil {
				return true
			}
		}
	}
	return false
}

// LineOf returns the file's line of a mistake or a warning in the rule's filter.
// Where YAML has joined the filter's lines, that is the first of them.
func (rule *Rule) LineOf(e *language.Error) int {
	switch n := rule.filter; {
	case n.Style&yaml.LiteralStyle != 0:
		return n.Line + e.Line
	case n.Style&yaml.FoldedStyle != 0:
		return n.Line + 1
	default:
		return n.Line
	}
}
