package session

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/topic"
)

// The numbers are stored: add new kinds at the end.
type kind uint64

const (
	kindOpen kind = iota + 1
	kindClose
	kindPublishWill
	kindEnd
	kindSubscribe
	kindUnsubscribe
	kindDeliver
	kindReceive
)

func (*Open) kind() kind        { return kindOpen }
func (*Close) kind() kind       { return kindClose }
func (*PublishWill) kind() kind { return kindPublishWill }
func (*End) kind() kind         { return kindEnd }
func (*Subscribe) kind() kind   { return kindSubscribe }
func (*Unsubscribe) kind() kind { return kindUnsubscribe }
func (*Deliver) kind() kind     { return kindDeliver }
func (*Receive) kind() kind     { return kindReceive }

// Encode returns the stored form of a command.
func Encode(c Command) []byte {
	w := make(codec.Writer, 0, 128)
	w.Uint(uint64(c.kind()))
	c.Target().writeFence(&w)
	c.write(&w)
	return w
}

// Decode reads what Encode wrote, and keeps no part of data.
func Decode(data []byte) (Command, error) {
	r := codec.NewReader(data)
	var c Command
	switch k, f := kind(r.Uint()), readFence(r); k {
	case kindOpen:
		c = &Open{f.Key, r.Bool(), readNumber[uint32](r), readWill(r), r.Text()}
	case kindClose:
		c = &Close{f, readNumber[uint32](r), r.Bool()}
	case kindPublishWill:
		c = &PublishWill{f}
	case kindEnd:
		c = &End{f}
	case kindSubscribe:
		c = &Subscribe{f, codec.ReadList(r, readSubscription)}
	case kindUnsubscribe:
		c = &Unsubscribe{f, codec.ReadList(r, (*codec.Reader).Text)}
	case kindDeliver:
		c = &Deliver{f, readIDs(r), readIDs(r), codec.ReadList(r, readDelivery), r.Uint()}
	case kindReceive:
		c = &Receive{f, readIDs(r), readIDs(r)}
	default:
		r.Fail(codec.ErrMalformed)
	}
	return c, r.Close()
}

func (c *Open) write(w *codec.Writer) {
	w.Bool(c.Clean)
	writeNumber(c.Expiry, w)
	c.Will.write(w)
	w.Text(c.Scope)
}

func (c *Close) write(w *codec.Writer) {
	writeNumber(c.Expiry, w)
	w.Bool(c.KeepWill)
}

func (*PublishWill) write(*codec.Writer) {}
func (*End) write(*codec.Writer)         {}

func (c *Subscribe) write(w *codec.Writer) { codec.WriteList(w, c.Subscriptions, Subscription.write) }

func (c *Unsubscribe) write(w *codec.Writer) {
	codec.WriteList(w, c.Filters, func(filter string, w *codec.Writer) { w.Text(filter) })
}

func (c *Deliver) write(w *codec.Writer) {
	codec.WriteList(w, c.Released, writeNumber)
	codec.WriteList(w, c.Acknowledged, writeNumber)
	codec.WriteList(w, c.HandedOut, Delivery.write)
	w.Uint(c.Cursor)
}

func (c *Receive) write(w *codec.Writer) {
	codec.WriteList(w, c.Released, writeNumber)
	codec.WriteList(w, c.Received, writeNumber)
}

type number interface{ uint8 | uint16 | uint32 }

func writeNumber[N number](n N, w *codec.Writer) { w.Uint(uint64(n)) }

func readNumber[N number](r *codec.Reader) N {
	n := r.Uint()
	if uint64(N(n)) != n {
		r.Fail(codec.ErrMalformed)
	}
	return N(n)
}

func readIDs(r *codec.Reader) []uint16 { return codec.ReadList(r, readNumber[uint16]) }

func (f Fence) writeFence(w *codec.Writer) {
	w.Text(f.Owner)
	w.Text(f.Client)
	w.Int(f.Epoch)
}

func readFence(r *codec.Reader) Fence { return Fence{Key{r.Text(), r.Text()}, r.Int()} }

func (will *Will) write(w *codec.Writer) {
	if w.Bool(will != nil); will != nil {
		w.Bytes(will.Data)
		w.Bytes(will.Origin)
		writeNumber(will.Delay, w)
	}
}

func readWill(r *codec.Reader) *Will {
	if !r.Bool() {
		return nil
	}
	return &Will{bytes.Clone(r.Bytes()), bytes.Clone(r.Bytes()), readNumber[uint32](r)}
}

func (s Subscription) write(w *codec.Writer) {
	w.Text(s.Filter)
	w.Text(s.Where)
	w.Text(s.Match)
	w.Text(s.Group)
	writeNumber(s.QoS, w)
	w.Bool(s.NoLocal)
	w.Bool(s.RetainAsPublished)
	writeNumber(s.ID, w)
	w.Uint(s.After)
	w.Uint(s.Through)
}

func readSubscription(r *codec.Reader) Subscription {
	return Subscription{
		Filter: r.Text(), Where: r.Text(), Match: r.Text(), Group: r.Text(), QoS: readNumber[byte](r),
		NoLocal: r.Bool(), RetainAsPublished: r.Bool(), ID: readNumber[uint32](r), After: r.Uint(), Through: r.Uint(),
	}
}

func (d Delivery) write(w *codec.Writer) {
	writeNumber(d.ID, w)
	writeNumber(d.QoS, w)
	w.Bool(d.Retain)
	w.Bool(d.Released)
	w.Uint(d.Position)
	w.Text(d.Topic)
	codec.WriteList(w, d.SubscriptionIDs, writeNumber)
}

func readDelivery(r *codec.Reader) Delivery {
	return Delivery{
		ID: readNumber[uint16](r), QoS: readNumber[byte](r), Retain: r.Bool(), Released: r.Bool(),
		Position: r.Uint(), Topic: r.Text(), SubscriptionIDs: codec.ReadList(r, readNumber[uint32]),
	}
}

// A Snapshot is a ledger as it was at one entry. It can be written while the ledger goes on.
type Snapshot struct {
	sessions []*Session
	retained []*Retained
}

// Snapshot copies only pointers.
func (l *Ledger) Snapshot() Snapshot {
	retained := make([]*Retained, 0, l.retained.Len())
	for _, r := range l.retained.All() {
		retained = append(retained, r)
	}
	return Snapshot{l.Sessions(), retained}
}

// Write appends each session and retained message as an item for Restore, and calls end after each.
func (sn Snapshot) Write(w *codec.Writer, end func()) {
	slices.SortFunc(sn.sessions, func(a, b *Session) int {
		return cmp.Or(strings.Compare(a.Owner, b.Owner), strings.Compare(a.Client, b.Client))
	})
	for _, s := range sn.sessions {
		w.Uint(sessionItem)
		s.writeFence(w)
		writeNumber(s.Expiry, w)
		w.Int(s.Closed)
		w.Text(s.Scope)
		s.Will.write(w)
		codec.WriteList(w, s.Subscriptions, Subscription.write)
		w.Uint(s.Cursor)
		codec.WriteList(w, s.InFlight, Delivery.write)
		codec.WriteList(w, s.Received, writeNumber)
		end()
	}
	for _, r := range sn.retained {
		w.Uint(retainedItem)
		w.Text(r.Topic)
		w.Text(r.Owner)
		w.Uint(r.Event.Position)
		w.Int(r.Event.Time)
		w.Bytes(r.Event.Data)
		w.Bytes(r.Event.Origin)
		end()
	}
}

// The items of a snapshot. The numbers are stored.
const (
	sessionItem = iota + 1
	retainedItem
)

// Restore adds one item of a snapshot, and keeps no part of the reader's data.
func (l *Ledger) Restore(r *codec.Reader) {
	switch r.Uint() {
	case sessionItem:
		s := &Session{
			Fence: readFence(r), Expiry: readNumber[uint32](r), Closed: r.Int(), Scope: r.Text(), Will: readWill(r),
			Subscriptions: codec.ReadList(r, readSubscription), Cursor: r.Uint(), InFlight: codec.ReadList(r, readDelivery), Received: readIDs(r),
		}
		if l.Session(s.Key) == nil {
			l.add(s)
			return
		}
	case retainedItem:
		kept := Retained{Topic: r.Text(), Owner: r.Text()}
		kept.Event = publication.Event{Position: r.Uint(), Time: r.Int(), Data: r.Bytes(), Origin: r.Bytes()}
		if topic.ValidName(kept.Topic) && l.Retained(kept.Topic) == nil {
			l.Retain(kept)
			return
		}
	}
	r.Fail(codec.ErrMalformed)
}
