package subscription

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/publication"
)

// A Bound is one end of the range that a subscription covers, edge included.
// The zero Bound is the default: from now, or until never.
type Bound struct {
	Kind  BoundKind
	Value int64
}

// A BoundKind says how to read a Bound's Value. The numbers are stored.
type BoundKind uint8

// The kinds of bound.
const (
	Unbounded BoundKind = iota
	Earliest
	Now
	AtTime     // Unix nanoseconds
	AtPosition // a publication's position
	Relative   // nanoseconds from the subscription's creation
)

// ParseBound reads earliest, now, an instant, a signed duration such as -15m,
// or a position such as @41. Empty text is the default.
func ParseBound(text string) (Bound, error) {
	text = strings.TrimSpace(text)
	switch strings.ToLower(text) {
	case "":
		return Bound{}, nil
	case "earliest":
		return Bound{Kind: Earliest}, nil
	case "now":
		return Bound{Kind: Now}, nil
	}
	switch text[0] {
	case '@':
		if position, err := strconv.ParseUint(text[1:], 10, 63); err == nil {
			return Bound{AtPosition, int64(position)}, nil
		}
	case '-', '+':
		if span, err := publication.ParseDuration(text[1:]); err == nil {
			if text[0] == '-' {
				span = -span
			}
			return Bound{Relative, int64(span)}, nil
		}
	default:
		if instant, ok := publication.ParseInstant(text); ok {
			return Bound{AtTime, Nanos(instant)}, nil
		}
	}
	return Bound{}, problem.New(problem.InvalidRequest,
		"%q is not a point in the journal; write earliest, now, an instant (2026-01-31T12:00:00Z), a time ago (-15m) or a position (@41)", text)
}

// String returns text that ParseBound reads back.
func (b Bound) String() string {
	switch b.Kind {
	case Earliest:
		return "earliest"
	case Now:
		return "now"
	case AtTime:
		return time.Unix(0, b.Value).UTC().Format(time.RFC3339Nano)
	case AtPosition:
		return "@" + strconv.FormatInt(b.Value, 10)
	case Relative:
		if b.Value >= 0 {
			return "+" + time.Duration(b.Value).String()
		}
		return time.Duration(b.Value).String()
	default:
		return ""
	}
}

// Latest is the last log time there can be, in the year 2262. It leaves room
// to speak of the moment after it.
const Latest = math.MaxInt64 - int64(time.Second)

// Nanos returns t as a log time. Instants that do not fit become the nearest
// that does, and none becomes 0, which stands for "not set".
func Nanos(t time.Time) int64 {
	switch {
	case !t.After(time.Unix(0, 0)):
		return 1
	case t.After(time.Unix(0, Latest)):
		return Latest
	default:
		return t.UnixNano()
	}
}
