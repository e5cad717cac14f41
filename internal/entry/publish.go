package entry

import (
	"iter"
	"slices"

	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/publication"
)

// A Key is the hash of an idempotency key or of a producer's id, with its
// owner's name. The zero Key is none.
type Key [2]uint64

// Write appends the stored form of k.
func (k Key) Write(w *codec.Writer) {
	w.Uint(k[0])
	w.Uint(k[1])
}

// ReadKey reads what Key.Write wrote.
func ReadKey(r *codec.Reader) Key { return Key{r.Uint(), r.Uint()} }

// A Publish holds the publications of one request.
type Publish struct {
	Key Key
	// Owner is whose share of the tables a Key or a Producer counts against.
	// These three need level.Isolation.
	Owner    string
	Producer Key
	Sequence uint64
	// Digest tells whether a repeat has the same publications.
	Digest uint64
	Count  int
	// Body is the data and origin of each publication in turn.
	Body codec.Writer
	// places is set by Locate, and is not stored.
	places []place
}

// A place is where a publication's data is in a body.
type place struct{ start, end uint32 }

// PublicationsOf returns the part of an entry that holds publications, or nil.
func PublicationsOf(e Entry) *Publish {
	switch e := e.(type) {
	case *Publish:
		return e
	case *Chain:
		return &e.Results
	case *Link:
		return &e.Publications
	case *Session:
		return &e.Publications
	}
	return nil
}

// Add appends a publication.
func (e *Publish) Add(data, origin []byte) {
	e.Count++
	e.Body.Bytes(data)
	e.Body.Bytes(origin)
}

// Locate notes where the publications are, once all have been added. That spares Events
// a walk through the body, which by then is in another core's cache, or in none.
func (e *Publish) Locate() {
	const placeBytes = 8
	if e.Count*placeBytes > len(e.Body) {
		return // the notes would be larger than the body
	}
	places := make([]place, 0, e.Count)
	for r := codec.NewReader(e.Body); r.More(); {
		data := r.Bytes()
		end := len(e.Body) - r.Len()
		if r.Bytes() != nil {
			return // there is an origin
		}
		places = append(places, place{uint32(end - len(data)), uint32(end)})
	}
	e.places = places
}

// Events yields the publications, numbered from first.
func (e *Publish) Events(first uint64, logTime int64) iter.Seq[publication.Event] {
	return func(yield func(publication.Event) bool) {
		r := codec.NewReader(e.Body)
		for i := 0; i < len(e.places) || e.places == nil && r.More(); i++ {
			var data, origin []byte
			if e.places != nil {
				p := e.places[i]
				data = e.Body[p.start:p.end:p.end]
			} else {
				data, origin = r.Bytes(), r.Bytes()
			}
			if !yield(publication.Event{Position: first + uint64(i), Time: logTime, Data: data, Origin: origin}) {
				return
			}
		}
	}
}

// Parts yields the publications, so many at a time, or as soon as they have passed a size. They share the body's memory.
func (e *Publish) Parts(count, bytes int) iter.Seq[Publish] {
	return func(yield func(Publish) bool) {
		for r := codec.NewReader(e.Body); r.More(); {
			part, start := Publish{}, len(e.Body)-r.Len()
			for ; part.Count < count && len(e.Body)-r.Len()-start < bytes && r.More(); part.Count++ {
				r.Bytes() // the data
				r.Bytes() // the origin
			}
			if part.Body = slices.Clip(e.Body[start : len(e.Body)-r.Len()]); !yield(part) {
				return
			}
		}
	}
}

func (e *Publish) kind() kind {
	if e.Owner != "" || e.Producer != (Key{}) {
		return kindPublishFrom
	}
	return kindPublish
}

func (e *Publish) write(w *codec.Writer) {
	*w = slices.Grow(*w, len(e.Body)+80+len(e.Owner))
	if e.kind() == kindPublishFrom {
		w.Text(e.Owner)
		e.Producer.Write(w)
		w.Uint(e.Sequence)
	}
	e.Key.Write(w)
	w.Uint(e.Digest)
	w.Count(e.Count)
	*w = append(*w, e.Body...)
}

func readPublish(r *codec.Reader) Entry { return new(Publish).readBody(r) }

func readPublishFrom(r *codec.Reader) Entry {
	return (&Publish{Owner: r.Text(), Producer: ReadKey(r), Sequence: r.Uint()}).readBody(r)
}

func (e *Publish) readBody(r *codec.Reader) Entry {
	e.Key, e.Digest, e.Count, e.Body = ReadKey(r), r.Uint(), r.Count(), r.Rest()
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
