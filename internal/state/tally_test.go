package state_test

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/subscription"
)

// A tally judges what a consumer gets when allowances and cuts may cost it
// matches. Its model knows of neither, and so owes all that there could be.
type tally struct {
	*feed
	name string
	// shown is how each seq has looked on any node, and taken the last one handed out.
	shown map[uint64]string
	taken uint64
	got   map[string]int
	gaps  []notification.Notification
	// composite: a loss may add matches, by hiding what would have cancelled them.
	// unpredictable: it may also cost matches that lie outside its gap.
	composite, unpredictable bool
}

func (w *world) newTally(name string, filter subscription.Filter, from, until subscription.Bound) *tally {
	t := &tally{feed: w.newFeed(filter, from, until), name: name, shown: map[uint64]string{}, got: map[string]int{}}
	t.noteFilter(false)
	return t
}

func (t *tally) noteFilter(fresh bool) {
	p := t.pattern
	t.unpredictable = t.unpredictable || p.Once || p.Quiet > 0 || p.By != nil || p.Having != nil || fresh && t.composite
	t.composite = t.composite || !p.Plain()
}

// identify describes a match apart from its seq.
func identify(n notification.Notification) string {
	n.Seq = 0
	return describe(&n)
}

// show checks that a seq looks as it did before. A gap for retention or a cut
// takes the place of other notifications, and so is not compared.
func (t *tally) show(n *notification.Notification) {
	if n.Kind == notification.Gap && n.RedriveOf == 0 && n.MatchTime == 0 {
		return
	}
	text := fmt.Sprint(describe(n), " ", n.Position, " ", clock(n.Time), " ", n.FirstPosition, "-", n.LastPosition)
	if before, found := t.shown[n.Seq]; found && before != text {
		failf("%s: one seq names two notifications:\n%s\n%s", t.name, before, text)
	}
	t.shown[n.Seq] = text
}

// renumber forgets the seqs that a cut may give to other notifications.
func (t *tally) renumber() {
	for seq := range t.shown {
		if seq > t.taken {
			delete(t.shown, seq)
		}
	}
}

func (t *tally) take(n *notification.Notification) {
	if t.show(n); n.Kind == notification.Gap {
		t.gaps = append(t.gaps, *n)
	}
	if n.Seq <= t.taken {
		return
	}
	if first := max(1, n.FirstSeq); n.Seq != t.taken+1 && (n.Kind != notification.Gap || first > t.taken+1) {
		failf("%s: %s follows seq %d", t.name, describe(n), t.taken)
	}
	if t.taken = n.Seq; n.Kind == notification.Match {
		t.got[identify(*n)]++
	}
}

// checkWhole is for a consumer that has had all that it will get.
func (t *tally) checkWhole() {
	owed := map[string]int{}
	for _, d := range t.owed {
		if d.Kind != notification.Match {
			continue
		}
		text, first := identify(d.Notification), d.Position
		owed[text]++
		for _, e := range d.Events {
			first = min(first, e.Position)
		}
		covers := func(gap notification.Notification) bool {
			return gap.FirstPosition <= d.Position && first <= gap.LastPosition
		}
		if t.got[text] == 0 && (!t.unpredictable || len(t.gaps) == 0) && !slices.ContainsFunc(t.gaps, covers) {
			failf("%s: no gap stands for %s; the gaps are %s", t.name, text, outline(t.gaps))
		}
	}
	for text, count := range t.got {
		if count > max(1, owed[text]) {
			failf("%s: %s came %d times", t.name, text, count)
		}
		if owed[text] == 0 && strings.Contains(text, "redrive of 0 ") && (!t.composite || len(t.gaps) == 0) {
			failf("%s: %s was never owed", t.name, text)
		}
	}
}
