package federation

import (
	"errors"
	"slices"
	"strings"
)

// A Ledger is what entries decide about a space's links. The zero Ledger has none.
//
// Its methods never write to memory that a copy shares. So a copy is a snapshot, which costs next
// to nothing and can be read outside the lock that guards the original.
type Ledger struct {
	site Site
	// epochs has this site's incarnations, oldest first.
	epochs []epoch
	links  []*Link // in order of name
	// ended has the links that an admin deleted at this, the dialled end, oldest first.
	ended []uint64
	known []knownSite // in order of name
	// losses ends with the one numbered lossCount.
	losses    []keptLoss
	lossCount uint64
	sessions  uint64
	waves     [waveKinds]wave
	// treeVersion rises when what is reported of the tree may have changed.
	treeVersion uint64
}

// An epoch is an incarnation, with the position and the count of losses after which it began.
type epoch struct{ incarnation, position, losses uint64 }

// Effects are what applying an entry did, and what the state must carry out.
type Effects struct {
	// Err says why the entry did nothing. The publications of a Store are stored if it is nil.
	Err error
	// Gaps are for the subscriptions that links may have served. They come before any publications.
	Gaps []Loss
	// Marked says that Ledger.Unheard has changed.
	Marked bool
	// Link and Session are those that a Put or a Meet left. A Meet that refuses its link has no Session.
	Link, Session uint64
}

var (
	// ErrStale refuses an entry that another has overtaken, such as a Store after a widening.
	ErrStale = errors.New("the link has changed meanwhile")
	// ErrFenced refuses an entry of a connection that is no longer its link's.
	ErrFenced = errors.New("the link was changed, or has a newer connection")
)

// An Entry is a command to a Ledger.
type Entry interface {
	encodable
	// apply may leave the Ledger half changed if it fails.
	apply(a *applying) error
}

// applying is a copy of a Ledger, with one entry's circumstances and effects.
type applying struct {
	Ledger
	head    uint64
	now     int64
	effects Effects
}

// Apply applies an entry at a log time. head is the position of the last publication before it.
func (l *Ledger) Apply(e Entry, head uint64, now int64) Effects {
	a := applying{Ledger: *l, head: head, now: now}
	a.links = slices.Clone(a.links)
	if err := e.apply(&a); err != nil {
		return Effects{Err: err}
	}
	a.answerWaves()
	a.effects.Marked = a.treeVersion != l.treeVersion && !slices.Equal(a.Unheard(), l.Unheard())
	*l = a.Ledger
	return a.effects
}

// Restore begins an incarnation after the position head. What the backup knew of the tree may be
// long out of date, so every link has to be admitted again. It may change Unheard.
func (l *Ledger) Restore(incarnation, head uint64) {
	if l.site.ID == 0 {
		return
	}
	l.epochs = append(slices.Clip(l.epochs), epoch{incarnation, head, l.lossCount})
	l.links = slices.Clone(l.links)
	for _, k := range l.links {
		if k.inTree() {
			l.edit(k).leave(Idle, "")
		}
	}
	l.treeVersion++
}

// Site returns this site, which is zero until a Name has been applied.
func (l *Ledger) Site() Site { return l.site }

// Incarnation returns this site's present one.
func (l *Ledger) Incarnation() uint64 { return l.IncarnationAt(^uint64(0)) }

// IncarnationAt returns the incarnation in which a position was given out.
func (l *Ledger) IncarnationAt(position uint64) uint64 {
	for _, e := range slices.Backward(l.epochs) {
		if e.position < position {
			return e.incarnation
		}
	}
	return l.site.ID
}

// Links returns them in order of name. The caller must change none.
func (l *Ledger) Links() []*Link { return l.links }

// Link returns the link with an id, or nil.
func (l *Ledger) Link(id uint64) *Link { return l.find(func(k *Link) bool { return k.ID == id }) }

// Named returns the link with a name, or nil.
func (l *Ledger) Named(name string) *Link {
	return l.find(func(k *Link) bool { return k.Name == name })
}

func (l *Ledger) find(is func(*Link) bool) *Link {
	if i := slices.IndexFunc(l.links, is); i >= 0 {
		return l.links[i]
	}
	return nil
}

// edit replaces a link by a copy that may be changed. Like add and remove, it needs links to be unshared.
func (l *Ledger) edit(k *Link) *Link {
	edited := *k
	l.links[slices.Index(l.links, k)] = &edited
	return &edited
}

func (l *Ledger) add(k *Link) {
	i, _ := slices.BinarySearchFunc(l.links, k.Name, func(k *Link, name string) int { return strings.Compare(k.Name, name) })
	l.links = slices.Insert(l.links, i, k)
}

func (l *Ledger) remove(k *Link) {
	l.links = slices.DeleteFunc(l.links, func(other *Link) bool { return other == k })
	l.treeVersion++
}

// A Fence names the connection that proposed an entry.
type Fence struct{ Link, Session uint64 }

// fenced returns the link for editing, if the connection is still its own.
func (l *Ledger) fenced(f Fence) (*Link, error) {
	k := l.Link(f.Link)
	if k == nil || k.Session != f.Session {
		return nil, ErrFenced
	}
	return l.edit(k), nil
}

// appendBounded returns a copy of list with one more item, less the oldest beyond a bound.
func appendBounded[T any](list []T, item T, bound int) []T {
	return append(slices.Clip(list[max(0, len(list)+1-bound):]), item)
}
