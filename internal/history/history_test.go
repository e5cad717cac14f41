package history

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/testkit"
)

// A log keeps records as the journal would, and what applying them gave.
type log struct {
	records [][]byte
	effects []*Record
	events  []publication.Event
	header  entry.Header
	now     int64
	reads   atomic.Int64
}

func (l *log) Read(_ context.Context, first, last uint64, yield func(uint64, []byte) error) error {
	l.reads.Add(1)
	for number := first; number <= last; number++ {
		if err := yield(number, l.records[number-1]); err != nil {
			return err
		}
	}
	return nil
}

func (l *log) begin(record []byte) *Record {
	effect := &Record{Number: uint64(len(l.records)) + 1, Before: l.now, Bytes: len(record)}
	l.records, l.effects = append(l.records, record), append(l.effects, effect)
	return effect
}

// write adds a record. A Publish with a key stands for one that was a repeat.
func (l *log) write(entries ...entry.Entry) {
	record := l.header.Start(nil)
	for _, e := range entries {
		record = append(record, entry.Encode(e)...)
	}
	effect := l.begin(record)
	for i, e := range entries {
		l.now = l.header.After(l.now)
		switch e := e.(type) {
		case *entry.Trim:
			effect.Trims = true
		case *entry.Publish:
			if e.Key != (entry.Key{}) {
				effect.Ignored = append(effect.Ignored, Ignored{effect.Number, i + 1})
				break
			}
			batch := Batch{uint64(len(l.events)) + 1, l.now, *e}
			l.events, effect.Batches = slices.AppendSeq(l.events, batch.events()), append(effect.Batches, batch)
		}
	}
}

func (l *log) repeat(record []byte) {
	effect := l.begin(record)
	effect.Ignored = []Ignored{{Record: effect.Number}}
}

func publish(publications ...string) *entry.Publish {
	e := &entry.Publish{}
	for _, data := range publications {
		e.Add([]byte(data), nil)
	}
	return e
}

func randomLog(r *rand.Rand, records int) *log {
	l := &log{header: entry.Header{Time: int64(time.Hour)}}
	pause := []time.Duration{time.Millisecond, 10 * time.Second}[r.IntN(2)]
	for len(l.records) < records {
		if len(l.records) > 0 && r.IntN(10) == 0 {
			l.repeat(l.records[r.IntN(len(l.records))])
			continue
		}
		l.header.Time += int64(pause) * (r.Int64N(4) - 1)
		var entries []entry.Entry
		for range 1 + r.IntN(3) {
			e := publish()
			for range 1 + r.IntN(4) {
				e.Add(fmt.Appendf(nil, `{"n":%d,"pad":%q}`, r.Int(), strings.Repeat("x", r.IntN(1+r.IntN(3000)))), []byte("origin"))
			}
			switch choice := r.IntN(300); {
			case choice == 0:
				entries = append(entries, &entry.Trim{})
			case choice < 100:
				entries = append(entries, &entry.Tick{})
			case choice < 130:
				e.Key = entry.Key{1}
				fallthrough
			default:
				entries = append(entries, e)
			}
		}
		l.write(entries...)
	}
	return l
}

func (l *log) history(t *testing.T, cacheBytes int) *History {
	h := New(l, t.TempDir(), NewCache(cacheBytes))
	for _, effect := range l.effects {
		h.Append(effect)
	}
	return h
}

func readAll(t *testing.T, h *History, first, last uint64) (all []publication.Event) {
	t.Helper()
	for position := first; position <= last; position = first + uint64(len(all)) {
		events, err := h.From(t.Context(), position)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, events...)
	}
	return all
}

func TestAReadNumbersPublicationsAsApplyingDid(t *testing.T) {
	r := testkit.Rand(t)
	for range 10 {
		l := randomLog(r, 600)
		h := l.history(t, 0)
		first, last := 1+r.Uint64N(20), uint64(len(l.events))
		if !reflect.DeepEqual(readAll(t, h, first, last), l.events[first-1:]) || l.reads.Load() == 0 {
			t.Fatalf("the publications differ, after %d reads", l.reads.Load())
		}
		for range 30 {
			logTime := l.events[r.IntN(len(l.events))].Time + r.Int64N(3) - 1
			var want publication.Event
			for _, e := range l.events {
				if e.Time <= logTime {
					want = publication.Event{Position: e.Position, Time: e.Time}
				}
			}
			if got, err := h.LastThrough(t.Context(), logTime); err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("the last through %d is %+v, %v; want %+v", logTime, got, err, want)
			}
		}
	}
}

func TestABlockOfVeryManyPublicationsIsReadInParts(t *testing.T) {
	r, l := testkit.Rand(t), &log{header: entry.Header{Time: int64(time.Hour)}}
	numbered := func(count int) entry.Entry {
		e := publish()
		for range count {
			e.Add(fmt.Appendf(nil, `{"n":%d}`, r.IntN(10)), []byte("origin")[:r.IntN(2)])
		}
		return e
	}
	l.write(numbered(5))
	l.write(numbered(7), numbered(maxDecodedEvents+r.IntN(pageEvents)), numbered(1), numbered(pageEvents), publish(`{"n":10}`, `{"n":11}`))
	l.write(numbered(2*maxDecodedEvents), numbered(3))
	l.write(numbered(2), &entry.Trim{})
	last := uint64(len(l.events))
	for _, cacheBytes := range []int{0, 8 << 20} {
		h := l.history(t, cacheBytes)
		if !reflect.DeepEqual(readAll(t, h, 1, last), l.events) {
			t.Fatal("the publications differ")
		}
		for range 20 {
			first := 1 + r.Uint64N(last)
			through := min(last, first+r.Uint64N(3*pageEvents))
			if got, err := h.Between(t.Context(), first, through); err != nil || !reflect.DeepEqual(got, l.events[first-1:through]) {
				t.Fatalf("publications %d to %d differ, or give %v", first, through, err)
			}
		}
		for _, effect := range l.effects {
			for _, b := range effect.Batches {
				if got, err := h.LastThrough(t.Context(), b.Time); err != nil || got.Position != b.last() || got.Time != b.Time {
					t.Fatalf("the last through %d is %+v, %v; want %d", b.Time, got, err, b.last())
				}
			}
		}
		if err := h.summarizeBlock(t.Context(), h.blocks[0]); err != nil || h.Excludes(h.blocks[0], []*language.Filter{filterOf(t, "[n,eq,11]")}) {
			t.Errorf("the summary leaves out the last page, or gives %v", err)
		}
		if cacheBytes > 0 && len(h.cache.byFirst) != len(h.blocks) {
			t.Errorf("only %d of %d blocks fit in the cache", len(h.cache.byFirst), len(h.blocks))
		}
	}
}

func TestALargePublicationKeepsLittleElseOfItsRequest(t *testing.T) {
	l, large := &log{}, `{"a":"`+strings.Repeat("x", pageBytes)+`"}`
	l.write(publish(slices.Repeat([]string{large}, 20)...))
	for _, h := range []*History{l.history(t, 1<<30), New(l, t.TempDir(), NewCache(0))} {
		h.blocks = l.history(t, 0).blocks
		events, keptBytes, err := h.PartFrom(t.Context(), 7)
		if err != nil || !reflect.DeepEqual(events, l.events[6:7]) || keptBytes > 2*pageBytes {
			t.Fatalf("%d publications keep %d bytes, or give %v", len(events), keptBytes, err)
		}
		again, _ := h.From(t.Context(), 7)
		if &again[0].Data[0] != &events[0].Data[0] || &events[0].Data[0] == &l.events[6].Data[0] {
			t.Error("readers must share a copy")
		}
	}
}

func TestAnOpenBlockOfTinyPublicationsIsSmall(t *testing.T) {
	l := &log{}
	for _, count := range []int{10, blockBytes / 3, 10} {
		l.write(publish(slices.Repeat([]string{`{}`}, count)...))
	}
	h := l.history(t, 0)
	if size := h.recent.memoryBytes(); !h.open || size > 4*blockBytes || !reflect.DeepEqual(readAll(t, h, 1, uint64(len(l.events))), l.events) {
		t.Errorf("it takes %d bytes, or its publications differ; open: %t", size, h.open)
	}
}

func TestARestoredTableGoesOnWithTheSameBlocks(t *testing.T) {
	r := testkit.Rand(t)
	for range 20 {
		l := randomLog(r, 300)
		cut := r.IntN(len(l.effects))
		early, restored := New(l, t.TempDir(), NewCache(0)), New(l, t.TempDir(), NewCache(0))
		for _, effect := range l.effects[:cut] {
			early.Append(effect)
		}
		var w codec.Writer
		early.Write(&w)
		reader := codec.NewReader(w)
		if err := errors.Join(restored.Restore(t.Context(), ReadTable(reader)), reader.Close()); err != nil {
			t.Fatal(err)
		}
		for _, effect := range l.effects[cut:] {
			restored.Append(effect)
		}
		if !reflect.DeepEqual(restored.blocks, l.history(t, 0).blocks) {
			t.Fatalf("a restore after record %d changes the blocks", cut)
		}
		if !reflect.DeepEqual(readAll(t, restored, 1, uint64(len(l.events))), l.events) {
			t.Fatalf("a restore after record %d changes the publications", cut)
		}
	}
}

func TestATableThatIsOpenAndEmptyIsMalformed(t *testing.T) {
	r := codec.NewReader([]byte{1, 0})
	if ReadTable(r); r.Err() == nil {
		t.Error("it is read")
	}
}

func TestABlockClosesAtEachBound(t *testing.T) {
	for name, between := range map[string]func(*log){
		"bytes": func(l *log) { l.write(publish(`{"a":"` + strings.Repeat("x", blockBytes) + `"}`)) },
		"span":  func(l *log) { l.header.Time += 2 * int64(blockSpan) },
		"trim":  func(l *log) { l.write(&entry.Trim{}) },
		"records": func(l *log) {
			for range blockRecords {
				l.write(&entry.Tick{})
			}
		},
	} {
		l := &log{}
		l.write(publish(`{}`))
		l.write(publish(`{}`))
		between(l)
		l.write(publish(`{}`))
		h, last := l.history(t, 0), uint64(len(l.events))
		if block, closed, _ := h.BlockAt(1); !closed || block.Last != last-1 {
			t.Errorf("%s: the first block is %+v, closed: %t", name, block, closed)
		}
		if block, closed, found := h.BlockAt(last); closed || !found || block.First != last {
			t.Errorf("%s: the last block is %+v, closed: %t", name, block, closed)
		}
	}
}

func TestTheCacheKeepsWhatWasUsedLastWithinItsBound(t *testing.T) {
	const cacheBytes = 4 * blockBytes
	l := &log{}
	for range 20 {
		l.write(publish(`{"a":"` + strings.Repeat("x", blockBytes) + `"}`))
	}
	h := l.history(t, cacheBytes)
	if h.InMemory(1, 2) != nil || !reflect.DeepEqual(h.InMemory(19, 20), l.events[18:]) {
		t.Error("the blocks in memory are not the latest")
	}
	for position := uint64(2); position <= 20; position++ {
		readAll(t, h, 1, 1)
		readAll(t, h, position, position)
		held := 0
		for _, element := range h.cache.byFirst {
			held += element.Value.(cached).decodedBytes
		}
		if held > cacheBytes {
			t.Fatalf("the cache holds %d bytes", held)
		}
	}
	if reads := l.reads.Load(); reads != 20 {
		t.Errorf("20 blocks take %d reads", reads)
	}
}

func TestDroppingKeepsABlockThatIsPartlyRetained(t *testing.T) {
	l := &log{}
	for range 3 {
		l.write(publish(`{}`, `{}`), &entry.Trim{})
	}
	l.write(publish(`{}`))
	h := l.history(t, 0)
	for _, c := range []struct{ through, firstPosition, firstRecord uint64 }{{3, 3, 2}, {4, 5, 3}, {7, 7, 4}} {
		h.DropThrough(c.through)
		if _, err := h.From(t.Context(), c.firstPosition-1); !errors.Is(err, ErrTrimmed) {
			t.Errorf("%+v: a dropped position gives %v", c, err)
		}
		if record, _ := h.FirstRecord(); record != c.firstRecord || !reflect.DeepEqual(readAll(t, h, c.firstPosition, 7), l.events[c.firstPosition-1:]) {
			t.Errorf("%+v: the first record is %d, or the publications differ", c, record)
		}
	}
}

func TestARecordThatChangedIsAnError(t *testing.T) {
	l := &log{}
	l.write(publish(`{}`, `{}`), &entry.Trim{})
	l.write(publish(`{}`), &entry.Trim{})
	h := l.history(t, 0)
	for _, damaged := range [][]byte{l.records[1], l.records[0][:7]} {
		l.records[0] = damaged
		if _, err := h.From(t.Context(), 1); err == nil || !strings.Contains(err.Error(), "publications 1 to 2") {
			t.Errorf("got %v", err)
		}
	}
}

func TestSummariesAreBuiltAgainAndGoWithTheirBlocks(t *testing.T) {
	l := &log{}
	for _, city := range []string{"Oslo", "Lima"} {
		l.write(publish(slices.Repeat([]string{`{"city":"` + city + `"}`}, minSummarizedBytes)...), &entry.Trim{})
	}
	h, lima := l.history(t, 0), []*language.Filter{filterOf(t, "[city,eq,Lima]")}
	first, second := h.blocks[0], h.blocks[1]
	summarize := func() {
		ctx, stop := context.WithCancel(t.Context())
		stopped := make(chan struct{})
		go func() {
			defer close(stopped)
			h.Summarize(ctx, func(err error) { t.Error(err) })
		}()
		testkit.Eventually(t, "both summaries", func() bool { return h.Excludes(first, lima) && h.Excludes(second, nil) })
		stop()
		<-stopped
	}
	if summarize(); h.Excludes(second, lima) {
		t.Error("the block with the match is excluded")
	}

	path := h.summaries.path(first)
	whole, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	flipped := slices.Clone(whole)
	flipped[len(flipped)-1] ^= 1
	for _, damaged := range [][]byte{flipped, whole[:len(whole)-1], slices.Repeat([]byte{0xff}, len(whole)), nil} {
		if err := os.WriteFile(path, damaged, 0o600); err != nil {
			t.Fatal(err)
		}
		if h.summaries = newSummaries(h.summaries.dir); h.Excludes(second, nil) {
			t.Error("a damaged summary is believed")
		}
		summarize()
	}
	other := first
	if other.LastTime++; h.Excludes(other, lima) {
		t.Error("another journal's summary is believed")
	}

	if h.DropThrough(first.Last); !h.Excludes(second, nil) {
		t.Error("a retained block's summary has gone")
	}
	h.DropThrough(positionsPerSegment)
	if _, err := os.Stat(path); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the dropped blocks' summaries give %v", err)
	}
}
