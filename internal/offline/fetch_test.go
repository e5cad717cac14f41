package offline

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/testkit"
)

// OfferAll fetches engines ahead, once there are many, and Offer never does.
func TestFetchingEnginesAltersNothing(t *testing.T) {
	r := testkit.Rand(t)
	forms := []string{
		"{[s,eq,%[1]d][t,eq,0][k,eq,$K]} && {[s,eq,%[1]d][t,eq,1][k,eq,$K]} within 3s",
		"{[s,eq,%[1]d][t,eq,0][k,eq,$K]} -> !{[s,eq,%[1]d][t,eq,1][k,eq,$K]} within 3s",
		"[s,eq,%d][k,eq,$K][t,eq,$T] having sum($T) >= 2 per $K within 3s",
		"[s,>=,%d][k,eq,$K] having distinct($K) > 2 within 2s",
		"[s,eq,%d]",
	}
	const shops = 2 * cachedEngines
	together, singly := New(0), New(0)
	for i := range shops * len(forms) {
		p, err := language.Parse(fmt.Sprintf(forms[i%len(forms)], i/len(forms)))
		if err != nil {
			t.Fatal(err)
		}
		together.Add(p)
		singly.Add(p)
	}
	var got, want []string
	noteIn := func(all *[]string) func(*Match) {
		return func(m *Match) { *all = append(*all, fmt.Sprint(*m)) }
	}
	for range 30 {
		request := make([][]byte, r.IntN(200))
		for i := range request {
			request[i] = fmt.Appendf(nil, `{"s":%d,"t":%d,"k":%d}`, r.IntN(shops+9)-9, r.IntN(2), r.IntN(3))
			singly.Offer(request[i], noteIn(&want))
		}
		together.OfferAll(request, noteIn(&got))
		together.Wait(time.Second)
		singly.Wait(time.Second)
	}
	if len(want) == 0 || !slices.Equal(got, want) {
		t.Errorf("%d matches, unlike the %d of one publication at a time", len(got), len(want))
	}
}
