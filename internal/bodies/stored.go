package bodies

import (
	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/publication"
)

// References lets a snapshot store each body once, apart from what refers to
// it. With nil References, every body is written in place.
type References struct {
	seen  map[uint64]struct{}
	fresh []publication.Event
}

// Write stands for the data and origin of an event, whose position the caller stores.
func (refs *References) Write(e *publication.Event, w *codec.Writer) {
	if refs == nil {
		w.Bytes(e.Data)
		w.Bytes(e.Origin)
		return
	}
	if _, seen := refs.seen[e.Position]; !seen {
		if refs.seen == nil {
			refs.seen = map[uint64]struct{}{}
		}
		refs.seen[e.Position], refs.fresh = struct{}{}, append(refs.fresh, *e)
	}
}

// TakeNew returns the events first referred to since the last call. Each must
// be stored with WriteBody, ahead of what refers to it.
func (refs *References) TakeNew() (events []publication.Event) {
	if refs != nil {
		events, refs.fresh = refs.fresh, nil
	}
	return events
}

// WriteBody appends what Table.Add reads.
func WriteBody(e *publication.Event, w *codec.Writer) {
	w.Uint(e.Position)
	w.Bytes(e.Data)
	w.Bytes(e.Origin)
}

// A Table holds the bodies read so far, by position, so that each is in memory
// once. A nil Table reads bodies in place, and shares none.
type Table struct {
	// ByReference says that bodies come through Add, and not in place.
	ByReference bool
	bodies      map[uint64]Body
}

// Add reads what WriteBody wrote.
func (t *Table) Add(r *codec.Reader) { t.readInPlace(r.Uint(), r) }

// Read returns the body that References.Write stood for.
func (t *Table) Read(position uint64, r *codec.Reader) Body {
	if t == nil || !t.ByReference {
		return t.readInPlace(position, r)
	}
	body, found := t.bodies[position]
	if !found {
		r.Fail(codec.ErrMalformed)
	}
	return body
}

func (t *Table) readInPlace(position uint64, r *codec.Reader) Body {
	data, origin := r.Bytes(), r.Bytes()
	if t != nil {
		if body, found := t.bodies[position]; found {
			return body
		}
	}
	// Lookups trust their JSON, so it is checked as it is copied.
	checked, err := publication.AppendJSON(make([]byte, 0, len(data)+len(origin)), data)
	r.Fail(err)
	body := Body{append(checked, origin...), uint32(len(checked))}
	if t != nil {
		if t.bodies == nil {
			t.bodies = map[uint64]Body{}
		}
		t.bodies[position] = body
	}
	return body
}
