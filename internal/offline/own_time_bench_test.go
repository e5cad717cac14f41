package offline

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"
)

// accessLog returns a line for each millisecond, from 10,000 addresses, each written up to so many milliseconds late.
func accessLog(lines, mostLate int) (log [][]byte) {
	r, start := rand.New(rand.NewPCG(1, 1)), time.Unix(0, now).UTC().Add(-time.Hour)
	for i := range lines {
		at := start.Add(time.Duration(i-r.IntN(mostLate+1)) * time.Millisecond)
		log = append(log, fmt.Appendf(nil, `{"time":%q,"ip":"10.0.%d.%d","method":"GET","path":"/items/%d","status":200,"bytes":%d,"agent":"Mozilla/5.0 (X11; Linux x86_64)"}`,
			at.Format(time.RFC3339Nano), r.IntN(40), r.IntN(250), r.IntN(1e6), r.IntN(20_000)))
	}
	return log
}

// BenchmarkOwnTime reports the cost of a line of a log to an aggregate on log time, to the
// same one on the lines' own times, and their ratio. Log time keeps step with the log.
func BenchmarkOwnTime(b *testing.B) {
	const rule, request = "[ip,eq,$IP][bytes,eq,$B] having sum($B) > 80000 per $IP within 20s", 500
	for _, mostLate := range []int{0, 1000} {
		b.Run(fmt.Sprintf("late=%dms", mostLate), func(b *testing.B) {
			log := accessLog(400_000, mostLate)
			var nanos [2]float64
			for b.Loop() {
				for i, text := range [...]string{rule, rule + " by time"} {
					m, matches, start := newMatcher(b, text), 0, time.Now()
					for at := 0; at < len(log); at += request {
						m.OfferAll(log[at:at+request], func(*Match) { matches++ })
						m.Wait(request * time.Millisecond)
					}
					nanos[i] += float64(time.Since(start)) / float64(len(log))
					if stats := m.Stats(); matches == 0 || stats.Late+stats.Unreadable+stats.Future > 0 {
						b.Fatalf("%s: %d matches, and %+v", text, matches, stats)
					}
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(nanos[0]/float64(b.N), "ns/log-time")
			b.ReportMetric(nanos[1]/float64(b.N), "ns/own-time")
			b.ReportMetric(nanos[1]/nanos[0], "ratio")
		})
	}
}
