package deliver

import (
	"net/url"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/subscription"
	"github.com/tidings/tidings/internal/topic"
)

const (
	inboxPrefix = "$inbox/"
	sharePrefix = "$share/"
	wherePrefix = "$where/"
)

// A target is what a subscription asks for, which is one of:
//
//	$inbox/NAME
//	[$share/GROUP/][$where/FILTER/]TOPICS
type target struct {
	inbox, group, topics string
	// wheres must all pass. There are two if both the topic filter and the user property give one.
	wheres []*language.Pattern
}

func errFilter(format string, args ...any) error {
	return problem.New(problem.InvalidFilter, format, args...)
}

// parseTarget reads a topic filter as the client wrote it, and the user property "where", which may be "".
func parseTarget(filter, where string) (t target, err error) {
	if err := topic.CheckFilter(filter); err != nil {
		return t, errFilter("that is not a topic filter: %w", err)
	}
	if name, found := strings.CutPrefix(filter, inboxPrefix); found {
		if where != "" {
			return t, errFilter("an inbox takes no where; change the filters of its subscriptions")
		}
		return target{inbox: name}, subscription.CheckName("an inbox", name)
	}
	if rest, found := strings.CutPrefix(filter, sharePrefix); found {
		if t.group, filter, _ = strings.Cut(rest, "/"); t.group == "" || topic.HasWildcard(t.group) || filter == "" {
			return t, errFilter("a shared subscription is written $share/GROUP/TOPIC-FILTER")
		}
	}
	if rest, found := strings.CutPrefix(filter, wherePrefix); found {
		var encoded string
		encoded, filter, _ = strings.Cut(rest, "/")
		text, err := url.PathUnescape(encoded)
		if err != nil || filter == "" {
			return t, errFilter("write $where/FILTER/TOPIC-FILTER, with %%2F, %%2B, %%23 and %%25 for / + # and %% in FILTER")
		}
		if err := t.addWhere(text); err != nil {
			return t, err
		}
	}
	for _, prefix := range []string{inboxPrefix, sharePrefix, wherePrefix} {
		if strings.HasPrefix(filter, prefix) {
			return t, errFilter("%s cannot stand there; write $inbox/NAME, or $share/GROUP/ before $where/FILTER/", prefix)
		}
	}
	if t.topics = filter; where != "" {
		err = t.addWhere(where)
	}
	return t, err
}

func (t *target) addWhere(text string) error {
	pattern, err := language.ParseWithin(text, level.Latest, language.MaxRegexpWork)
	if err != nil {
		return errFilter("where: %w", err)
	}
	if !pattern.Plain() || pattern.HasRange() {
		return errFilter("where judges one message at a time; for a pattern or a time range, make a subscription and read $inbox/NAME")
	}
	t.wheres = append(t.wheres, pattern)
	return nil
}

// pulled reports whether the messages come from an inbox, and not from the connection's watch.
func (t *target) pulled() bool { return t.inbox != "" || t.group != "" }

// passes reports whether a publication's JSON satisfies the wheres.
func (t *target) passes(data []byte) bool {
	for _, where := range t.wheres {
		if !slices.ContainsFunc(where.Filters, func(f *language.Filter) bool { return f.Matches(data) }) {
			return false
		}
	}
	return true
}

// condition is the wheres as text that can follow a predicate.
func (t *target) condition() (text string) {
	for _, where := range t.wheres {
		var alternatives []string
		for _, f := range where.Filters {
			alternatives = append(alternatives, f.String())
		}
		if len(alternatives) == 1 {
			text += alternatives[0]
		} else {
			text += " {" + strings.Join(alternatives, " || ") + "}"
		}
	}
	return text
}

// text is the target in the subscription language.
func (t *target) text() string { return topicPredicate([]string{t.topics}) + t.condition() }

// topicPredicate passes the topics that any of some filters matches. It reorders them.
func topicPredicate(filters []string) string {
	slices.Sort(filters)
	var quoted []string
	for _, filter := range slices.Compact(filters) {
		quoted = append(quoted, publication.Quote(filter))
	}
	if len(quoted) == 1 {
		return "[topic, topic-filter, " + quoted[0] + "]"
	}
	return "[topic, topic-filter, (" + strings.Join(quoted, ", ") + ")]"
}
