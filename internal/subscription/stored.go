package subscription

import (
	"time"

	"math"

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
	f.writeAfterText(w)
}

func (f Filter) writeAfterText(w *codec.Writer) {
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
	hasShape
	hasPace
	hasBound
)

// Write appends the stored form of s.
func (s Spec) Write(w *codec.Writer) {
	w.Text(s.Filter.Text)
	s.WriteAfterText(w)
}

// WriteAfterText appends what follows the filter's text, which many subscriptions share.
func (s Spec) WriteAfterText(w *codec.Writer) {
	s.Filter.writeAfterText(w)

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
	if s.Consumer.Webhook.shaped() {
		bits |= hasShape
	}
	if s.Policy.paced() {
		bits |= hasPace
	}
	if s.Filter.Bound != "" {
		bits |= hasBound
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
	if hook := s.Consumer.Webhook; bits&hasShape != 0 {
		w.Text(hook.Template)
		w.Text(string(hook.Headers))
		w.Uint(math.Float64bits(hook.Rate))
		w.Int(int64(hook.SecretOverlap))
		w.Text(hook.OldSecret)
		w.Int(hook.OldSecretUntil)
	}
	if bits&hasPace != 0 {
		w.Bool(s.Policy.Unordered)
		w.Text(s.Policy.OrderBy)
		w.Int(int64(s.Policy.PauseAfter))
	}
	if bits&hasBound != 0 {
		s.Filter.WriteBound(w)
	}
}

// WriteBound appends the bound, which may be "", and its level.
func (f Filter) WriteBound(w *codec.Writer) {
	if w.Text(f.Bound); f.Bound != "" {
		w.Uint(uint64(f.BoundLevel))
	}
}

// WithBound returns f with what WriteBound wrote.
func (f Filter) WithBound(r *codec.Reader) Filter {
	if f.Bound = r.Text(); f.Bound != "" {
		f.BoundLevel = level.Read(r)
	}
	return f
}

func (w *Webhook) shaped() bool {
	return w != nil && (w.Template != "" || w.Headers != "" || w.Rate != 0 || w.SecretOverlap != 0 || w.OldSecret != "")
}

func (p *Policy) paced() bool { return p.Unordered || p.OrderBy != "" || p.PauseAfter != 0 }

// NeedsRules reports whether the consumer or the policy has a setting that came with level.Rules.
func (s *Spec) NeedsRules() bool {
	hook := s.Consumer.Webhook
	return s.Policy.paced() || hook.shaped() || hook.Chained() || hook != nil && hook.Format == FormatData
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
	if hook := s.Consumer.Webhook; bits&hasShape != 0 && hook != nil {
		hook.Template, hook.Headers, hook.Rate = r.Text(), Headers(r.Text()), math.Float64frombits(r.Uint())
		hook.SecretOverlap, hook.OldSecret, hook.OldSecretUntil = time.Duration(r.Int()), r.Text(), r.Int()
	}
	if bits&hasPace != 0 {
		s.Policy.Unordered, s.Policy.OrderBy, s.Policy.PauseAfter = r.Bool(), r.Text(), time.Duration(r.Int())
	}
	if bits&hasBound != 0 {
		s.Filter = s.Filter.WithBound(r)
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
