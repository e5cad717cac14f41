package webhook

import (
	"fmt"
	"testing"
)

func TestSpacesWhoseEndpointsHangLeaveSlotsToTheNext(t *testing.T) {
	const spaces = 20
	all, total := newAllLanes(maxLaneBytes), 0
	for space := range spaces {
		s := newSchedule(laneSlots)
		s.lanes[untried].all = all
		for i := range 2000 {
			s.want(fmt.Sprintf("http://host-%d/", i))
		}
		started := len(startAll(s, false))
		if total += started; started == 0 || space == 0 && started != laneSlots[untried] {
			t.Fatalf("space %d started %d requests", space, started)
		}
	}
	if total > 2*laneSlots[untried]+spaces {
		t.Errorf("%d requests are under way", total)
	}
}
