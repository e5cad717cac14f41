package entry

import (
	"github.com/tidings/tidings/internal/codec"
)

// These entries need level.Isolation. Each records what one node decided from
// its own memory and lag, so that every node and every replay does the same.

// An Allow sets how many bytes some patterns may hold.
type Allow struct{ Grants []Grant }

// A Grant replaces one subscription's allowance, if that is still Base.
type Grant struct {
	Number     uint64
	Base, Next Allowance
}

// An Allowance is the bytes that a pattern may hold. The zero one has no bound.
type Allowance struct {
	Bytes int64
	// Capped: past Bytes the oldest are dropped. Otherwise the feed stops there,
	// at the same place on every node, until it is given more or is capped.
	Capped bool
}

// Write appends the stored form of a.
func (a Allowance) Write(w *codec.Writer) {
	w.Int(a.Bytes)
	w.Bool(a.Capped)
}

// ReadAllowance reads what Allowance.Write wrote.
func ReadAllowance(r *codec.Reader) Allowance { return Allowance{r.Int(), r.Bool()} }

func (*Allow) kind() kind { return kindAllow }

func (e *Allow) write(w *codec.Writer) {
	codec.WriteList(w, e.Grants, func(g Grant, w *codec.Writer) {
		w.Uint(g.Number)
		g.Base.Write(w)
		g.Next.Write(w)
	})
}

func readAllow(r *codec.Reader) Entry {
	return &Allow{codec.ReadList(r, func(r *codec.Reader) Grant { return Grant{r.Uint(), ReadAllowance(r), ReadAllowance(r)} })}
}

// A Cut restarts feeds that are behind the trim at Trimmed, so that retention
// need not wait for them. It is ignored for a subscription that has changed
// since the log time AsOf.
type Cut struct {
	AsOf    int64
	Trimmed uint64
	Feeds   []CutFeed
}

// A CutFeed is where one feed stood on the node that proposed a Cut.
type CutFeed struct {
	// Seq is the last notification that it had computed, and Position the one
	// just before the first that the gap must enclose.
	Number, Seq, Position uint64
	// Pending holds the version in force there and the marks since, which a node
	// whose feed is further on has forgotten. It is empty if there are no marks.
	Pending []byte
}

func (*Cut) kind() kind { return kindCut }

func (e *Cut) write(w *codec.Writer) {
	w.Int(e.AsOf)
	w.Uint(e.Trimmed)
	codec.WriteList(w, e.Feeds, func(f CutFeed, w *codec.Writer) {
		w.Uint(f.Number)
		w.Uint(f.Seq)
		w.Uint(f.Position)
		w.Bytes(f.Pending)
	})
}

func readCut(r *codec.Reader) Entry {
	return &Cut{r.Int(), r.Uint(), codec.ReadList(r, func(r *codec.Reader) CutFeed {
		return CutFeed{r.Uint(), r.Uint(), r.Uint(), r.Bytes()}
	})}
}
