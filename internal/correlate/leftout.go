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

// leftOut is what "by" has left out since its last gap.
type leftOut struct {
	loss
	counts   [flaws]uint64
	examples [flaws]string
	// behind is the furthest that a late one was behind the clock.
	behind int64
}

// leaveOut counts a publication whose own time is raw, and from level.Rules on
// reports it unless a gap went out lately.
func (e *Engine) leaveOut(why flaw, x *entry, raw []byte, dst []Output) []Output {
	if e.leftOutEver[why]++; e.pattern.Level < level.Rules {
		return dst
	}
	if e.leftOut == nil {
		e.leftOut = &leftOut{loss: loss{notBefore: math.MinInt64}}
	}
	l := e.leftOut
	if l.note(x.position); l.counts[why] == 0 {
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
	for why, count := range l.counts {
		if count > 0 {
			reasons = append(reasons, e.describeFlaw(flaw(why), l))
		}
	}
	dst = append(dst, Output{
		Time: now, MatchTime: now, Gap: strings.Join(reasons, "; "), FirstPosition: l.first, LastPosition: l.last,
		Late: l.counts[tooLate], Unreadable: l.counts[unreadable], Future: l.counts[tooEarly],
	})
	*l = leftOut{loss: loss{notBefore: add(now, leftOutInterval)}}
	return dst
}

func (e *Engine) describeFlaw(why flaw, l *leftOut) string {
	by, were := e.pattern.By, "publications were"
	if l.counts[why] == 1 {
		were = "publication was"
	}
	start, name := fmt.Sprintf("%d %s left out as", l.counts[why], were), prose.Shorten(by.Path.String(), 80)
	switch example := l.examples[why]; {
	case why == tooLate:
		enough := time.Duration(min(add(int64(by.Late), l.behind), math.MaxInt64/2)) + time.Second - 1
		return fmt.Sprintf("%s late, with %s behind the clock, such as %s (late %s would have waited)",
			start, name, example, publication.FormatDuration(enough.Truncate(time.Second)))
	case why == tooEarly:
		return fmt.Sprintf("%s from the future, with %s over a minute ahead, such as %s", start, name, example)
	case example == "":
		return fmt.Sprintf("%s unreadable, with no single value under %s", start, name)
	default:
		return fmt.Sprintf("%s unreadable, with no instant in %s, such as %s", start, name, example)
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
