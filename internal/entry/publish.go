package entry

import (
	"iter"
	"slices"

	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/publication"
)

// A Key is the hash of an idempotency key. The zero Key is none.
type Key [2]uint64

// A Publish holds the publications of one request.
type Publish struct {
	Key Key
	// Digest tells whether a repeat of Key has the same publications.
	Digest uint64
	Count  int
	// Body is the data and origin of each publication in turn.
	Body codec.Writer
}

// Add appends a publication.
func (e *Publish) Add(data, origin []byte) {
	e.Count++
	e.Body.Bytes(data)
	e.Body.Bytes(origin)
}

// Events yields the publications, numbered from first.
func (e *Publish) Events(first uint64, logTime int64) iter.Seq[publication.Event] {
	return func(yield func(publication.Event) bool) {
		r := codec.NewReader(e.Body)
		for position := first; r.More(); position++ {
			if !yield(publication.Event{Position: position, Time: logTime, Data: r.Bytes(), Origin: r.Bytes()}) {
				return
			}
		}
	}
}

func (*Publish) kind() kind { return kindPublish }

func (e *Publish) write(w *codec.Writer) {
	*w = slices.Grow(*w, len(e.Body)+40)
	w.Uint(e.Key[0])
	w.Uint(e.Key[1])
	w.Uint(e.Digest)
	w.Count(e.Count)
	*w = append(*w, e.Body...)
}

func readPublish(r *codec.Reader) Entry {
	e := &Publish{Key: Key{r.Uint(), r.Uint()}, Digest: r.Uint(), Count: r.Count(), Body: r.Rest()}
	// A wrong count would shift every later position.
	body := codec.NewReader(e.Body)
	for range e.Count {
		if data, _ := body.Bytes(), body.Bytes(); data == nil {
			body.Fail(codec.ErrMalformed)
		}
	}
	r.Fail(body.Close())
	return e
}
