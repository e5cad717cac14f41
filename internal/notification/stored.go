package notification

import (
	"bytes"

	"github.com/tidings/tidings/internal/bodies"
	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/publication"
)

// These are stored where the kind would be. Only level.Rules has them.
const (
	replayed        = "replay"    // all the rest follows
	withSites       = "sites"     // the site and the unheard follow, and then the rest
	withLabels      = "labels"    // the labels follow, and then the kind
	matchWithValues = "aggregate" // the values follow
)

// Write appends the stored form of n, which leaves out the subscription and
// the cursor. With nil refs it includes the publications.
func (n *Notification) Write(w *codec.Writer, refs *bodies.References) {
	if n.Replay {
		w.Text(replayed)
	}
	if n.Site != "" || len(n.Unheard) > 0 {
		w.Text(withSites)
		w.Text(n.Site)
		codec.WriteList(w, n.Unheard, func(site string, w *codec.Writer) { w.Text(site) })
	}
	if n.Labels != "" {
		w.Text(withLabels)
		w.Text(n.Labels)
	}
	if n.Values == nil {
		w.Text(string(n.Kind))
	} else {
		w.Text(matchWithValues)
		w.Bytes(n.Values)
	}
	w.Uint(n.Seq)
	w.Uint(uint64(n.Version))
	w.Uint(n.Position)
	w.Int(n.Time)
	w.Int(n.MatchTime)
	w.Count(len(n.Events))
	for i := range n.Events {
		w.Uint(n.Events[i].Position)
		w.Int(n.Events[i].Time)
		refs.Write(&n.Events[i], w)
	}
	w.Bytes(n.Variables)
	w.Text(n.Reason)
	w.Uint(n.FirstSeq)
	w.Uint(n.FirstPosition)
	w.Uint(n.LastPosition)
	w.Uint(n.Late)
	w.Uint(n.Unreadable)
	w.Uint(n.Future)
	w.Count(n.Attempt)
	w.Uint(n.RedriveOf)
	w.Text(n.Error)
}

// Read reads what Write wrote. The result shares no memory with the input.
func Read(r *codec.Reader, table *bodies.Table) *Notification {
	readEvent := func(r *codec.Reader) publication.Event {
		e := publication.Event{Position: r.Uint(), Time: r.Int()}
		e.Data, e.Origin = table.Read(e.Position, r).Split()
		return e
	}
	kind, labels, values := Kind(r.Text()), "", []byte(nil)
	replay := kind == replayed
	if replay {
		kind = Kind(r.Text())
	}
	site, unheard := "", []string(nil)
	if kind == withSites {
		site, unheard, kind = r.Text(), codec.ReadList(r, (*codec.Reader).Text), Kind(r.Text())
	}
	if kind == withLabels {
		labels, kind = r.Text(), Kind(r.Text())
	}
	if kind == matchWithValues {
		kind, values = Match, bytes.Clone(r.Bytes())
	}
	return &Notification{
		Kind: kind, Replay: replay, Labels: labels, Values: values, Site: site, Unheard: unheard,
		Seq: r.Uint(), Version: uint32(r.Uint()),
		Position: r.Uint(), Time: r.Int(), MatchTime: r.Int(),
		Events: codec.ReadList(r, readEvent), Variables: bytes.Clone(r.Bytes()),
		Reason: r.Text(), FirstSeq: r.Uint(), FirstPosition: r.Uint(), LastPosition: r.Uint(),
		Late: r.Uint(), Unreadable: r.Uint(), Future: r.Uint(),
		Attempt: int(r.Uint()), RedriveOf: r.Uint(), Error: r.Text(),
	}
}
