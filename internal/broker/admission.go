package broker

import (
	"cmp"
	"math"
	"time"

	"github.com/tidings/tidings/internal/chain"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/subscription"
)

// What depends on a node's settings or its clock is checked here, before the
// journal, so that applying an entry never does.

func invalid(format string, args ...any) error {
	return problem.New(problem.InvalidRequest, format, args...)
}

func parseFilter(filter subscription.Filter) (*language.Pattern, error) {
	return parseFilterWithin(filter, math.MaxInt)
}

func parseFilterWithin(filter subscription.Filter, maxRegexpWork int) (*language.Pattern, error) {
	pattern, err := language.ParseWithin(filter.Text, filter.Level, maxRegexpWork)
	if err != nil {
		return nil, problem.New(problem.InvalidFilter, "%w", err)
	}
	return pattern, nil
}

// checkLevel refuses new text that a half-upgraded cluster would misread or reject.
func (b *Broker) checkLevel(text string, parse func(string, level.Level) (*language.Pattern, error)) error {
	at := b.level()
	if at >= level.Rules || text == "" {
		return nil
	}
	meant, err := parse(text, level.Latest)
	if _, oldErr := parse(text, at); err == nil && (meant.NeedsRules || oldErr != nil) {
		return b.requireLevel(level.Rules, "this part of the language")
	}
	return nil
}

// stampFilter gives the parts of a filter that differ from old the journal's level.
func (b *Broker) stampFilter(filter *subscription.Filter, old subscription.Filter) (err error) {
	filter.Level, filter.ScopeLevel = old.Level, old.ScopeLevel
	if filter.Text != old.Text || filter.Guard != old.Guard {
		err = b.checkLevel(filter.Text, language.ParseAt)
		filter.Level = b.newFilterLevel() // after the check, as the level may rise meanwhile
	}
	if filter.Scope == old.Scope {
		return err
	}
	err = cmp.Or(err, b.checkLevel(filter.Scope, language.ParseBound))
	if at := b.level(); at >= level.Rules {
		filter.ScopeLevel = at
	}
	return err
}

// checkFilter reserves the memory of large regular expressions at once, since a request's could use up far more than there is.
func (b *Broker) checkFilter(filter subscription.Filter, maxRegexpWork int) (*language.Pattern, error) {
	pattern, err := parseFilterWithin(filter, maxRegexpWork)
	if err != nil {
		return nil, err
	}
	if retain := b.retain(); retain > 0 && pattern.By == nil && pattern.Within > retain {
		return nil, problem.New(problem.InvalidFilter,
			"a window of %s is longer than the %s for which this broker keeps publications; shorten it, or raise --retain",
			publication.FormatDuration(pattern.Within), publication.FormatDuration(retain))
	}
	guardBytes, err := b.checkGuard(filter.Guard, filter.Level)
	if err != nil {
		return nil, err
	}
	return pattern, b.reserve(growth{memoryBytes: pattern.RegexpCost.Bytes + guardBytes})
}

func (b *Broker) checkGuard(guard string, at level.Level) (regexpBytes int, _ error) {
	if guard == "" {
		return 0, nil
	}
	if b.options.CompileGuard == nil || len(guard) > maxOpaqueBytes {
		return 0, problem.New(problem.InvalidFilter, "this broker cannot run the filter's guard")
	}
	compiled, err := b.options.CompileGuard(guard, at)
	if err != nil {
		return 0, problem.New(problem.InvalidFilter, "%w", err)
	}
	return compiled.RegexpBytes, nil
}

// resolveConsumer checks a consumer, and fills in the default inbox.
func (b *Broker) resolveConsumer(name string, c *subscription.Consumer) error {
	switch hook := c.Webhook; {
	case hook == nil && c.Inbox == "":
		c.Inbox = name
		return nil
	case hook == nil:
		return subscription.CheckName("an inbox", c.Inbox)
	case c.Inbox != "":
		return invalid("a consumer is an inbox or a webhook, not both")
	case hook.Chained():
		return cmp.Or(b.requireLevel(level.Rules, "a consumer that publishes"), chain.CheckTemplate(hook.Template))
	case hook.Batch < 0 || hook.Batch > maxWebhookBatch:
		return invalid("a webhook's batch is from 1 to %d", maxWebhookBatch)
	case len(hook.Reference) > maxOpaqueBytes:
		return problem.New(problem.TooLarge, "the consumer's reference is larger than %d bytes", maxOpaqueBytes)
	case b.options.CheckWebhook == nil:
		return problem.New(problem.WebhookRefused, "this broker sends no webhooks")
	default:
		return b.options.CheckWebhook(hook)
	}
}

// checkPolicy checks a policy that replaces old, which may be the zero Policy.
func (b *Broker) checkPolicy(p, old subscription.Policy) error {
	switch {
	case p.MaxAttempts < 0 || p.MaxAttempts > maxAttempts:
		return invalid("max_attempts is from 1 to %d", maxAttempts)
	case p.Expires != 0 && p.Expires != old.Expires && p.Expires <= time.Now().UnixNano():
		return invalid("the subscription would expire at %s, which has passed", time.Unix(0, p.Expires).UTC().Format(time.RFC3339))
	case len(p.Details) > maxOpaqueBytes:
		return problem.New(problem.TooLarge, "the policy is larger than %d bytes", maxOpaqueBytes)
	case p.MaxHolding < 0:
		return invalid("max_holding is a number of bytes, and not negative")
	case p.MaxHolding > 0:
		return b.requireLevel(level.Isolation, "max_holding")
	}
	return nil
}

// newFilterLevel returns the Level of a filter whose text is given now.
func (b *Broker) newFilterLevel() level.Level {
	if at := b.level(); at > level.First {
		return at
	}
	return 0
}

// rangesOf returns the distinct time ranges that a pattern's filters give themselves.
func rangesOf(pattern *language.Pattern) (ranges map[[2]language.Bound]bool) {
	for _, f := range pattern.Filters {
		if r := [2]language.Bound{f.Start, f.End}; r != [2]language.Bound{} {
			if ranges == nil {
				ranges = map[[2]language.Bound]bool{}
			}
			ranges[r] = true
		}
	}
	return ranges
}
