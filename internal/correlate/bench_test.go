package correlate

import (
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/testkit"
)

// A steadyWindow takes a publication each millisecond, and loses one as often.
type steadyWindow struct {
	engine   *Engine
	input    Input
	data     []byte
	position uint64
	value    func(dst []byte, position uint64) []byte
	spent    time.Duration
}

func newSteadyWindow(b *testing.B, measure string, size int, value func([]byte, uint64) []byte) *steadyWindow {
	p := parse(b, fmt.Sprintf("[k,eq,$K][v,eq,$V] having %s < -1 per $K within %dms", measure, size-1))
	w := &steadyWindow{engine: New(p, nil), value: value}
	w.publish(2 * size)
	w.spent = 0
	return w
}

func (w *steadyWindow) publish(count int) {
	terms, start := []int{0}, time.Now()
	for range count {
		w.position++
		w.data = append(w.value(append(w.data[:0], `{"k":1,"v":`...), w.position), '}')
		w.input.Reset(publication.Event{Position: w.position, Time: epoch + int64(w.position)*int64(time.Millisecond), Data: w.data})
		w.engine.Offer(&w.input, terms, nil)
	}
	w.spent += time.Since(start)
}

// BenchmarkWindowSize reports the cost of a publication into a window of 100, one
// into a window of 1,000,000, and their ratio. Each window is alone in the heap
// and turns over whole, so each pays for its own garbage collections.
func BenchmarkWindowSize(b *testing.B) {
	const base = 1_000_000_000 // so that all values are as long
	rising := func(dst []byte, n uint64) []byte { return strconv.AppendUint(dst, base+n, 10) }
	falling := func(dst []byte, n uint64) []byte { return strconv.AppendUint(dst, 2*base-n, 10) }
	fractions := func(dst []byte, n uint64) []byte { return append(rising(dst, n), ".1"...) }
	names := func(dst []byte, n uint64) []byte { return append(rising(append(dst, `"user `...), n), '"') }
	for _, c := range []struct {
		name, measure string
		value         func([]byte, uint64) []byte
	}{
		{"count", "count()", rising},
		{"distinct", "distinct($V)", rising},
		{"distinct-text", "distinct($V)", names},
		{"sum", "sum($V)", rising},
		{"sum-fractions", "sum($V)", fractions},
		{"avg", "avg($V)", fractions},
		{"min", "min($V)", rising}, // the worst order: none can be forgotten early
		{"max", "max($V)", falling},
		{"oldest", "oldest($V)", rising},
	} {
		b.Run(c.name, func(b *testing.B) {
			const timed = 3 * MaxHolding
			var nanos [2]float64
			for b.Loop() {
				for i, size := range [...]int{100, MaxHolding} {
					runtime.GC()
					w := newSteadyWindow(b, c.measure, size, c.value)
					if w.publish(timed); w.engine.Stats().Holding != size || w.engine.losses != nil {
						b.Fatalf("a window of %d holds %d, with losses %v", size, w.engine.Stats().Holding, w.engine.losses)
					}
					nanos[i] += float64(w.spent) / timed
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(nanos[0]/float64(b.N), "ns/small")
			b.ReportMetric(nanos[1]/float64(b.N), "ns/large")
			b.ReportMetric(nanos[1]/nanos[0], "ratio")
		})
	}
}

// keyedRules each keep something for every key.
var keyedRules = []struct{ name, text string }{
	{"count", "A(k=K) having count() > 5 per $K within 1h"},
	{"distinct", "A(k=K,u=U) having distinct($U) > 5 per $K within 1h"},
	{"sum", "A(k=K,n=N) having sum($N) < 0 per $K within 1h"},
	{"avg-fractions", "A(k=K,f=F) having avg($F) < 0 per $K within 1h"},
	{"min-max-oldest", "A(k=K,n=N) having max($N) - min($N) > oldest($N) per $K within 1h"},
	{"many-variables", "{[t,neq,x][k,eq,$K]" + repeated(100, "[n,eq,$N#]") + "} having max($N0) < 0 per $K within 1h"},
	{"join", "A(k=K) && B(k=K) within 1h"},
	{"join-many-variables", "{[t,neq,x][k,eq,$K]" + repeated(100, "[n,eq,$N#]") + "} -> B(k=K) within 1h"},
	{"many-filters", repeated(20, "{[t,neq,x][k,eq,$K][n,>,-#]} -> ") + "B(k=K) within 1h"},
	{"absence-before", "!A(k=K) -> B(k=K) within 1h"},
	{"clocks", "A(k=K) -> B(k=K) within 1h by ts per $K late 0s"},
	{"clocks-count", "A(k=K) having count() > 5 per $K within 1h by ts per $K late 0s"},
}

// repeated writes a text so many times, with a count for its #.
func repeated(times int, text string) (all string) {
	for i := range times {
		all += strings.ReplaceAll(text, "#", strconv.Itoa(i))
	}
	return all
}

// bytesPerKey gives each key one publication.
func bytesPerKey(t testing.TB, rule string, keys int) (heap, counted float64) {
	d, before := subscribe(t, rule), testkit.LiveBytes()
	for i := range keys {
		d.publish("A", `"k":"10.%d.%d.%d","u":"alice","n":7,"f":0.1,"ts":1000`, i>>16, i>>8&255, i&255)
	}
	used := testkit.LiveBytes() - before
	d.expect("")
	d.expectHolding(keys)
	return float64(used) / float64(keys), float64(d.engine.HoldingBytes()) / float64(keys)
}

func BenchmarkMillionKeys(b *testing.B) {
	for _, rule := range keyedRules {
		if strings.Contains(rule.name, "many") { // which would take gigabytes
			continue
		}
		b.Run(rule.name, func(b *testing.B) {
			var heap, counted float64
			for b.Loop() {
				heap, counted = bytesPerKey(b, rule.text, MaxHolding)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(heap, "heap-B/key")
			b.ReportMetric(counted, "counted-B/key")
			b.ReportMetric(heap/counted, "ratio")
		})
	}
}

func TestKeysAreCountedForWhatTheyTake(t *testing.T) {
	for _, rule := range keyedRules {
		if heap, counted := bytesPerKey(t, rule.text, 10_000); heap > 1.1*counted {
			t.Errorf("%s: a key takes %.0f bytes, and counts for %.0f", rule.name, heap, counted)
		}
	}
}
