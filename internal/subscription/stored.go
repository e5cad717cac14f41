package subscription

import (
	"time"

	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/level"
)

// Write appends the stored form of d.
func (d Definition) Write(w *codec.Writer) {
	w.Text(d.Name)
	d.From.Write(w)
	d.Until.Write(w)
	d.Spec.Write(w)
}

// ReadDefinition reads what Definition.Write wrote.
func ReadDefinition(r *codec.Reader) Definition {
	return Definition{Name: r.Text(), From: ReadBound(r), Until: ReadBound(r), Spec: ReadSpec(r)}
}

// Write appends the stored form of b.
func (b Bound) Write(w *codec.Writer) {
	w.Uint(uint64(b.Kind))
	w.Int(b.Value)
}

// ReadBound reads what Bound.Write wrote.
func ReadBound(r *codec.Reader) Bound { return Bound{BoundKind(r.Uint()), r.Int()} }

// Write appends the stored form of f, which leaves out its levels.
func (f Filter) Write(w *codec.Writer) {
	w.Text(f.Text)
	w.Text(f.Guard)
	w.Text(f.Scope)
}

// ReadFilter reads what Filter.Write wrote.
func ReadFilter(r *codec.Reader) Filter {
	return Filter{Text: r.Text(), Guard: r.Text(), Scope: r.Text()}
}

// These bits, beside the continuity levels, say which later fields follow a
// Spec. One with none of them set is as level.First stored it.
const (
	hasLevel = 1 << (6 + iota)
	hasMaxHolding
	hasScopeLevel
	hasNotes
)

// Write appends the stored form of s.
func (s Spec) Write(w *codec.Writer) {
	s.Filter.Write(w)

	w.Text(s.Consumer.Inbox)
	w.Bool(s.Consumer.Webhook != nil)
	if hook := s.Consumer.Webhook; hook != nil {
		w.Text(hook.URL)
		w.Text(hook.Secret)
		w.Count(hook.Batch)
		w.Text(hook.Format)
		w.Text(hook.Reference)
	}

	levels := s.Policy.Continuity
	bits := uint64(levels.Filter | levels.Consumer<<2 | levels.Policy<<4)
	if s.Filter.Level != 0 {
		bits |= hasLevel
	}
	if s.Policy.MaxHolding != 0 {
		bits |= hasMaxHolding
	}
	if s.Filter.ScopeLevel != 0 {
		bits |= hasScopeLevel
	}
	if s.Notes != nil {
		bits |= hasNotes
	}
	w.Uint(bits)
	w.Count(int(s.Policy.MaxAttempts))
	w.Int(s.Policy.Expires)
	w.Text(s.Policy.Details)
	if bits&hasLevel != 0 {
		w.Uint(uint64(s.Filter.Level))
	}
	if bits&hasMaxHolding != 0 {
		w.Int(s.Policy.MaxHolding)
	}
	if bits&hasScopeLevel != 0 {
		w.Uint(uint64(s.Filter.ScopeLevel))
	}
	if bits&hasNotes != 0 {
		s.Notes.write(w)
	}
}

// ReadSpec reads what Spec.Write wrote.
func ReadSpec(r *codec.Reader) Spec {
	s := Spec{Filter: ReadFilter(r), Consumer: Consumer{Inbox: r.Text()}}
	if r.Bool() {
		s.Consumer.Webhook = &Webhook{
			URL: r.Text(), Secret: r.Text(), Batch: int(r.Uint()), Format: r.Text(), Reference: r.Text(),
		}
	}
	bits := r.Uint()
	levels := Level(bits)
	s.Policy = Policy{
		Continuity:  Continuity{levels & ExactlyOnce, levels >> 2 & ExactlyOnce, levels >> 4 & ExactlyOnce},
		MaxAttempts: int32(r.Uint()), Expires: r.Int(), Details: r.Text(),
	}
	if bits&hasLevel != 0 {
		s.Filter.Level = level.Read(r)
	}
	if bits&hasMaxHolding != 0 {
		s.Policy.MaxHolding = r.Int()
	}
	if bits&hasScopeLevel != 0 {
		s.Filter.ScopeLevel = level.Read(r)
	}
	if bits&hasNotes != 0 {
		s.Notes = readNotes(r)
	}
	return s
}

func (n *Notes) write(w *codec.Writer) {
	w.Text(n.Description)
	w.Text(string(n.Labels))
	w.Text(n.Set)
	w.Int(int64(n.Lifetime))
	codec.WriteList(w, n.Earlier, func(e EarlierLabels, w *codec.Writer) {
		w.Uint(uint64(e.Through))
		w.Text(string(e.Labels))
	})
}

func readNotes(r *codec.Reader) *Notes {
	return &Notes{
		Description: r.Text(), Labels: Labels(r.Text()), Set: r.Text(), Lifetime: time.Duration(r.Int()),
		Earlier: codec.ReadList(r, func(r *codec.Reader) EarlierLabels { return EarlierLabels{uint32(r.Uint()), Labels(r.Text())} }),
	}
}
