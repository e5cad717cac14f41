package correlate

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/testkit"
)

func TestARoomAltersNothing(t *testing.T) {
	r := testkit.Rand(t)
	patterns := []string{
		"A(k=K) && B(k=K) within 9s", "A(k=K,v=V) -> B(k=K) within 30s",
		"A(k=K,v=V) having count() >= 3 per $K within 9s", "A(k=K,v=V) having sum($V) < 4 per $K within 9s",
	}
	built, full := 0, 0
	for range roundsOf(100) {
		var room Room
		text := pick(r, patterns...)
		with, without := subscribe(t, text), subscribe(t, text)
		with.engine.BuildIn(&room)
		keys, padding, emptyEvery := 1+r.IntN(12), strings.Repeat("k", pick(r, 0, 0, 25, 700)), pick(r, 1, 1, 60)
		var events []publication.Event
		for now := epoch; len(events) < 200; now += pick(r, 0, 0, 0, second) {
			data := fmt.Appendf(nil, `{"t":%q,"k":"%s%d","v":%d}`, pick(r, "A", "B"), padding, r.IntN(keys), r.IntN(4))
			e := publication.Event{Position: uint64(len(events) + 1), Time: now, Data: data, Origin: pick(r, nil, []byte("<x/>"))}
			events = append(events, e)
			with.offer(e)
			without.offer(e)
			if len(events)%emptyEvery > 0 {
				continue
			}
			checkOutputs(t, text, events, with.outputs, without.outputs)
			if built += room.usedEvents; !room.has(shownOfWindow, len(padding)) {
				full++
			}
			with.outputs, without.outputs = nil, nil
			room.Empty()
		}
	}
	if built == 0 || full == 0 {
		t.Errorf("%d events were built in rooms, which were full %d times", built, full)
	}
}
