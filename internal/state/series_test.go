package state

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/subscription"
)

func TestFiltersMadeInBulkStayShortAndWholeThroughASnapshot(t *testing.T) {
	const requests, each = 20, 200
	filterOf := func(number uint64) string {
		request := (number - 1) / each
		return fmt.Sprintf("[class, eq, kind-%d][attribute-%[1]d, eq, 'a value that they all have'][account, eq, %d]", request, number)
	}
	s := New(Options{QueueBytes: 1 << 20})
	s.Apply(entry.Header{}, &entry.Raise{Level: level.Latest})
	for request := range uint64(requests) {
		e := &entry.Create{Definitions: make([]subscription.Definition, each)}
		for i := range e.Definitions {
			number := request*each + uint64(i) + 1
			d := &e.Definitions[i]
			d.Name, d.Filter.Text, d.Filter.Level, d.Consumer.Inbox = fmt.Sprint(number), filterOf(number), level.Latest, "in"
		}
		if err := s.Apply(entry.Header{}, e).Err; err != nil {
			t.Fatal(err)
		}
	}
	// Those that change during a snapshot are written first, which mixes the requests up.
	s.BeginSnapshot()
	for i := range uint64(requests * each) {
		s.snapshotBeforeWrite(s.byNumber.get(i%requests*each + i/requests + 1))
	}
	var stored bytes.Buffer
	piece, _ := s.ContinueSnapshot(1 << 30)
	if _, err := piece.WriteTo(&stored); err != nil {
		t.Fatal(err)
	}
	restored, err := Restore(s.options, &stored)
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range []*State{s, restored} {
		kept, whole := 0, 0
		for _, sub := range s.slots {
			if got := sub.spec().Filter.Text; got != filterOf(sub.number) || sub.activity != &idle {
				t.Fatalf("%s has %s, and is idle: %t", sub.name(), got, sub.activity == &idle)
			}
			kept, whole = kept+len(sub.text), whole+len(sub.filterText())
		}
		if kept > whole/2 || len(s.slots) != requests*each {
			t.Errorf("%d subscriptions keep %d bytes of %d", len(s.slots), kept, whole)
		}
	}
}
