package correlate

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/prose"
	"github.com/tidings/tidings/internal/publication"
)

// leftOutInterval is the least log time between two gaps for what "by" leaves out.
const leftOutInterval = int64(time.Minute)

// A flaw is why "by" leaves a publication out.
type flaw int

const (
	tooLate flaw = iota
	unreadable
	tooEarly
	flaws
)

var flawNames = [flaws]string{tooLate: "late", unreadable: "unreadable", tooEarly: "from the future"}

// LeftOut is what the reason of a gap for "by" is made of.
type LeftOut struct {
	// Details describes the late, the unreadable and the future-dated, each with an example.
	Details [flaws]string
	// Wait is the "late" that would have taken the late ones, and By the whole option with that.
	Wait time.Duration
	By   string
}

// leftOut is what "by" has left out since its last gap.
type leftOut struct {
	loss
	counts   [flaws]uint64
	examples [flaws]string
	// behind is the furthest that a late one was behind the clock.
	behind int64
}

// leaveOut counts a publication, and from level.Rules on reports it
// unless a gap went out lately.
func (e *Engine) leaveOut(why flaw, x *entry, in *Input, dst []Output) []Output {
	if e.leftOutEver[why]++; e.pattern.Level < level.Rules {
		return dst
	}
	if e.leftOut == nil {
		e.leftOut = &leftOut{loss: loss{notBefore: math.MinInt64}}
	}
	l := e.leftOut
	if l.note(x.position); l.counts[why] == 0 {
		raw := e.by.Path.Single(in.event.Data)
		l.examples[why] = prose.Shorten(string(raw[:min(len(raw), 400)]), 80)
	}
	if l.counts[why]++; why == tooLate {
		l.behind = max(l.behind, subtract(e.clock.floor, x.time))
	}
	if e.clock.setAt < l.notBefore {
		return dst
	}
	return e.reportLeftOut(e.clock.setAt, dst)
}

func (e *Engine) reportLeftOut(now int64, dst []Output) []Output {
	l := e.leftOut
	if l == nil || !l.unreported {
		return dst
	}
	var reasons []string
	told := new(LeftOut)
	if l.counts[tooLate] > 0 {
		enough := time.Duration(min(add(int64(e.by.Late), l.behind), math.MaxInt64/2)) + time.Second - 1
		told.Wait = enough.Truncate(time.Second)
		told.By = e.pattern.ByWithLate(told.Wait)
	}
	for why, count := range l.counts {
		if count == 0 {
			continue
		}
		were := "publications were"
		if count == 1 {
			were = "publication was"
		}
		told.Details[why] = e.describeFlaw(flaw(why), l.examples[why], told.Wait)
		reasons = append(reasons, fmt.Sprintf("%d %s left out as %s, %s", count, were, flawNames[why], told.Details[why]))
	}
	dst = append(dst, Output{
		Time: now, MatchTime: now, Gap: strings.Join(reasons, "; "), FirstPosition: l.first, LastPosition: l.last,
		Late: l.counts[tooLate], Unreadable: l.counts[unreadable], Future: l.counts[tooEarly], LeftOut: told,
	})
	*l = leftOut{loss: loss{notBefore: add(now, leftOutInterval)}}
	return dst
}

func (e *Engine) describeFlaw(why flaw, example string, wait time.Duration) string {
	switch name := prose.Shorten(e.by.Path.String(), 80); {
	case why == tooLate:
		return fmt.Sprintf("with %s behind the clock, such as %s (late %s would have waited)", name, example, publication.FormatDuration(wait))
	case why == tooEarly:
		return fmt.Sprintf("with %s over a minute ahead, such as %s", name, example)
	case example == "":
		return "with no single value under " + name
	default:
		return fmt.Sprintf("with no instant in %s, such as %s", name, example)
	}
}

func (l *leftOut) write(w *codec.Writer) {
	if w.Bool(l != nil); l == nil {
		return
	}
	l.loss.write(w)
	w.Int(l.behind)
	for why := range flaws {
		w.Uint(l.counts[why])
		w.Text(l.examples[why])
	}
}

func readLeftOut(r *codec.Reader) *leftOut {
	if !r.Bool() {
		return nil
	}
	l := &leftOut{loss: readLoss(r), behind: r.Int()}
	for why := range flaws {
		l.counts[why], l.examples[why] = r.Uint(), r.Text()
	}
	return l
}
