package entry

import (
	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/notification"
)

// A Chain publishes the results of a chained subscription's claim, and
// acknowledges the matches that they were made of. It does both or, if the claim
// no longer stands, neither: so each match is published exactly once.
type Chain struct {
	Receipt int64
	// Through is the last seq that it settles. The rest of the claim is handed back.
	Through uint64
	// Letters are the notifications that had no result, each with the reason as its Error.
	// BudgetBytes is as in a Bury.
	Letters     []*notification.Notification
	BudgetBytes int
	// PauseReason, if it is set, pauses the subscription.
	PauseReason string
	// Results has no key and no producer.
	Results Publish
}

func (*Chain) kind() kind { return kindChain }

func (e *Chain) write(w *codec.Writer) {
	w.Int(e.Receipt)
	w.Uint(e.Through)
	codec.WriteList(w, e.Letters, func(n *notification.Notification, w *codec.Writer) { n.Write(w, nil) })
	w.Count(e.BudgetBytes)
	w.Text(e.PauseReason)
	e.Results.write(w)
}

func readChain(r *codec.Reader) Entry {
	e := &Chain{
		Receipt: r.Int(), Through: r.Uint(),
		Letters:     codec.ReadList(r, func(r *codec.Reader) *notification.Notification { return notification.Read(r, nil) }),
		BudgetBytes: int(r.Uint()), PauseReason: r.Text(),
	}
	e.Results.readBody(r)
	return e
}
