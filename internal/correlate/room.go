package correlate

import (
	"unsafe"

	"github.com/tidings/tidings/internal/bodies"
	"github.com/tidings/tidings/internal/prefetch"
	"github.com/tidings/tidings/internal/publication"
)

// A Room is memory that engines build their commonest matches in, for a caller
// that keeps none. Such matches then make no garbage. What does not fit is
// allocated, as everything is by a nil Room.
//
// Since no match outlives it, it can also lend aggregates the memory of
// publications that have left their windows.
type Room struct {
	usedEvents, usedText int
	// showsBodies is set while it has a match that may show one of the spares.
	showsBodies bool
	spares      bodies.Spares
	events      [64]publication.Event
	text        [2048]byte
}

// BuildIn makes the engine's outputs valid only until the room is emptied. The engine
// must have no pool, and a View or a Judgement of it is valid until the next publication.
func (e *Engine) BuildIn(r *Room) { e.room = r }

// Empty ends the life of the matches in r.
func (r *Room) Empty() { r.usedEvents, r.usedText, r.showsBodies = 0, 0, false }

// retainOrBorrow is Input.retain. If it reports that the body is lent, nothing else has
// that, and it goes back to the room's spares when it leaves its window.
func (e *Engine) retainOrBorrow(in *Input, values []publication.Value) (body []byte, lent bool) {
	// Engines that hold the same publication share one copy, which only the collector can free.
	if e.room == nil || e.room.showsBodies || e.judge == nil || in.body != nil || !in.last {
		return in.retain(e.memory.pool, values), false
	}
	body = e.room.spares.Copy(&in.event).Bytes
	for i := range values {
		values[i].Move(in.event.Data, body)
	}
	return body, true
}

// has reports whether so many more events and bytes of text fit.
func (r *Room) has(events, text int) bool {
	return r != nil && r.usedEvents+events <= len(r.events) && r.usedText+text <= len(r.text)
}

// take returns empty events, and an empty text with a capacity.
func (r *Room) take(events, text int) ([]publication.Event, []byte) {
	if r != nil {
		r.showsBodies = true
	}
	if !r.has(events, text) {
		return make([]publication.Event, events), make([]byte, 0, text)
	}
	taken := r.events[r.usedEvents:][:events:events]
	for i := range taken {
		if taken[i].Origin != nil { // fillEvent sets the rest
			taken[i].Origin = nil
		}
	}
	r.usedEvents, r.usedText = r.usedEvents+events, r.usedText+text
	return taken, r.text[r.usedText-text:][:0:text]
}

// takePair is take for a pair's match, which needs one allocation at most.
func (r *Room) takePair() ([]publication.Event, []byte) {
	const usualVariableBytes = 32
	if r.has(2, usualVariableBytes) {
		return r.take(2, usualVariableBytes)
	}
	block := new(struct {
		events    [2]publication.Event
		variables [usualVariableBytes]byte
	})
	prefetch.Successor(block, int(unsafe.Sizeof(*block)))
	return block.events[:], block.variables[:0]
}
