// Package dedupe recognises a publish request that has been stored before, by
// its idempotency key, its producer and sequence number, or what its sender
// signed. It is part of the state machine, so it is told the time and does no I/O.
package dedupe

import (
	"sort"

	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/level"
)

// An Answer is the positions that a request's publications got.
type Answer struct{ First, Last uint64 }

// A stored request is what is kept to recognise its repeat.
type stored struct {
	Answer
	digest uint64
	time   int64
}

// A Table remembers recent requests. It is not safe for concurrent use.
type Table struct {
	keys       keys
	producers  producers
	deliveries deliveries
}

// New returns an empty table.
func New() *Table { return &Table{keys: newKeys(), producers: newProducers()} }

// Lookup reports whether e must not be stored again, and gives its answer or its refusal.
func (t *Table) Lookup(e *entry.Publish) (answer Answer, known bool, err error) {
	if e.FromSource() {
		return Answer{}, t.deliveries.has(e.Key), nil
	}
	if e.Producer != (entry.Key{}) {
		return t.producers.lookup(e)
	}
	return t.keys.lookup(e)
}

// Add is Lookup at the log time now, but remembers a request that is new as
// having the positions in next. The request is to be stored if fresh is true.
func (t *Table) Add(e *entry.Publish, next Answer, now int64, at level.Level) (answer Answer, fresh bool, err error) {
	t.keys.expire(now)
	t.deliveries.expire(now)
	if e.Producer == (entry.Key{}) && e.Key == (entry.Key{}) {
		return next, true, nil
	}
	if answer, known, err := t.Lookup(e); known {
		return answer, false, err
	}
	switch request := (stored{next, e.Digest, now}); {
	case e.FromSource():
		t.deliveries.add(e.Owner, delivery{e.Key, now}, MaxDeliveries)
	case e.Producer != (entry.Key{}):
		err = t.producers.add(e, request)
	default:
		err = t.keys.add(e, request, at)
	}
	if err != nil {
		return Answer{}, false, err
	}
	return next, true, nil
}

// Expire forgets the keys that are too old at a log time, as Add does.
func (t *Table) Expire(now int64) { t.keys.expire(now) }

// Len counts the keys and producers, and the deliveries.
func (t *Table) Len() (ids, deliveries int) {
	return len(t.keys.order) + len(t.producers.byID), len(t.deliveries.known)
}

// Expired counts the keys that Expire would forget.
func (t *Table) Expired(now int64) int {
	return sort.Search(len(t.keys.order), func(i int) bool { return t.keys.order[i].time+int64(KeyLifetime) >= now })
}

// Shed forgets what has expired, and then the largest sources' oldest deliveries
// until no more than a number are left.
func (t *Table) Shed(now int64, mostDeliveries int) {
	t.keys.expire(now)
	t.deliveries.expire(now)
	for len(t.deliveries.known) > max(mostDeliveries, 0) {
		t.deliveries.makeRoom()
	}
	t.deliveries.compact(2)
}

// Trim forgets the producers whose last request retention has taken, given the
// log time of the last publication trimmed.
func (t *Table) Trim(trimmed, now int64) { t.producers.trim(trimmed, now) }

// Snapshot returns a function that writes the table as it is now. That may run
// on another goroutine while the table changes, and calls flush between items.
func (t *Table) Snapshot(at level.Level) func(w *codec.Writer, flush func()) {
	keys, deliveries := t.keys.order, t.deliveries.snapshot()
	var producers codec.Writer
	if at >= level.Isolation {
		t.producers.write(&producers)
	}
	return func(w *codec.Writer, flush func()) {
		w.Count(len(keys))
		for _, k := range keys {
			k.write(w, at)
			flush()
		}
		*w = append(*w, producers...)
		if at >= level.Rules {
			deliveries(w, flush)
		}
	}
}

// Read returns the table that Snapshot wrote at the same level.
func Read(r *codec.Reader, at level.Level) *Table {
	t := New()
	for n := r.Count(); n > 0 && r.Err() == nil; n-- {
		t.keys.insert(readKey(r, at))
	}
	if at >= level.Isolation {
		t.producers.read(r)
	}
	if at >= level.Rules {
		t.deliveries.read(r)
	}
	return t
}

func (s stored) write(w *codec.Writer) {
	w.Uint(s.digest)
	w.Uint(s.First)
	w.Uint(s.Last)
	w.Int(s.time)
}

func readStored(r *codec.Reader) stored {
	return stored{digest: r.Uint(), Answer: Answer{r.Uint(), r.Uint()}, time: r.Int()}
}
