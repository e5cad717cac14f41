package webhook

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/tidings/tidings/internal/testkit"
)

// startAll uses every slot on offer, and returns a grant for each request.
func startAll(s *schedule, more bool) (requests []grant) {
	for g, ok := s.next(); ok; g, ok = s.next() {
		used := 1
		if more {
			used = g.slots
		}
		s.claimed(g, used, more)
		requests = append(requests, slices.Repeat([]grant{g}, used)...)
	}
	return requests
}

func TestTenThousandHangingEndpointsLeaveRoom(t *testing.T) {
	s := newSchedule(laneSlots)
	served := func(url string) {
		t.Helper()
		s.want(url)
		requests := startAll(s, false)
		if len(requests) != 1 || requests[0].key != url {
			t.Fatalf("%s has to wait", url)
		}
		s.done(requests[0], true, false)
	}
	served("http://a/known")
	for i := range 10_000 {
		s.want(fmt.Sprint("http://a/", i))
	}
	requests := startAll(s, false)
	served("http://a/known")
	served("http://b/new")

	// Once each has timed out, they keep to their own lane.
	tried := map[string]bool{}
	for len(tried) < 10_000 {
		if len(requests) > laneSlots[untried]+laneSlots[hanging] {
			t.Fatalf("%d requests at once", len(requests))
		}
		for _, g := range requests {
			tried[g.key] = true
			s.done(g, false, true)
			s.want(g.key)
		}
		requests = startAll(s, false)
	}
	served("http://a/new")
}

func TestBusyEndpointsThatStartToHangLeaveRoom(t *testing.T) {
	s := newSchedule(laneSlots)
	url := func(i int) string { return fmt.Sprint("http://a/", i) }
	for i := range 201 {
		for range widestWindow {
			s.want(url(i))
			s.done(startAll(s, false)[0], true, false)
		}
	}
	for i := range 201 {
		s.want(url(i))
		if got := len(startAll(s, true)); got == 0 || got > widestWindow || i == 0 && got != widestWindow {
			t.Fatalf("endpoint %d got %d requests", i, got)
		}
	}
}

func TestTheScheduleServesEverythingWithinItsBounds(t *testing.T) {
	random := testkit.Rand(t)
	s := newSchedule([standings]int{32, 24, 8})
	waiting := map[string]int{}
	var taking, sending []grant
	pick := func(from *[]grant) grant {
		i := random.IntN(len(*from))
		g := (*from)[i]
		*from = slices.Delete(*from, i, i+1)
		return g
	}
	for step := 0; step < 20_000 || len(taking)+len(sending) > 0; step++ {
		switch choice := random.IntN(8); {
		case choice == 0 && step < 20_000:
			url := fmt.Sprintf("http://host%d/%d", random.IntN(3), random.IntN(40))
			waiting[url] += 1 + random.IntN(8)
			s.want(url)
		case choice < 4 && len(taking) > 0:
			g := pick(&taking)
			used := min(g.slots, waiting[g.key])
			waiting[g.key] -= used
			s.claimed(g, used, waiting[g.key] > 0)
			sending = append(sending, slices.Repeat([]grant{g}, used)...)
		case len(sending) > 0:
			s.done(pick(&sending), choice > 5, choice == 4)
		}
		for g, ok := s.next(); ok; g, ok = s.next() {
			if taking = append(taking, g); g.lane.busy > g.lane.slots {
				t.Fatalf("a lane of %d has %d requests", g.lane.slots, g.lane.busy)
			}
		}
	}
	for url, left := range waiting {
		if left > 0 {
			t.Errorf("%s was forgotten", url)
		}
	}
	for _, l := range s.lanes {
		if l.busy+len(l.hosts)+len(s.active) != 0 {
			t.Errorf("an idle schedule holds %d slots, %d hosts and %d endpoints", l.busy, len(l.hosts), len(s.active))
		}
	}
}

// Here a round is one fsync, and every request ends in the round in which it began.
func TestBacklogsBeyondTheSlotsTakeTurnsAndWasteNone(t *testing.T) {
	const slots, rounds = 16, 200
	for _, endpoints := range []int{1, 5, 15, 17, 100} {
		s := newSchedule([standings]int{slots, slots, slots})
		for i := range endpoints { // so that all are in one lane
			s.want(fmt.Sprint("http://a/", i))
			s.done(startAll(s, false)[0], true, false)
		}
		for i := range endpoints {
			s.want(fmt.Sprint("http://a/", i))
		}
		requests, served := startAll(s, false), map[string]int{}
		for range rounds {
			var following []grant
			unsettled := map[string]bool{}
			for _, ended := range requests {
				served[ended.key]++
				s.done(ended, true, false)
				g, ok := s.nextAfter(ended.key)
				if !ok {
					t.Fatalf("of %d endpoints, none got a free slot", endpoints)
				} else if unsettled[g.key] {
					t.Fatalf("of %d endpoints, %s got a turn before its last request was settled", endpoints, g.key)
				}
				if g.endpoint != ended.endpoint {
					unsettled[ended.key] = true
				}
				s.claimed(g, 1, false)
				following = append(following, g)
			}
			for _, url := range slices.Sorted(maps.Keys(unsettled)) {
				s.want(url)
			}
			requests = append(following, startAll(s, false)...)
		}
		// One host has seven eighths of a lane.
		fair := rounds * min(slots*7/8, endpoints) / endpoints
		if least := slices.Min(slices.Collect(maps.Values(served))); len(served) != endpoints || least < fair/2 {
			t.Errorf("%d of %d endpoints were served, one only %d times where %d is fair", len(served), endpoints, least, fair)
		}
	}
}
