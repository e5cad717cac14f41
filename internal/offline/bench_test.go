package offline

import (
	"fmt"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/correlate"
	"github.com/tidings/tidings/internal/index"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/testkit"
)

// A waitingRoom is one keyed join, with the index in front, whose window keeps
// a constant number of publications waiting under distinct keys.
type waitingRoom struct {
	index   *index.Index
	engine  *correlate.Engine
	input   correlate.Input
	offered int
	data    []byte
	tags    []uint64
}

func newWaitingRoom(t testing.TB, size int) *waitingRoom {
	p, err := language.Parse(fmt.Sprintf("{[class,eq,order][id,eq,$O]} && {[class,eq,payment][id,eq,$O]} within %dms", size-1))
	if err != nil {
		t.Fatal(err)
	}
	w := &waitingRoom{index: index.New(), engine: correlate.New(p, nil)}
	for term, f := range p.Filters {
		w.index.Add(f, uint64(term))
	}
	if w.offer(size); w.engine.Stats().Holding != size {
		t.Fatalf("%d are waiting, want %d", w.engine.Stats().Holding, size)
	}
	return w
}

func (w *waitingRoom) offer(count int) {
	for range count {
		w.offered++
		w.data = strconv.AppendInt(append(w.data[:0], `{"class":"order","id":`...), int64(1e9+w.offered), 10)
		w.data = append(w.data, `,"amount":129.5,"currency":"EUR","city":"Toronto","items":3}`...)
		w.tags = w.index.Match(w.data, w.tags[:0])
		w.input.Reset(publication.Event{Position: uint64(w.offered), Time: now + int64(w.offered)*int64(time.Millisecond), Data: w.data})
		w.engine.Offer(&w.input, []int{int(w.tags[0])}, nil)
	}
}

// bytesPerWaiting returns what a waiting publication costs beyond its own bytes.
func bytesPerWaiting(t testing.TB, size int) float64 {
	before := testkit.LiveBytes()
	w := newWaitingRoom(t, size)
	w.offer(size)
	return float64(testkit.LiveBytes()-before)/float64(size) - float64(len(w.data))
}

func TestAWaitingPublicationIsSmall(t *testing.T) {
	if got := bytesPerWaiting(t, 60_000); got > 300 {
		t.Errorf("each costs %.0f bytes beyond its own, want at most 300", got)
	}
}

// BenchmarkWaiting compares the cost of one more publication with 1,000,000
// waiting and with 1,000. Each makes the oldest expire, and enough of them are
// offered to include the garbage collector's share.
func BenchmarkWaiting(b *testing.B) {
	const batch = 2_000_000
	cost := func(size int) time.Duration {
		w := newWaitingRoom(b, size)
		runtime.GC()
		start := time.Now()
		w.offer(batch)
		return time.Since(start)
	}
	var few, many time.Duration
	for b.Loop() {
		few += cost(1000)
		many += cost(correlate.MaxHolding)
	}
	b.ReportMetric(float64(few)/float64(b.N*batch), "1k-ns/pub")
	b.ReportMetric(float64(many)/float64(b.N*batch), "1M-ns/pub")
	b.ReportMetric(float64(many)/float64(few), "1M/1k-cost")
	b.ReportMetric(bytesPerWaiting(b, correlate.MaxHolding), "B/waiting")
}
