package demo

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/tidings/tidings/client"
)

const (
	loadReports   = 50_000
	batchReports  = 500
	batchesPerCue = 10
)

// threshold is the severity to exceed once the filter has changed so often.
func threshold(changes int) int { return 2 + changes%2 }

func filterAfter(changes int) string { return fmt.Sprintf("[severity, >, %d]", threshold(changes)) }

func (t *tour) changeUnderLoad(ctx context.Context) error {
	const name = "changing"
	t.say(Story, "While %s reports pour in and a consumer pulls, we switch its filter between", comma(loadReports))
	if err := t.subscribe(ctx, name, filterAfter(0)); err != nil {
		return err
	}
	t.say(Filter, "%s", filterAfter(1))

	var (
		reports = t.generate(loadReports)
		// cues has room for every cue, so that publishing never waits for a change.
		cues = make(chan struct{}, loadReports/batchReports)
		// edges holds the last position before each change.
		edges   []uint64
		matches []client.Notification
		done    atomic.Bool
	)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return t.publishLoad(ctx, reports, cues) })
	group.Go(func() error {
		defer done.Store(true)
		for range cues {
			s, err := t.Update(ctx, name, client.Change{Filter: filterAfter(len(edges) + 1), Continuity: client.ExactlyOnce})
			if err != nil {
				return err
			}
			edges = append(edges, s.Position)
		}
		return nil
	})
	group.Go(func() (err error) {
		matches, err = t.collect(ctx, name, func(int) bool { return done.Load() })
		return err
	})
	if err := group.Wait(); err != nil {
		return err
	}

	t.say(Story, "It changed %d times, and each reply said where: after @%d, @%d, ... @%d.", len(edges), edges[0], edges[1], edges[len(edges)-1])
	t.say(Story, "From those positions we work out what was due, and compare it with what came.")
	count := compare(positionsOf(reports, func(r report) bool {
		changesBefore, _ := slices.BinarySearch(edges, r.position)
		return r.severity > threshold(changesBefore)
	}), matches)
	if err := count.check(); err != nil {
		return err
	}
	t.say(Verdict, "Of %s.", count)
	return nil
}

// publishLoad gives the cue for a change now and then, and closes cues at the end.
func (t *tour) publishLoad(ctx context.Context, reports []report, cues chan<- struct{}) error {
	defer close(cues)
	sent := 0
	for batch := range slices.Chunk(reports, batchReports) {
		if sent > 0 && sent%batchesPerCue == 0 {
			cues <- struct{}{}
		}
		if err := t.publishReports(ctx, batch); err != nil {
			return err
		}
		sent++
	}
	return nil
}
