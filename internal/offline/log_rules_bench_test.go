package offline

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"
)

// BenchmarkLogRules gives a log to 150 rules, each with an expression for one kind of line. It reports the cost of
// a line for each way of writing them, and its ratio to that with "matches". A tenth of the lines are of those kinds.
func BenchmarkLogRules(b *testing.B) {
	const rules, lines = 150, 20_000
	const expression = `^\w+ +\d+ \S+ \S+ service%d\[\d+\]: refused \S+ from (\S+)`
	r, log := rand.New(rand.NewPCG(1, 1)), make([][]byte, lines)
	for i := range log {
		log[i] = fmt.Appendf(nil, `{"ts":%d,"line":"Mar  2 09:00:01 host%d service%d[%d]: refused user%d from 10.0.%d.%d port %d"}`,
			now/1e6-int64(10*(lines-i)), r.IntN(9), r.IntN(10*rules), r.IntN(30_000), r.IntN(80), r.IntN(250), r.IntN(250), r.IntN(60_000))
	}
	forms := []struct{ name, rule string }{
		{"matches", "[line,matches,'%s']"},
		{"extract", "[extract(line,'%s'),cidr,10.0.0.0/8]"},
		{"aggregate", "[extract(line,'%s'),eq,$IP] having count() >= 1 per $IP within 10m"},
		{"by", "[extract(line,'%s'),eq,$IP] having count() >= 1 per $IP within 10m by ts"},
	}
	nanos := make([]float64, len(forms))
	for b.Loop() {
		var counts []int
		for i, form := range forms {
			var texts []string
			for rule := range rules {
				texts = append(texts, fmt.Sprintf(form.rule, fmt.Sprintf(expression, rule)))
			}
			m, matches, start := newMatcher(b, texts...), 0, time.Now()
			for _, line := range log {
				m.Offer(line, func(*Match) { matches++ })
			}
			m.Finish(func(*Match) { matches++ })
			nanos[i], counts = nanos[i]+float64(time.Since(start))/lines, append(counts, matches)
		}
		// An address that comes again does not match an aggregate again.
		if counts[0] == 0 || counts[1] != counts[0] || counts[2] < counts[0]*9/10 || counts[3] != counts[2] {
			b.Fatalf("the forms have %v matches", counts)
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(nanos[0]/float64(b.N), "ns/matches")
	for i, form := range forms[1:] {
		b.ReportMetric(nanos[i+1]/nanos[0], form.name+"/matches")
	}
}
