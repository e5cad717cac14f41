package dedupe

import (
	"container/list"
	"maps"
	"slices"

	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/problem"
)

// MaxProducers bounds the producers that are remembered for one owner; see
// withinShare for several. Past it, the largest owner's longest silent one is
// forgotten, but never within KeyLifetime.
const MaxProducers = 100_000

// A producer is remembered by its latest request alone.
type producer struct {
	id       entry.Key
	owner    string
	sequence uint64
	stored
}

type producers struct {
	byID map[entry.Key]*list.Element
	// byOwner holds each owner's *producer, the longest silent first. No list is empty.
	byOwner map[string]*list.List
}

func newProducers() producers {
	return producers{map[entry.Key]*list.Element{}, map[string]*list.List{}}
}

func (t *producers) lookup(e *entry.Publish) (Answer, bool, error) {
	element := t.byID[e.Producer]
	if element == nil {
		return Answer{}, false, nil
	}
	switch p := element.Value.(*producer); {
	case e.Sequence > p.sequence:
		return Answer{}, false, nil
	case e.Sequence < p.sequence:
		return Answer{}, true, problem.New(problem.SequencePassed,
			"this producer has gone on to the sequence number %d, so request %d was not stored now, and may have been before", p.sequence, e.Sequence)
	case e.Digest != p.digest:
		return Answer{}, true, problem.New(problem.IdempotencyMismatch, "this sequence number was used for other publications")
	default:
		return p.Answer, true, nil
	}
}

func (t *producers) add(e *entry.Publish, request stored) error {
	if element := t.byID[e.Producer]; element != nil {
		p := element.Value.(*producer)
		p.sequence, p.stored = e.Sequence, request
		t.byOwner[p.owner].MoveToBack(element)
		return nil
	}
	owned := 0
	if own := t.byOwner[e.Owner]; own != nil {
		owned = own.Len()
	}
	if !withinShare(owned, len(t.byID), MaxProducers) && !t.makeRoom(owned, request.time-int64(KeyLifetime)) {
		return problem.New(problem.LimitReached, "%d producers of this token have published in the last 10 minutes; reuse their ids", owned)
	}
	t.insert(&producer{e.Producer, e.Owner, e.Sequence, request})
	return nil
}

func (t *producers) insert(p *producer) {
	if t.byOwner[p.owner] == nil {
		t.byOwner[p.owner] = list.New()
	}
	t.byID[p.id] = t.byOwner[p.owner].PushBack(p)
}

// makeRoom forgets a producer that has been silent since before a log time, of
// the largest owner that has one and holds at least minOwned. It reports whether it did.
func (t *producers) makeRoom(minOwned int, before int64) bool {
	var chosen *producer
	for owner, own := range t.byOwner {
		oldest := own.Front().Value.(*producer)
		// Ties go by name, so that the order of the map does not matter.
		if oldest.time < before && (own.Len() > minOwned || own.Len() == minOwned && (chosen == nil || owner < chosen.owner)) {
			chosen, minOwned = oldest, own.Len()
		}
	}
	if chosen != nil {
		t.forget(chosen)
	}
	return chosen != nil
}

func (t *producers) forget(p *producer) {
	own := t.byOwner[p.owner]
	own.Remove(t.byID[p.id])
	delete(t.byID, p.id)
	if own.Len() == 0 {
		delete(t.byOwner, p.owner)
	}
}

func (t *producers) trim(trimmed, now int64) {
	before := min(trimmed+1, now-int64(KeyLifetime))
	for _, own := range t.byOwner { // each by itself, so in any order
		for own.Len() > 0 && own.Front().Value.(*producer).time < before {
			t.forget(own.Front().Value.(*producer))
		}
	}
}

func (t *producers) write(w *codec.Writer) {
	w.Count(len(t.byID))
	for _, owner := range slices.Sorted(maps.Keys(t.byOwner)) {
		for element := t.byOwner[owner].Front(); element != nil; element = element.Next() {
			p := element.Value.(*producer)
			p.id.Write(w)
			w.Text(p.owner)
			w.Uint(p.sequence)
			p.write(w)
		}
	}
}

func (t *producers) read(r *codec.Reader) {
	for n := r.Count(); n > 0 && r.Err() == nil; n-- {
		p := &producer{entry.ReadKey(r), r.Text(), r.Uint(), readStored(r)}
		if t.byID[p.id] != nil {
			r.Fail(codec.ErrMalformed)
			return
		}
		t.insert(p)
	}
}
