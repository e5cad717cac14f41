package entry

import (
	"slices"
	"time"

	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/subscription"
)

// A Create makes subscriptions, all or none. Each gets a number, never reused,
// by which later entries name it.
type Create struct {
	// Owner is who asks, and owns those that have no Owner of their own.
	Owner       string
	Definitions []subscription.Definition
	// Key, unless it is zero, makes a repeat harmless. With it come Digest and
	// KeyOwner, as in a Publish. They need level.Rules.
	Key      Key
	Digest   uint64
	KeyOwner string
	// Tenants, and the Owner of a definition, need level.Rules.
	Tenants []Tenant
	// Patterns is not stored. If set, it holds each filter as already parsed,
	// which spares the apply loop that work.
	Patterns []*language.Pattern
}

func (*Create) kind() kind { return kindCreate }

func (e *Create) write(w *codec.Writer) {
	const otherBytes = 48 // as a rule
	size := 0
	for i := range e.Definitions {
		size += len(e.Definitions[i].Filter.Text) + otherBytes
	}
	*w = slices.Grow(*w, size)
	w.Text(e.Owner)
	codec.WriteList(w, e.Definitions, subscription.Definition.Write)
	owned := len(e.Tenants) > 0 || slices.ContainsFunc(e.Definitions, func(d subscription.Definition) bool { return d.Owner != "" })
	if e.Key != (Key{}) || owned {
		e.Key.Write(w)
		w.Uint(e.Digest)
		w.Text(e.KeyOwner)
	}
	if owned {
		writeTenants(w, e.Tenants)
		for i := range e.Definitions {
			w.Text(e.Definitions[i].Owner)
		}
	}
}

func readCreate(r *codec.Reader) Entry {
	e := &Create{Owner: r.Text(), Definitions: codec.ReadList(r, subscription.ReadDefinition)}
	if r.More() {
		e.Key, e.Digest, e.KeyOwner = ReadKey(r), r.Uint(), r.Text()
	}
	if r.More() {
		e.Tenants = readTenants(r)
		for i := range e.Definitions {
			e.Definitions[i].Owner = r.Text()
		}
	}
	return e
}

// A Change makes the next version of a subscription, if Base is still the
// current one.
type Change struct {
	Number uint64
	Base   uint32
	Spec   subscription.Spec
	// Owner is who asks, for the right to the new inbox.
	Owner string
	// Fresh means that the new filter inherits nothing.
	Fresh bool
	// Handover is the level for a change of consumer, and Wait how long an
	// exactly-once one may take.
	Handover subscription.Level
	Wait     time.Duration
	// NewOwner is nil if the owner stays. It and Tenants need level.Rules.
	NewOwner *string
	Tenants  []Tenant
	// Pattern is not stored. It is like one of a Create's Patterns.
	Pattern *language.Pattern
}

func (*Change) kind() kind { return kindChange }

func (e *Change) write(w *codec.Writer) {
	w.Uint(e.Number)
	w.Uint(uint64(e.Base))
	e.Spec.Write(w)
	w.Text(e.Owner)
	w.Bool(e.Fresh)
	w.Uint(uint64(e.Handover))
	w.Int(int64(e.Wait))
	if len(e.Tenants) > 0 || e.NewOwner != nil {
		writeTenants(w, e.Tenants)
	}
	if e.NewOwner != nil {
		w.Text(*e.NewOwner)
	}
}

func readChange(r *codec.Reader) Entry {
	e := &Change{
		Number: r.Uint(), Base: uint32(r.Uint()), Spec: subscription.ReadSpec(r), Owner: r.Text(),
		Fresh: r.Bool(), Handover: subscription.Level(r.Uint()), Wait: time.Duration(r.Int()),
	}
	if r.More() {
		e.Tenants = readTenants(r)
	}
	if r.More() {
		e.NewOwner = new(r.Text())
	}
	return e
}

// A Pause stops or resumes the handing out of a subscription's notifications.
type Pause struct {
	Number uint64
	Paused bool
	// Tenants needs level.Rules.
	Tenants []Tenant
}

func (*Pause) kind() kind { return kindPause }

func (e *Pause) write(w *codec.Writer) {
	w.Uint(e.Number)
	if w.Bool(e.Paused); len(e.Tenants) > 0 {
		writeTenants(w, e.Tenants)
	}
}

func readPause(r *codec.Reader) Entry {
	e := &Pause{Number: r.Uint(), Paused: r.Bool()}
	if r.More() {
		e.Tenants = readTenants(r)
	}
	return e
}

// A Delete removes a subscription.
type Delete struct {
	Number uint64
	// Base, unless it is 0, must still be the current version. It needs level.Rules.
	Base uint32
}

func (*Delete) kind() kind { return kindDelete }

func (e *Delete) write(w *codec.Writer) {
	if w.Uint(e.Number); e.Base != 0 {
		w.Uint(uint64(e.Base))
	}
}

func readDelete(r *codec.Reader) Entry {
	e := &Delete{Number: r.Uint()}
	if r.More() {
		e.Base = uint32(r.Uint())
	}
	return e
}
