package entry

import "github.com/tidings/tidings/internal/codec"

// A Shed gives memory up to other spaces. Each field is how much may stay.
// Idempotency keys that have expired go too.
type Shed struct{ DeadLetterBytes, AttemptBytes, Deliveries int }

func (*Shed) kind() kind { return kindShed }

func (e *Shed) write(w *codec.Writer) {
	w.Count(e.DeadLetterBytes)
	w.Count(e.AttemptBytes)
	w.Count(e.Deliveries)
}

func readShed(r *codec.Reader) Entry {
	return &Shed{DeadLetterBytes: int(r.Uint()), AttemptBytes: int(r.Uint()), Deliveries: int(r.Uint())}
}
