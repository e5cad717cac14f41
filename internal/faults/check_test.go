//go:build linux

package faults

import (
	"fmt"
	"maps"
	"slices"
	"sort"
	"testing"

	"github.com/tidings/tidings/client"
)

// An item is a publication: its id is unique, and filters choose by its value.
type item struct {
	ID    int `json:"id"`
	Value int `json:"value"`
}

// A history is what the clients of a run saw.
type history struct {
	// acknowledged holds the publications by the positions that they were promised.
	acknowledged map[uint64]item
	// journals holds what each node, and a watch that failed over, gave in order.
	journals      map[string][]item
	subscriptions map[string]*feed
}

// A feed is the history of one subscription.
type feed struct {
	// level is the guarantee over its changes of consumer.
	level    client.Level
	versions []version
	// twin is set for a composite filter: a subscription that must match the same, and may be itself.
	twin *feed
	// deliveries are in the order of their arrival.
	deliveries []delivery
	// settled is the highest seq whose acknowledgement has been answered.
	settled uint64
}

// A version selects the values below a bound, from after a position.
type version struct {
	position uint64
	below    int
}

// A delivery is a match, or a gap from firstSeq to seq.
type delivery struct {
	consumer      string
	gap           bool
	firstSeq, seq uint64
	version       uint32
	position      uint64
	item          item
	// settledBefore is feed.settled from before it was asked for.
	settledBefore uint64
}

// check returns the first breach of each kind of promise.
func (h *history) check() (breaches []error) {
	journal := make([]item, len(h.acknowledged))
	for position, it := range h.acknowledged {
		if position < 1 || position > uint64(len(journal)) {
			return []error{fmt.Errorf("%d publications were acknowledged, one of them at position %d", len(journal), position)}
		}
		journal[position-1] = it
	}
	for _, reader := range slices.Sorted(maps.Keys(h.journals)) {
		if read := h.journals[reader]; !slices.Equal(read, journal) {
			same := 0
			for same < min(len(read), len(journal)) && read[same] == journal[same] {
				same++
			}
			breaches = append(breaches, fmt.Errorf("%s has %d publications for the %d acknowledged, and differs at position %d", reader, len(read), len(journal), same+1))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(h.subscriptions)) {
		if err := h.subscriptions[name].check(journal); err != nil {
			breaches = append(breaches, fmt.Errorf("subscription %s: %w", name, err))
		}
	}
	return breaches
}

// expected returns the matches in order of seq, each judged by the version of its position.
func (f *feed) expected(journal []item) (matches []delivery) {
	if f.twin != nil {
		for _, d := range f.twin.deliveries {
			if d.seq == uint64(len(matches)+1) {
				matches = append(matches, delivery{version: f.versionAt(d.position), position: d.position, item: d.item})
			}
		}
		return matches
	}
	for i, it := range journal {
		position := uint64(i + 1)
		if number := f.versionAt(position); number > 0 && it.Value < f.versions[number-1].below {
			matches = append(matches, delivery{version: number, position: position, item: it})
		}
	}
	return matches
}

func (f *feed) versionAt(position uint64) uint32 {
	return uint32(sort.Search(len(f.versions), func(i int) bool { return f.versions[i].position >= position }))
}

func (f *feed) check(journal []item) error {
	expected := f.expected(journal)
	consumers := make([]string, len(expected))
	var reached uint64
	for _, d := range f.deliveries {
		switch {
		case d.seq < 1 || d.seq > uint64(len(expected)):
			return fmt.Errorf("seq %d came, of %d matches", d.seq, len(expected))
		case d.firstSeq > reached+1:
			return fmt.Errorf("seq %d came after %d", d.firstSeq, reached)
		case d.gap && f.level != client.AtMostOnce:
			return fmt.Errorf("a gap stood for seq %d to %d", d.firstSeq, d.seq)
		}
		if reached = max(reached, d.seq); d.gap {
			continue
		}
		want, earlier := expected[d.seq-1], consumers[d.seq-1]
		switch {
		case d.version != want.version || d.position != want.position || d.item != want.item:
			return fmt.Errorf("seq %d was %+v, and should be %+v", d.seq, d, want)
		// At least once, what was in doubt at a change is sent on, whatever the old consumer says later.
		case d.seq <= d.settledBefore && f.level != client.AtLeastOnce:
			return fmt.Errorf("seq %d came again after its acknowledgement", d.seq)
		case earlier != "" && earlier != d.consumer && f.level != client.AtLeastOnce:
			return fmt.Errorf("seq %d went to both %s and %s", d.seq, earlier, d.consumer)
		}
		consumers[d.seq-1] = d.consumer
	}
	if reached != uint64(len(expected)) {
		return fmt.Errorf("it ended at seq %d of %d", reached, len(expected))
	}
	return nil
}

func TestCheckerFindsPlantedBreaches(t *testing.T) {
	sound := func() (*history, *feed) {
		journal := []item{{1, 0}, {2, 5}, {3, 5}}
		f := &feed{level: client.ExactlyOnce, versions: []version{{0, 3}, {2, 9}}, deliveries: []delivery{
			{consumer: "old", firstSeq: 1, seq: 1, version: 1, position: 1, item: journal[0]},
			{consumer: "old", firstSeq: 1, seq: 1, version: 1, position: 1, item: journal[0]},
			{consumer: "new", firstSeq: 2, seq: 2, version: 2, position: 3, item: journal[2]},
		}}
		return &history{map[uint64]item{1: journal[0], 2: journal[1], 3: journal[2]}, map[string][]item{"a": journal}, map[string]*feed{"s": f}}, f
	}
	if h, _ := sound(); len(h.check()) > 0 {
		t.Fatal(h.check())
	}
	for name, plant := range map[string]func(*history, *feed){
		"a lost publication":     func(h *history, _ *feed) { h.journals["a"] = h.journals["a"][:2] },
		"a repeated publication": func(h *history, _ *feed) { h.journals["a"] = append(h.journals["a"], item{3, 5}) },
		"another order":          func(h *history, _ *feed) { slices.Reverse(h.journals["a"]) },
		"a hole in positions":    func(h *history, _ *feed) { delete(h.acknowledged, 2) },
		"a skipped seq":          func(_ *history, f *feed) { f.deliveries = f.deliveries[2:] },
		"a missing end":          func(_ *history, f *feed) { f.deliveries = f.deliveries[:2] },
		"a change out of place":  func(_ *history, f *feed) { f.versions[1].position = 1 },
		"two consumers":          func(_ *history, f *feed) { f.deliveries[1].consumer = "new" },
		"a repeat after its ack": func(_ *history, f *feed) { f.deliveries[1].settledBefore = 1 },
		"twins that differ":      func(_ *history, f *feed) { f.twin = &feed{deliveries: f.deliveries[:1]} },
		"a forbidden gap":        func(_ *history, f *feed) { f.deliveries[2].gap = true },
	} {
		h, f := sound()
		if plant(h, f); len(h.check()) == 0 {
			t.Errorf("%s went unnoticed", name)
		}
	}
}
