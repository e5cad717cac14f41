package match_test

import (
	"fmt"
	"log"
	"time"

	"github.com/tidings/tidings/match"
)

func ExampleMatcher() {
	unpaid, err := match.ParsePattern("[type, eq, order][id, eq, $O] -> ![type, eq, payment][id, eq, $O] within 10m")
	if err != nil {
		log.Fatal(err)
	}
	var matcher match.Matcher
	matcher.Add(1, unpaid)

	var results []match.Result
	now := time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC)
	for _, event := range []string{
		`{"type": "order", "id": 7}`,
		`{"type": "order", "id": 8}`,
		`{"type": "payment", "id": 7}`,
	} {
		if results, err = matcher.Offer(results, now, []byte(event)); err != nil {
			log.Fatal(err)
		}
		now = now.Add(time.Minute)
	}
	for _, r := range matcher.Advance(results, now.Add(time.Hour)) {
		fmt.Printf("%s %s\n", r.MatchTime.Format(time.TimeOnly), r.Variables)
	}
	// Output: 09:11:00 {"O":8}
}

func ExampleMatcher_aggregate() {
	heavy, err := match.ParsePattern("[host, eq, $H][bytes, eq, $B] having sum($B) > 1000 per $H within 1m")
	if err != nil {
		log.Fatal(err)
	}
	var matcher match.Matcher
	matcher.Add(1, heavy)

	start := time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC)
	for _, after := range []time.Duration{0, 90 * time.Second, 2 * time.Minute} {
		results, err := matcher.Offer(nil, start.Add(after), []byte(`{"host": "a", "bytes": 600}`))
		if err != nil {
			log.Fatal(err)
		}
		for _, r := range results {
			fmt.Printf("%s %s %s\n", r.Time.Format(time.TimeOnly), r.Variables, r.Values)
		}
	}
	// Output: 09:02:00 {"H":"a","B":600} {"sum($B)":1200}
}
