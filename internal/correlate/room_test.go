package correlate

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/bodies"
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

// spoilSpares overwrites the latest few spares of each small size, as later publications might.
func spoilSpares(room *Room) {
	for size := 1; size < 200; size += 16 {
		var taken [12]bodies.Body
		for i := range taken {
			taken[i] = room.spares.Copy(&publication.Event{Data: bytes.Repeat([]byte("#"), size+15)})
		}
		for _, b := range taken {
			room.spares.Return(b)
		}
	}
}

func TestNothingReadsABodyThatHasGoneBackToTheRoom(t *testing.T) {
	r, lent := testkit.Rand(t), map[bool]int{}
	for range roundsOf(300) {
		per := pick(r, "", " per $X", " per $Z, $X")
		k, having := randomAggregate(r, per)
		p := parse(t, k.write(nil)+having+randomWindow(r, true)+pick(r, "", "", " quiet 2s")+randomBasis(r, per != ""))
		events, until := randomStream(r, 60)
		if r.IntN(2) == 0 { // text, unlike a number, is read from the body for as long as it is kept
			for i, e := range events {
				events[i].Data = bytes.ReplaceAll(e.Data, []byte(`"k":1,`), fmt.Appendf(nil, `"k":"key%d",`, r.IntN(20)))
			}
		}
		var room Room
		with, without, emptyEvery := newDriver(t, p), newDriver(t, p), pick(r, 1, 1, 4)
		with.engine.BuildIn(&room)
		for i, e := range events {
			with.offer(e)
			without.offer(e)
			if ws := with.engine.windows; ws.Len() > 0 && ws.Item(ws.Oldest()).Lent {
				lent[p.By == nil]++
			}
			if i%emptyEvery == 0 {
				checkOutputs(t, p, events, with.outputs, without.outputs)
				with.outputs, without.outputs = nil, nil
				room.Empty()
				spoilSpares(&room)
			}
		}
		with.finish(until)
		without.finish(until)
		checkOutputs(t, p, events, with.outputs, without.outputs)
	}
	if lent[true] == 0 || lent[false] == 0 {
		t.Errorf("a lent body was seen %d times on log time, and %d on publications' own", lent[true], lent[false])
	}
}
