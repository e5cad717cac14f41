package dedupe

import (
	"time"

	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/problem"
)

// How long, and how many, idempotency keys are remembered.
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
	// An owner may have sixteen times what is still free, so the largest stops first.
	free := MaxKeys - len(t.order)
	if free <= 0 || at >= level.Isolation && t.byOwner[e.Owner] >= 16*free {
		return problem.New(problem.LimitReached,
			"the broker remembers at most %d idempotency keys, each for 10 minutes; send larger batches", MaxKeys)
	}
	t.insert(key{e.Key, request, e.Owner})
	return nil
}

func (t *keys) insert(k key) {
	t.numbers[k.id] = t.expired + len(t.order)
	t.order = append(t.order, k)
	t.byOwner[k.owner]++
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
