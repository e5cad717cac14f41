package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/rulefile"
	"github.com/tidings/tidings/internal/subscription"
)

// namedRules are the filters of a file that names them. Where a matching has the
// line of a bare filter, it has the place of one of these, from 1.
type namedRules []namedRule

type namedRule struct {
	name    string
	labels  subscription.Labels
	matches uint64
}

func (m *matching) addFile(ctx context.Context, path string) error {
	from, text, err := m.readText(ctx, path)
	if err != nil {
		return err
	}
	lines := numberLines(text)
	switch m.showName = true; {
	case len(lines) == 0:
		m.warn("%s holds no filters", from.name)
	case opensRules(lines):
		return m.addRules(from.name, text)
	case opensDefinitions(lines[0].text):
		return m.addDefinitions(from.name, lines)
	}
	warnings := fileWarnings{app: m.app, name: from.name}
	defer warnings.finish()
	return parseAll(ctx, from.name, lines, func(pattern *language.Pattern, line int) {
		warnings.add(pattern, line)
		m.add(pattern, line)
	})
}

func opensRules(lines []numberedLine) bool {
	text := lines[0].text
	if len(lines) > 1 { // JSON may have its first key on the next
		text += "\n" + lines[1].text
	}
	return rulefile.Opens(text)
}

// opensDefinitions tells a line of "sub create --file" from a filter, even from a mistaken one.
func opensDefinitions(line string) bool {
	if _, err := language.Parse(line); err == nil {
		return false
	}
	line = strings.TrimSpace(line)
	d, err := parseDefinition(line, client.Definition{})
	return isJSONDefinition(line) || err == nil && !strings.EqualFold(d.Name, "not") && subscription.CheckName("", d.Name) == nil
}

func (m *matching) addRules(name, text string) error {
	rules, err := m.parseRules(name, text, nil)
	if err == nil && len(rules) == 0 {
		m.warn("%s holds no rules", name)
	}
	for i := 0; i < len(rules) && err == nil; i++ {
		err = m.addNamed(&rules[i].Definition, rules[i].Pattern)
	}
	return err
}

func (m *matching) addDefinitions(name string, lines []numberedLine) error {
	return m.parseDefinitions(name, lines, client.Definition{}, func(d client.Definition, pattern *language.Pattern, line int) error {
		if d.Name == "" {
			d.Name = strconv.Itoa(line)
		}
		return m.addNamed(&d, pattern)
	})
}

func (m *matching) addNamed(d *client.Definition, pattern *language.Pattern) error {
	labels, err := subscription.NewLabels(d.Labels.Map())
	m.named = append(m.named, namedRule{name: d.Name, labels: labels})
	m.add(pattern, len(m.named))
	return err
}

// lastTag returns the tag, in an index, of the rule that was added last. Bare filters all have 0.
func (rules namedRules) lastTag() uint64 { return uint64(len(rules)) }

// countTags counts the simple filters that one publication passed.
func (rules namedRules) countTags(places []uint64) {
	if rules != nil {
		for _, place := range places {
			rules[place-1].matches++
		}
	}
}

// name says in a notification which filter it is for.
func (rules namedRules) name(n *notification.Notification, line int) {
	if rules != nil {
		n.Subscription, n.Labels = rules[line-1].name, string(rules[line-1].labels)
	} else if line > 0 {
		n.Subscription = strconv.Itoa(line)
	}
}

// prefix starts a message about one filter.
func (rules namedRules) prefix(line int) string {
	switch {
	case rules != nil:
		return rules[line-1].name + ": "
	case line > 0:
		return fmt.Sprintf("filter %d: ", line)
	default:
		return ""
	}
}

// report lists each rule's count, in the order of the file.
func (rules namedRules) report(out *screen) {
	var most uint64
	for _, rule := range rules {
		most = max(most, rule.matches)
	}
	var text strings.Builder
	width := len(humanize.Comma(int64(most)))
	for _, rule := range rules {
		fmt.Fprintf(&text, "%*s  %s\n", width, humanize.Comma(int64(rule.matches)), harmless(rule.name))
	}
	if rules != nil {
		out.printf("%s", text.String())
	}
}
