package subscription

import (
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/publication"
)

const maxOrderByBytes = 1024

// SameConsumer reports whether a change from one spec to another needs no handover.
// A consumer that gets its matches in another order counts as another consumer.
func (s *Spec) SameConsumer(other *Spec) bool {
	return s.Consumer.Same(other.Consumer) && s.Policy.Unordered == other.Policy.Unordered && s.Policy.OrderBy == other.Policy.OrderBy
}

// CheckOrder refuses an order that could not be kept as it was meant.
func (s *Spec) CheckOrder() error {
	if s.Policy.OrderBy == "" {
		return nil
	}
	if s.Policy.Unordered {
		return problem.New(problem.InvalidRequest, `"order_by" keeps order within each key, and "ordered": false keeps none; set only one of them`)
	}
	by, err := ParseOrderBy(s.Policy.OrderBy)
	if err != nil || by.path != nil {
		return err
	}
	// A mistake in the filter itself is for others to report.
	if p, err := language.ParseAt(s.Filter.Text, s.Filter.Level); err == nil && !slices.Contains(p.Variables, by.variable) {
		return problem.New(problem.InvalidRequest, "order_by names $%.80s, and the filter has no such variable", by.variable)
	}
	return nil
}

// An OrderBy finds the key of a match. The zero one finds none.
type OrderBy struct {
	// variable is tried first. path is nil if only a variable is meant.
	variable string
	path     *publication.Path
}

// ParseOrderBy reads a Policy's OrderBy: a variable, or a name as a filter writes
// it. A name stands for the variable that is called so, in a match that has one.
func ParseOrderBy(text string) (OrderBy, error) {
	switch {
	case len(text) > maxOrderByBytes:
	case strings.HasPrefix(text, "$"):
		p, err := language.ParseWithin("[name, eq, "+text+"]", level.Latest, 0)
		if err == nil && len(p.Filters) == 1 && len(p.Filters[0].Predicates) == 1 && len(p.Variables) == 1 {
			return OrderBy{variable: p.Variables[0]}, nil
		}
	default:
		if path, ok := language.ParseName(text); ok {
			return OrderBy{text, &path}, nil
		}
	}
	return OrderBy{}, problem.New(problem.InvalidRequest, "order_by takes one name or variable, such as customer, user.id or $IP, not %.80q", text)
}

// AppendKey appends bytes that are the same for matches with equal values, or
// nothing if n has none. A name is read from the last publication that has it.
func (by OrderBy) AppendKey(dst []byte, n *notification.Notification) []byte {
	if len(n.Variables) > 0 {
		if raw := publication.Field(n.Variables, by.variable); raw != nil {
			return publication.ValueOf(raw).AppendKey(dst)
		}
	}
	for i, start := len(n.Events)-1, len(dst); by.path != nil && i >= 0 && len(dst) == start; i-- {
		by.path.Values(n.Events[i].Data, func(raw []byte) bool {
			dst = publication.ValueOf(raw).AppendKey(dst)
			return true
		})
	}
	return dst
}
