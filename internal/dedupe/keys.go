package dedupe

import (
	"time"

	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/problem"
)

// How long idempotency keys are remembered, and how many: for one owner (see
// withinShare for several), or at level.First in all.
const (
	KeyLifetime = 10 * time.Minute
	MaxKeys     = 1_000_000
)

// A key never changes once it is stored, so a snapshot can read it at leisure.
type key struct {
	id entry.Key
	stored
	owner string
}

type keys struct {
	// order holds the keys oldest first, and is only ever appended to or resliced.
	order []key
	// numbers gives each key's index in order, plus expired.
	numbers map[entry.Key]int
	expired int
	byOwner map[string]int
	// peak is the most keys that order and numbers have had to hold.
	peak int
}

func newKeys() keys { return keys{numbers: map[entry.Key]int{}, byOwner: map[string]int{}} }

func (t *keys) lookup(e *entry.Publish) (Answer, bool, error) {
	number, known := t.numbers[e.Key]
	if !known {
		return Answer{}, false, nil
	}
	original := &t.order[number-t.expired]
	if original.digest != e.Digest {
		return Answer{}, true, problem.New(problem.IdempotencyMismatch, "this Idempotency-Key was used for other publications")
	}
	return original.Answer, true, nil
}

func (t *keys) add(e *entry.Publish, request stored, at level.Level) error {
	switch owned := t.byOwner[e.Owner]; {
	case at < level.Isolation && len(t.order) >= MaxKeys:
		return problem.New(problem.LimitReached,
			"the broker remembers at most %d idempotency keys, each for 10 minutes; send larger batches", MaxKeys)
	case !withinShare(owned, len(t.order), MaxKeys):
		return problem.New(problem.LimitReached,
			"this token has used its share of idempotency keys, %d in 10 minutes; send Tidings-Producer instead, or larger batches", owned)
	}
	t.insert(key{e.Key, request, e.Owner})
	return nil
}

func (t *keys) insert(k key) {
	t.numbers[k.id] = t.expired + len(t.order)
	t.order = append(t.order, k)
	t.byOwner[k.owner]++
	t.peak = max(t.peak, len(t.order))
}

func (t *keys) expire(now int64) {
	for len(t.order) > 0 && t.order[0].time+int64(KeyLifetime) < now {
		oldest := &t.order[0]
		delete(t.numbers, oldest.id)
		if t.byOwner[oldest.owner]--; t.byOwner[oldest.owner] == 0 {
			delete(t.byOwner, oldest.owner)
		}
		t.order, t.expired = t.order[1:], t.expired+1
	}
	// Neither a map nor a slice gives memory back, so after a burst they are made afresh.
	if t.peak > 4096 && len(t.order) < t.peak/8 {
		rest := t.order
		*t = newKeys()
		for _, k := range rest {
			t.insert(k)
		}
	}
}

func (k key) write(w *codec.Writer, at level.Level) {
	k.id.Write(w)
	k.stored.write(w)
	if at >= level.Isolation {
		w.Text(k.owner)
	}
}

func readKey(r *codec.Reader, at level.Level) key {
	k := key{id: entry.ReadKey(r), stored: readStored(r)}
	if at >= level.Isolation {
		k.owner = r.Text()
	}
	return k
}
