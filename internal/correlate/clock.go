package correlate

import (
	"math"
	"time"

	"github.com/tidings/tidings/internal/language"
)

// maxAhead is how far a publication's own time may be ahead of log time.
const maxAhead = int64(time.Minute)

// A clock tells a pattern's time from log time. It changes only with the
// input and is a formula in between, so nothing depends on when it is read.
type clock struct {
	setAt int64 // the log time of the last input

	// The rest is for "by".
	floor      int64 // the reading at setAt
	greatest   int64 // the greatest instant seen
	greatestAt int64 // the log time at which it came
	started    bool
	// overheard is where the end of a file takes it.
	overheard int64
}

func newClock() clock {
	return clock{setAt: math.MinInt64, floor: math.MinInt64, overheard: math.MinInt64}
}

// set takes a reading at log time now.
func (c *clock) set(by *language.EventTime, now int64) {
	c.setAt = max(c.setAt, now)
	if by == nil || !c.started {
		return
	}
	moved := c.greatest
	if by.Idle != language.Never {
		moved = add(moved, max(0, subtract(c.setAt, add(c.greatestAt, int64(by.Idle)))))
	}
	c.floor = max(c.floor, subtract(min(moved, c.setAt), int64(by.Late)))
}

// see notes a publication's own time.
func (c *clock) see(by *language.EventTime, instant int64) {
	if !c.started || instant > c.greatest {
		c.started, c.greatest, c.greatestAt = true, instant, c.setAt
		c.set(by, c.setAt)
	}
}

// reaches returns the log time at which the clock will read t if no more input comes.
func (c *clock) reaches(by *language.EventTime, t int64) (at int64, ok bool) {
	if by == nil {
		return max(t, c.setAt), true
	}
	if t <= c.floor {
		return c.setAt, true
	}
	at = add(t, int64(by.Late))
	if at > c.greatest {
		if by.Idle == language.Never {
			return 0, false
		}
		at = max(at, add(add(c.greatestAt, int64(by.Idle)), subtract(at, c.greatest)))
	}
	return max(at, c.setAt), true
}

// add and subtract saturate.
func add(a, b int64) int64 {
	switch sum := a + b; {
	case b > 0 && sum < a:
		return math.MaxInt64
	case b < 0 && sum > a:
		return math.MinInt64
	default:
		return sum
	}
}

func subtract(a, b int64) int64 {
	if b == math.MinInt64 {
		return add(add(a, math.MaxInt64), 1)
	}
	return add(a, -b)
}
