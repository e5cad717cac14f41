package offline

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/testkit"
)

// An observed matcher is offered every publication that passes the constant predicates.
func TestPassingOverLinesThatBindNothingAltersNothing(t *testing.T) {
	const failed, accepted = `[extract(line,'failed for (\w+)'),eq,$U]`, `[extract(line,'accepted for (\w+)'),eq,$U]`
	r := testkit.Rand(t)
	for _, text := range []string{
		failed + " * 3 within 10s quiet 5s",
		failed + " -> " + accepted + " within 5s",
		failed + " -> " + accepted + " within 5s once",
		failed + " -> !" + accepted + " within 3s",
		"!" + failed + " -> " + accepted + " within 3s",
		failed + " -> !" + accepted + " -> " + failed + " within 9s",
		failed + ` -> [extract(line,'accepted for (\w+)'),neq,$U] within 3s`,
		failed + " having count() >= 2 per $U within 5s",
		failed + " having count() < 1 per $U within 5s",
		failed + " -> !" + accepted + " within 3s by t late 1s",
	} {
		p, err := language.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		matchers, results := [2]*Matcher{New(now), New(now)}, [2][]string{}
		matchers[1].Observe(func(publication.Event, []int) {})
		emit := func(i int) func(*Match) {
			return func(m *Match) { results[i] = append(results[i], fmt.Sprint(positions(m), m.MatchTime, m.Gap)) }
		}
		matchers[0].Add(p)
		matchers[1].Add(p)
		for n := range 2000 {
			line := fmt.Appendf(nil, `{"t":%d,"line":"%s for u%d"}`, now/1e9-3000+int64(n-r.IntN(4)), []string{"failed", "accepted", "closed", "opened"}[r.IntN(4)], r.IntN(3))
			wait := time.Duration(r.IntN(1500)) * time.Millisecond
			for i, m := range matchers {
				m.Wait(wait)
				m.Offer(line, emit(i))
			}
		}
		for i, m := range matchers {
			m.Close(emit(i))
		}
		if len(results[0]) == 0 || !slices.Equal(results[0], results[1]) {
			t.Errorf("%s: %d results, and %d when it is offered every line", text, len(results[0]), len(results[1]))
		}
	}
}
