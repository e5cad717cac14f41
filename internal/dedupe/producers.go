package dedupe

import (
	"container/list"

	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/problem"
)

// MaxProducers bounds the producers that are remembered. Past it the one that
// has been silent longest is forgotten, but never within KeyLifetime.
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
	// byUse holds each *producer, the longest silent first.
	byUse *list.List
}

func newProducers() producers { return producers{map[entry.Key]*list.Element{}, list.New()} }

func (t *producers) lookup(e *entry.Publish) (Answer, bool, error) {
	element := t.byID[e.Producer]
	if element == nil {
		return Answer{}, false, nil
	}
	switch p := element.Value.(*producer); {
	case e.Sequence > p.sequence:
		return Answer{}, false, nil
	case e.Sequence < p.sequence:
		return Answer{}, true, problem.New(problem.SequencePassed, "this producer has gone on to the sequence number %d", p.sequence)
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
		t.byUse.MoveToBack(element)
		return nil
	}
	if len(t.byID) >= MaxProducers && !t.forgetOldest(request.time-int64(KeyLifetime)) {
		return problem.New(problem.LimitReached, "%d producers have published in the last 10 minutes; reuse their ids", MaxProducers)
	}
	t.byID[e.Producer] = t.byUse.PushBack(&producer{e.Producer, e.Owner, e.Sequence, request})
	return nil
}

// forgetOldest reports whether a producer had been silent since before a log time.
func (t *producers) forgetOldest(before int64) bool {
	oldest := t.byUse.Front()
	if oldest == nil || oldest.Value.(*producer).time >= before {
		return false
	}
	delete(t.byID, t.byUse.Remove(oldest).(*producer).id)
	return true
}

func (t *producers) trim(trimmed, now int64) {
	for t.forgetOldest(min(trimmed+1, now-int64(KeyLifetime))) {
		continue
	}
}

func (t *producers) write(w *codec.Writer) {
	w.Count(len(t.byID))
	for element := t.byUse.Front(); element != nil; element = element.Next() {
		p := element.Value.(*producer)
		p.id.Write(w)
		w.Text(p.owner)
		w.Uint(p.sequence)
		p.stored.write(w)
	}
}

func (t *producers) read(r *codec.Reader) {
	for n := r.Count(); n > 0 && r.Err() == nil; n-- {
		p := &producer{entry.ReadKey(r), r.Text(), r.Uint(), readStored(r)}
		t.byID[p.id] = t.byUse.PushBack(p)
	}
}
