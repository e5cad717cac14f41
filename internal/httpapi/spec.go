package httpapi

import (
	"time"

	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/subscription"
)

// Creating a subscription is merging a patch into an empty one, so one set of
// functions reads both.

var (
	definitionFields = []string{"name", "filter", "from", "until", "consumer", "policy", "description", "labels", "set", "owner", "bound"}
	policyFields     = []string{"continuity", "max_attempts", "expires", "max_holding", "ordered", "order_by", "pause_after"}
	continuityFields = []string{"filter", "consumer", "policy"}

	errNoFilter = invalid(`a subscription needs a "filter", such as "[severity, >, 2]"`)
)

func readDefinition(root field, now time.Time, d *subscription.Definition) error {
	hasFilter := false
	err := root.members(definitionFields, func(f field) (err error) {
		switch f.name {
		case "name":
			d.Name, err = f.filledText()
		case "owner":
			d.Owner, err = f.filledText()
		case "bound":
			d.Filter.Bound, err = f.filledText()
		case "from":
			d.From, err = readBound(f)
		case "until":
			d.Until, err = readBound(f)
		default:
			hasFilter = hasFilter || f.name == "filter"
			err = mergeProperty(f, now, &d.Spec)
		}
		return err
	})
	if err == nil && !hasFilter {
		return errNoFilter
	}
	return err
}

func readBound(f field) (subscription.Bound, error) {
	text, err := f.instantText()
	if err != nil {
		return subscription.Bound{}, err
	}
	return parseBound(f.name, text)
}

func parseBound(name, text string) (subscription.Bound, error) {
	bound, err := subscription.ParseBound(text)
	if err != nil {
		return bound, invalid("%s: %w", name, err)
	}
	return bound, nil
}

// mergeProperty applies filter, consumer, policy or a note, and passes over other fields.
func mergeProperty(f field, now time.Time, spec *subscription.Spec) (err error) {
	switch f.name {
	case "filter":
		if f.null() {
			return errNoFilter
		}
		spec.Filter.Text, err = f.text()
	case "consumer":
		err = mergeConsumer(f, &spec.Consumer)
	case "policy":
		err = mergePolicy(f, now, &spec.Policy)
	case "description", "labels", "set":
		err = mergeNote(f, spec)
	}
	return err
}

func mergePolicy(patch field, now time.Time, p *subscription.Policy) error {
	if patch.null() {
		*p = subscription.Policy{Details: p.Details}
		return nil
	}
	// Either kind of order replaces the other, unless the patch has both.
	orderBy, unordered := "", false
	return patch.members(policyFields, func(f field) (err error) {
		switch f.name {
		case "continuity":
			err = mergeContinuity(f, &p.Continuity)
		case "max_attempts":
			var count int
			count, err = f.count()
			p.MaxAttempts = int32(count)
		case "expires":
			p.Expires, err = readExpiry(f, now)
		case "max_holding":
			p.MaxHolding, err = f.size()
		case "ordered":
			var ordered bool
			ordered, err = f.flag()
			unordered = !ordered && !f.null()
			if p.Unordered = unordered; unordered {
				p.OrderBy = orderBy
			}
		case "order_by":
			orderBy, err = f.filledText()
			if p.OrderBy = orderBy; orderBy != "" {
				p.Unordered = unordered
			}
		case "pause_after":
			p.PauseAfter, err = f.duration()
		}
		return err
	})
}

func mergeContinuity(patch field, c *subscription.Continuity) error {
	if patch.null() {
		*c = subscription.Continuity{}
		return nil
	}
	return patch.members(continuityFields, func(f field) (err error) {
		switch f.name {
		case "filter":
			c.Filter, err = readLevel(f)
		case "consumer":
			c.Consumer, err = readLevel(f)
		case "policy":
			c.Policy, err = readLevel(f)
		}
		return err
	})
}

func readLevel(f field) (subscription.Level, error) {
	text, err := f.text()
	if err != nil || f.null() {
		return 0, err
	}
	level, err := subscription.ParseLevel(text)
	if err != nil {
		return 0, invalid("%s: %w", f.path(), err)
	}
	return level, nil
}

func readExpiry(f field, now time.Time) (int64, error) {
	text, err := f.instantText()
	if err != nil || f.null() {
		return 0, err
	}
	if span, err := publication.ParseDuration(text); err == nil {
		if span > 0 {
			return subscription.Nanos(now.Add(span)), nil
		}
	} else if instant, ok := publication.ParseInstant(text); ok {
		return subscription.Nanos(instant), nil
	}
	return 0, f.mustBe(`an instant, such as "2030-01-31T12:00:00Z", or a time from now, such as "24h"`)
}
