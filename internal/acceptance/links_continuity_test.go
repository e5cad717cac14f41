package acceptance

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/testkit"
)

func TestContinuityTwoLinksAway(t *testing.T) {
	testkit.Long(t)
	t.Parallel()
	const narrow, wide, widenings = "[topic, eq, T1]", "[topic, in, (T1, T2)]", 200
	far, middle, near := serveSite(t, "far"), serveSite(t, "middle"), serveSite(t, "near")
	farLine, nearLine := far.linkTo(middle, client.Link{}), near.linkTo(middle, client.Link{})
	near.subscribeEverywhere("steady", narrow)
	near.subscribeEverywhere("changing", narrow)

	// Each change cues some requests, which go on beside the changes and faults that follow.
	var published atomic.Int64
	cues := make(chan struct{}, 10*widenings)
	var publisher sync.WaitGroup
	publisher.Go(func() {
		for range cues {
			body := fmt.Appendf(nil, `{"topic":"T2","n":-%d} {"topic":"T3"} {"topic":"T1","n":%[1]d}`, published.Load()+1)
			if _, err := far.PublishBody(t.Context(), client.Body{Data: body}); err != nil {
				t.Error(err)
				return
			}
			published.Add(1)
		}
	})
	stop := sync.OnceFunc(func() {
		close(cues)
		publisher.Wait()
	})
	defer stop()
	changes := 0
	change := func(times int) {
		for range times {
			cues <- struct{}{}
			cues <- struct{}{}
			must(near.Update(t.Context(), "changing", client.Change{Filter: []string{wide, narrow}[changes%2]}))
			changes++
		}
	}

	faults := []struct{ begin, end func() }{
		{farLine.Cut, farLine.Mend}, {middle.Kill, middle.Start}, {nearLine.Cut, nearLine.Mend}, {far.Kill, far.Start},
		{near.Crash, near.Crash},
		{func() { farLine.Cut(); nearLine.Cut() }, func() { middle.Crash(); farLine.Mend(); nearLine.Mend() }},
		{func() { nearLine.Cut(); far.Crash() }, func() { nearLine.Mend(); near.Crash() }},
		{func() { far.Kill(); middle.Kill(); near.Crash() }, func() { far.Start(); middle.Start() }},
	}
	var steady []client.Notification
	var whileWide []string
	for _, fault := range faults {
		change(15)
		fault.begin()
		change(20)
		fault.end()
		change(2*widenings/len(faults) - 36)

		// The filter is wide now. Once that has propagated, it must get T2 too. This also lets the links recover for the next fault.
		near.awaitPropagated("changing")
		n := published.Load() + 2 // one request may be under way
		cues <- struct{}{}
		cues <- struct{}{}
		testkit.Eventually(t, "the publisher", func() bool { return published.Load() >= n })
		steady = append(steady, near.drain("steady")...)
		if last := fmt.Sprint("far ", n); !slices.Contains(story(steady), last) {
			steady = append(steady, near.receiveThrough("steady", last)...)
		}
		whileWide = append(whileWide, fmt.Sprint("far ", -n))
		change(1)
	}
	equal(t, "changes", changes, 2*widenings)
	cues <- struct{}{}
	stop()

	var want []string
	for n := range published.Load() {
		want = append(want, fmt.Sprint("far ", n+1))
	}
	last := want[len(want)-1]
	equal(t, "the steady subscription", story(append(steady, near.receiveThrough("steady", last)...)), want)
	changing := near.receiveThrough("changing", last)
	for i := 1; i < len(changing); i++ {
		if a, b := changing[i-1], changing[i]; b.Kind != client.Match || a.Publications[0].Origin.Position >= b.Publications[0].Origin.Position {
			t.Fatalf("the changing subscription got %v", story(changing[i-1:i+1]))
		}
	}
	for _, due := range whileWide {
		equal(t, due+", published under a wide filter that had propagated, came", slices.Contains(story(changing), due), true)
	}
	onlyT1 := slices.DeleteFunc(changing, func(n client.Notification) bool { return field(n.Publications[0], "topic") == "T2" })
	equal(t, "T1 of the changing subscription", story(onlyT1), want)
}
