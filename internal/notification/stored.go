package notification

import (
	"bytes"

	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/publication"
)

// Write appends the stored form of n, which leaves out the subscription and
// the cursor.
func (n *Notification) Write(w *codec.Writer) {
	w.Text(string(n.Kind))
	w.Uint(n.Seq)
	w.Uint(uint64(n.Version))
	w.Uint(n.Position)
	w.Int(n.Time)
	w.Int(n.MatchTime)
	codec.WriteList(w, n.Events, writeEvent)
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
func Read(r *codec.Reader) *Notification {
	return &Notification{
		Kind: Kind(r.Text()), Seq: r.Uint(), Version: uint32(r.Uint()),
		Position: r.Uint(), Time: r.Int(), MatchTime: r.Int(),
		Events: codec.ReadList(r, readEvent), Variables: bytes.Clone(r.Bytes()),
		Reason: r.Text(), FirstSeq: r.Uint(), FirstPosition: r.Uint(), LastPosition: r.Uint(),
		Late: r.Uint(), Unreadable: r.Uint(), Future: r.Uint(),
		Attempt: int(r.Uint()), RedriveOf: r.Uint(), Error: r.Text(),
	}
}

func writeEvent(e publication.Event, w *codec.Writer) {
	w.Uint(e.Position)
	w.Int(e.Time)
	w.Bytes(e.Data)
	w.Bytes(e.Origin)
}

func readEvent(r *codec.Reader) publication.Event {
	return publication.Event{Position: r.Uint(), Time: r.Int(), Data: r.Bytes(), Origin: r.Bytes()}.Clone()
}
