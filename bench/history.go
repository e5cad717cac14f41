package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/tidings/tidings/bench/rig"
	"github.com/tidings/tidings/bench/workload"
)

// No summary can rule a block out for this filter, and few publications pass it.
const fullScan = "[ref, str-contains, 'abc'][plan, eq, plan-1]"

func runHistory(args []string) error {
	return runParts("history", args, []part{{"history", overHistory}})
}

// A past is a broker's history, with the same publications in a file.
type past struct {
	*trial
	broker   *rig.Broker
	file     *os.File
	workload *workload.Workload
	count    int
}

// pastFigures is what is measured at each length of history.
type pastFigures struct {
	size              string
	scan              time.Duration
	matches           uint64
	peakBytes         float64
	restart, ownShare time.Duration
}

func overHistory(t *trial) error {
	w, err := t.workload("equality", 10_000)
	if err != nil {
		return err
	}
	brokers, err := t.Serve(1)
	if err != nil {
		return err
	}
	p := &past{trial: t, broker: brokers[0], workload: w}
	if p.file, err = os.Create(filepath.Join(t.Dir, "history.jsonl")); err != nil {
		return err
	}
	defer p.file.Close()
	small, err := p.measureAt(1_000_000 / t.shrink)
	if err != nil {
		return err
	}
	large, err := p.measureAt(10_000_000 / t.shrink)
	if err != nil {
		return err
	}
	t.report("Peak memory in a full scan of "+large.size, megabytes(large.peakBytes), small.size+": "+megabytes(small.peakBytes), large.peakBytes/small.peakBytes)
	t.report("Snapshot and tail after SIGKILL, at "+large.size, brief(large.ownShare), small.size+": "+brief(small.ownShare), large.ownShare.Seconds()/small.ownShare.Seconds())
	t.report("The rest of that restart, mostly JetStream's", brief(large.restart-large.ownShare), small.size+": "+brief(small.restart-small.ownShare), 0)
	return errors.Join(p.compareScans(large), p.liveDuringScans())
}

func idOf(number int) string { return fmt.Sprintf("id-%x", uint64(number)*0x9e3779b97f4a7c15) }

// growTo publishes the workload's events over and over, each with an id of its own.
func (p *past) growTo(count int) error {
	var body []byte
	events := p.workload.Events
	for p.count < count {
		body = body[:0]
		for range min(2000, count-p.count) {
			body = fmt.Appendf(body, "{\"id\":%q,%s\n", idOf(p.count), events[p.count%len(events)][1:])
			p.count++
		}
		if _, err := p.file.Write(body); err != nil {
			return err
		}
		if err := rig.Publish(p.broker.URL, body); err != nil {
			return err
		}
	}
	return nil
}

// measureAt reports the slowest of several restarts on the way to a length,
// since the tail that each replays depends on when the last snapshot fell.
func (p *past) measureAt(count int) (f pastFigures, err error) {
	const restarts = 5
	f.size = short(float64(count)) + " publications"
	for i := restarts - 1; i >= 0; i-- {
		if err := p.growTo(count - i*27_000/p.shrink); err != nil {
			return f, err
		}
		total, own, err := p.broker.Crash()
		if err != nil {
			return f, err
		}
		if own > f.ownShare {
			f.restart, f.ownShare = total, own
		}
	}
	p.broker.PeakBytes()
	if f.matches, f.scan, err = p.query(fullScan); err != nil {
		return f, err
	}
	f.peakBytes = p.broker.PeakBytes()
	return f, nil
}

func (p *past) query(filter string) (uint64, time.Duration, error) {
	return p.Count("query", filter, "--server", p.broker.URL)
}

func (p *past) compareScans(f pastFigures) error {
	inFile, matching, err := p.Count("match", fullScan, p.file.Name())
	if err != nil || inFile != f.matches {
		return errors.Join(err, fmt.Errorf("the file has %d matches, and the broker %d", inFile, f.matches))
	}
	count := float64(p.count)
	p.reportRates("Full scan of "+f.size, count/f.scan.Seconds(), "`tidings match` on the file", count/matching.Seconds())
	found, rare, err := p.query(fmt.Sprintf("[id, eq, %s]", idOf(p.count/2)))
	if err != nil || found != 1 {
		return errors.Join(err, fmt.Errorf("one id was found %d times", found))
	}
	p.report("Query for a rare value, times faster", brief(rare), "the full scan: "+brief(f.scan), f.scan.Seconds()/rare.Seconds())
	return nil
}

func (p *past) liveDuringScans() error {
	l, err := p.subscribe(p.workload, p.broker)
	if err != nil {
		return err
	}
	with, without, err := beside(l, func(ctx context.Context) (err error) {
		for err == nil && ctx.Err() == nil {
			_, _, err = p.query(fullScan)
		}
		return err
	})
	p.reportRates("Live delivery during a full scan", with, "with none", without)
	return err
}
