package sitequery

import (
	"slices"
	"time"

	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/subscription"
)

// clockSlack is how far ahead a range may end, since the caller's clock may be ahead too.
const clockSlack = time.Minute

var errFuture = problem.New(problem.InvalidRequest, "a query of all sites reads only the past, so its range cannot end in the future")

func isFuture(nanos int64) bool { return nanos > time.Now().Add(clockSlack).UnixNano() }

func parseFilter(text string) (*language.Pattern, error) {
	pattern, err := language.ParseWithin(text, level.Latest, language.MaxRegexpWork)
	switch {
	case err != nil:
		return nil, problem.New(problem.InvalidFilter, "%w", err)
	case !pattern.Plain():
		return nil, problem.New(problem.InvalidFilter,
			"a query of all sites needs a plain filter: it can have ||, but no variables, options or sequence")
	case slices.ContainsFunc(pattern.Filters, func(f *language.Filter) bool { return f.End.Kind == language.BoundInstant && isFuture(f.End.Nanos) }):
		return nil, errFuture
	}
	return pattern, nil
}

// fixRange gives a request's range in terms that mean the same at every site, and after a resumption.
func fixRange(r broker.WatchRequest) (from, until subscription.Bound, err error) {
	fix := func(b subscription.Bound, otherwise subscription.BoundKind) subscription.Bound {
		switch b.Kind {
		case subscription.Unbounded:
			return subscription.Bound{Kind: otherwise}
		case subscription.Relative:
			return subscription.Bound{Kind: subscription.AtTime, Value: subscription.Nanos(time.Now().Add(time.Duration(b.Value)))}
		default:
			return b
		}
	}
	from, until = fix(r.From, subscription.Earliest), fix(r.Until, subscription.Now)
	switch {
	case !isFixedRange(from, until):
		err = problem.New(problem.InvalidRequest, "each site has positions of its own, so a query of all sites takes its range as times, such as -15m")
	case until.Kind == subscription.AtTime && isFuture(until.Value):
		err = errFuture
	}
	return from, until, err
}

func isFixedRange(from, until subscription.Bound) bool {
	isTime := func(b subscription.Bound) bool {
		return b.Kind == subscription.Now || b.Kind == subscription.AtTime && b.Value > 0
	}
	return (isTime(from) || from.Kind == subscription.Earliest) && isTime(until)
}
