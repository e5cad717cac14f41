package federation

import (
	"math"
	"slices"

	"github.com/tidings/tidings/internal/interest"
)

// Learn journals what the peer has reported. It refuses the link if the sites clash.
type Learn struct {
	Fence
	Sites    SiteChanges
	Interest interest.Difference
	Waves    [waveKinds]Echo
}

func (e *Learn) apply(a *applying) error {
	k, err := a.fenced(e.Fence)
	if err != nil {
		return err
	}
	if !e.Interest.Empty() {
		if k.Interest, err = k.Interest.Apply(e.Interest); err != nil {
			return ErrStale
		}
	}
	a.hear(k, widenings, e.Waves[widenings], e.Interest.Added.Len() > 0)
	a.hear(k, probes, e.Waves[probes], false)
	if !e.Sites.empty() {
		a.setBehind(k, e.Sites.applyTo(k.Behind))
	}
	return nil
}

// Admit makes a pending link part of the tree, unless a name is on both its sides.
type Admit struct{ Fence }

func (e *Admit) apply(a *applying) error {
	k, err := a.fenced(e.Fence)
	if err != nil {
		return err
	}
	if reason, contested := clash(k, a.Side(k.ID)); k.State != Pending || reason != "" || contested {
		return ErrStale
	}
	k.State, k.joined = Admitted, true
	a.treeVersion++
	a.raise(widenings) // so that there is something to acknowledge for the oldest filters
	a.welcome(k, nil)
	return nil
}

// Refuse takes a link out of the tree. With Ended, the other end has deleted it: the dialler
// keeps it to show why, and the end that was dialled forgets it.
type Refuse struct {
	Fence
	Reason string
	Ended  bool
}

func (e *Refuse) apply(a *applying) error {
	k, err := a.fenced(e.Fence)
	switch {
	case err != nil:
		return err
	case !e.Ended:
		k.leave(Refused, e.Reason)
	case k.Dials:
		k.leave(Ended, e.Reason)
	default:
		a.remove(k)
	}
	a.treeVersion++
	return nil
}

// Store journals batches, whole or not at all, with how far the sender has read.
type Store struct {
	Fence
	After, Through Cursor
	// Widening is the count as of which the batches hold all that is wanted.
	Widening uint64
	Losses   []Loss
	Runs     []Run
	Count    int
	// Body is the data and the stored origin of each publication in turn, each after its length.
	// The Ledger does not need it, and AppendEntry leaves it out.
	Body []byte
}

// anyWidening is the Widening of batches from which nothing was left out for want of interest.
const anyWidening = math.MaxUint64

// A Run is the first and the last position of one origin in a Store.
type Run struct {
	Site                     string
	Incarnation, First, Last uint64
}

func (e *Store) apply(a *applying) error {
	k, err := a.fenced(e.Fence)
	if err != nil {
		return err
	}
	if k.State != Admitted || k.Cursor != e.After || e.Widening < a.told(widenings, k.ID) {
		return ErrStale
	}
	if len(e.Runs) > 0 {
		a.known = slices.Clone(a.known)
	}
	for _, run := range e.Runs {
		if run.First <= a.highest(run.Site, run.Incarnation) {
			return ErrStale
		}
		a.setHighest(run.Site, mark{run.Incarnation, run.Last})
	}
	a.forgetSites()
	for _, loss := range e.Losses {
		a.lose(k, loss)
	}
	k.Cursor = e.Through
	k.Received += uint64(e.Count)
	return nil
}

// Progress journals what the peer has acknowledged, so that every member can show it.
type Progress struct {
	Fence
	Read, Sent uint64
}

func (e *Progress) apply(a *applying) error {
	k, err := a.fenced(e.Fence)
	if err == nil {
		k.Read, k.Sent = e.Read, e.Sent
	}
	return err
}

// Mark marks a link unheard, or heard again. A pending link that is unheard becomes Idle, so that
// it holds up no other.
type Mark struct {
	Link    uint64
	Unheard bool
}

func (e *Mark) apply(a *applying) error {
	k := a.Link(e.Link)
	if k == nil || !k.counts() {
		return ErrStale
	}
	if k = a.edit(k); e.Unheard && k.State == Pending {
		k.leave(Idle, "")
	}
	k.Unheard = e.Unheard && k.joined
	a.treeVersion++
	return nil
}
