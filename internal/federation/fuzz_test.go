package federation

import (
	"bytes"
	"reflect"
	"slices"
	"testing"

	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/origin"
)

// busyPair is a link that has carried a publication each way.
func busyPair(t testing.TB) *pair {
	p := connect(t, newSpace("leaf", 2), newSpace("hub", 1), Settings{Send: "[n, >, 0]"}, Guest{Owner: "token", Filter: publicOnly})
	p.dialler.publish(`{"class":"public","n":1}`, origin.Facts{Depth: 1}.Append(nil))
	p.acceptor.publish(`{"class":"public"}`, nil)
	p.settle()
	return p
}

func snapshotOf(l *Ledger) []byte {
	var w codec.Writer
	l.Write(&w)
	return w
}

// checkSnapshot fails unless a Ledger can be read back from its snapshot.
func checkSnapshot(t *testing.T, l *Ledger) {
	r := codec.NewReader(snapshotOf(l))
	again := ReadLedger(r)
	if err := r.Close(); err != nil || !bytes.Equal(snapshotOf(&again), snapshotOf(l)) {
		t.Fatalf("the snapshot of %+v reads as %+v: %v", l, again, err)
	}
}

// FuzzMessages gives two messages to each end of a live link.
func FuzzMessages(f *testing.F) {
	joins := AppendMessage(nil, putSite(Member{Site: Site{"far", 9}}))
	for _, data := range busyPair(f).messages {
		f.Add(data, joins)
	}
	f.Add(joins, AppendMessage(nil, claim("far", `{"class":"public"}`)))
	f.Add(AppendMessage(nil, &Batch{Round: 1, Everything: true, Losses: []Loss{{"far", Trimmed}}}), AppendMessage(nil, &Bye{Refused, "why"}))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		m, err := ReadMessage(first)
		if err != nil {
			return
		}
		if again, err := ReadMessage(AppendMessage(nil, m)); err != nil || !reflect.DeepEqual(again, m) {
			t.Fatalf("%+v reads back as %+v: %v", m, again, err)
		}
		for _, toDialler := range []bool{false, true} {
			p := busyPair(t)
			e := &p.acceptor
			if toDialler {
				e = &p.dialler
			}
			e.inbox = [][]byte{first, second}
			p.settle()
			checkSnapshot(t, &e.ledger)
			for _, event := range e.events[2:] {
				if source, link := origin.SourceOf(event.Origin, origin.Source{}); link == 0 || source.Site == e.ledger.Site().Name {
					t.Fatalf("%s passes for the receiver's own", event.Data)
				}
				if !toDialler && !allows(e.session.filters.bound, event.Data) {
					t.Fatalf("%s is outside the token's filter", event.Data)
				}
			}
		}
	})
}

// FuzzGreeting begins a connection to a space that has a link.
func FuzzGreeting(f *testing.F) {
	f.Add(busyPair(f).messages[0])
	f.Add(connect(f, newSpace("other", 3), newSpace("hub", 1), Settings{}, Guest{}).messages[0])
	f.Fuzz(func(t *testing.T, data []byte) {
		m, _ := ReadMessage(data)
		hello, ok := m.(*Hello)
		if !ok {
			return
		}
		p := busyPair(t)
		before := p.acceptor.link()
		stranger := end{space: p.acceptor.space, session: Accept(hello, Guest{Owner: "another"})}
		for p.step(&stranger, new(end)) {
			checkSnapshot(t, &stranger.ledger)
		}
		if after := p.acceptor.link(); hello.Link != before.ID && (after == nil || after.State != Admitted || after.Session != before.Session) {
			t.Fatalf("%+v displaced another token's link", hello)
		}
	})
}

// FuzzLedger reads a snapshot and applies an entry to it.
func FuzzLedger(f *testing.F) {
	p := busyPair(f)
	others := []Entry{&Name{Site{"hub", 1}}, &Put{Name: "up", ID: 7}, &Delete{"leaf"}, &Mark{2, true}, &Refuse{Fence{2, 1}, "why", true}}
	for _, e := range others {
		p.entries = append(p.entries, AppendEntry(nil, e))
	}
	for _, data := range p.entries {
		f.Add(snapshotOf(&p.dialler.ledger), data)
		f.Add(snapshotOf(&p.acceptor.ledger), data)
	}
	f.Fuzz(func(t *testing.T, snapshot, entry []byte) {
		r := codec.NewReader(snapshot)
		l := ReadLedger(r)
		e, err := ReadEntry(entry)
		if r.Close() != nil || err != nil {
			return
		}
		checkSnapshot(t, &l)
		copied, before := l, snapshotOf(&l)
		if effects := l.Apply(e, 10, 1); effects.Err != nil && !bytes.Equal(snapshotOf(&l), before) {
			t.Fatalf("%+v failed with %v, and changed the ledger", e, effects.Err)
		}
		if l.Restore(5, 10); !slices.IsSorted(l.Unheard()) || !bytes.Equal(snapshotOf(&copied), before) {
			t.Fatalf("%+v changed a copy of the ledger, or left %q unheard", e, l.Unheard())
		}
	})
}
