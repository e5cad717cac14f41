package session_test

import (
	"bytes"
	"math"
	"reflect"
	"testing"

	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/session"
)

var fence = session.Fence{Key: ann, Epoch: 1}

// commands has one of each kind, with every field set. The first four can be applied in turn.
var commands = []session.Command{
	&session.Open{Key: ann, Clean: true, Expiry: 5, Will: &session.Will{Data: []byte("{}"), Origin: []byte("o"), Delay: 6}, Scope: "[a, eq, 1]"},
	&session.Subscribe{Fence: fence, Subscriptions: []session.Subscription{
		{Filter: "f", Where: "w", Match: "m", Group: "g", QoS: 2, NoLocal: true, RetainAsPublished: true, ID: 3, After: 4, Through: 5},
	}},
	&session.Deliver{Fence: fence, Released: []uint16{1}, Acknowledged: []uint16{2}, Cursor: 3, HandedOut: []session.Delivery{
		{ID: 65535, QoS: 2, Retain: true, Released: true, Position: 4, Topic: "t", SubscriptionIDs: []uint32{5}},
	}},
	&session.Receive{Fence: fence, Released: []uint16{1}, Received: []uint16{2}},
	&session.Unsubscribe{Fence: fence, Filters: []string{"f"}},
	&session.Close{Fence: fence, Expiry: 2, KeepWill: true},
	&session.PublishWill{Fence: fence},
	&session.End{Fence: fence},
}

func filled(t testing.TB) *session.Ledger {
	l := new(session.Ledger)
	for _, c := range commands[:4] {
		if _, err := l.Apply(c, session.Moment{Position: 9, Time: fence.Epoch, MaxSubscriptions: math.MaxInt}); err != nil {
			t.Fatal(err)
		}
	}
	l.Retain(session.Retained{Topic: "t", Owner: "ann", Event: publication.Event{Position: 1, Time: 2, Data: []byte("{}"), Origin: []byte("o")}})
	return l
}

func stored(l *session.Ledger) []byte {
	var w codec.Writer
	l.Snapshot().Write(&w, func() {})
	return w
}

func restored(data []byte) (*session.Ledger, error) {
	l, r := new(session.Ledger), codec.NewReader(data)
	for r.More() {
		l.Restore(r)
	}
	return l, r.Err()
}

// wantRestorable also shows that the running counts are those of a fresh count.
func wantRestorable(t *testing.T, l *session.Ledger) {
	again, err := restored(stored(l))
	if err != nil || !bytes.Equal(stored(again), stored(l)) || again.Stats() != l.Stats() || again.SubscriptionsOf("ann") != l.SubscriptionsOf("ann") {
		t.Fatalf("%+v is restored as %+v: %v", l.Stats(), again.Stats(), err)
	}
}

func TestEveryFieldIsStored(t *testing.T) {
	for _, c := range commands {
		got, err := session.Decode(session.Encode(c))
		want(t, "the error", err, nil)
		want(t, "the command", got, c)
	}
	l := filled(t)
	again, err := restored(stored(l))
	want(t, "the error", err, nil)
	want(t, "the session", again.Session(ann), filled(t).Session(ann))
	want(t, "the retained message", again.Retained("t"), l.Retained("t"))
}

func FuzzDecode(f *testing.F) {
	for _, c := range commands {
		f.Add(session.Encode(c))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		c, err := session.Decode(data)
		if err != nil {
			return
		}
		if again, err := session.Decode(session.Encode(c)); err != nil || !reflect.DeepEqual(again, c) {
			t.Fatalf("%+v reads back as %+v: %v", c, again, err)
		}
		l := filled(t)
		before := stored(l)
		if _, err := l.Apply(c, session.Moment{Position: 12, Time: 2, MaxSubscriptions: 3}); err != nil && !bytes.Equal(stored(l), before) {
			t.Fatalf("%+v was refused, and changed the ledger", c)
		}
		wantRestorable(t, l)
	})
}

func FuzzRestore(f *testing.F) {
	f.Add(stored(filled(f)))
	f.Fuzz(func(t *testing.T, data []byte) {
		l, err := restored(data)
		if err != nil {
			return
		}
		for _, c := range append(commands[1:len(commands):len(commands)], commands[0]) {
			_, _ = l.Apply(c, session.Moment{Position: 12, Time: 2, MaxSubscriptions: 3}) // most are stale
			wantRestorable(t, l)
		}
	})
}
