package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/diagnose"
	"github.com/tidings/tidings/internal/publication"
)

// diagnose says why a pattern found nothing.
func (a *app) diagnose(s *diagnose.Sample) {
	a.note("%s", s.Heading())
	for _, finding := range s.Findings() {
		a.note("  %s", finding)
	}
	if array := s.WrappedRecords(); array != "" {
		a.note("The input is a single object. To take the objects inside it one by one, read it with --records %s.", shellQuoted(array))
	}
}

// shellQuoted writes text as one word of a POSIX shell.
func shellQuoted(text string) string {
	if !strings.ContainsAny(text, "\"$`\\!") {
		return `"` + text + `"`
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

func (a *app) warnOfTypes(s *diagnose.Sample) {
	for _, warning := range s.Warnings() {
		a.warn("%s", warning)
	}
}

// A rangeSampler fills a sample from a query's range.
type rangeSampler struct {
	broker       *client.Client
	sample       *diagnose.Sample
	count, bytes int
}

// sampleRange fetches publications of a query's range, once that has been run.
// The sample only explains a result, so it gives up soon and quietly, with nil.
func sampleRange(ctx context.Context, broker *client.Client, f *watchFlags, matched bool) *diagnose.Sample {
	r := rangeSampler{broker: broker, sample: diagnose.NewSample(f.pattern, diagnose.Run{Now: cmp.Or(f.ended, time.Now()).UnixNano(), Journal: true})}
	count, patience := diagnose.SpreadCount, 5*time.Second
	if matched {
		if r.sample.Matched(); !r.sample.HasWarnings() {
			return nil
		}
		count, patience = count/10, patience/10
	}
	if r.spread(ctx, f.request, f.last, count, patience) != nil && r.count == 0 {
		return nil
	}
	if !f.pattern.Plain() && r.count > 0 {
		request := client.WatchRequest{Filter: r.sample.Selector(), From: f.request.From, Until: f.request.Until}
		if f.last > 0 && request.Until == "now" {
			request.Until = fmt.Sprintf("@%d", f.last)
		}
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		if r.each(ctx, request, r.sample.Consider) != nil {
			r.sample.CutShort()
		}
	}
	return r.sample
}

// spread takes about count publications of a range that ends at the position last.
// A journal holds one kind of data after another, so a long range is sampled in
// slices, from its start to its end.
func (r *rangeSampler) spread(ctx context.Context, within client.WatchRequest, last uint64, count int, patience time.Duration) error {
	const slices = 10
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	request := client.WatchRequest{Filter: "{[a, isPresent]} || {[a, isAbsent]}", From: within.From, Until: within.Until}
	for slice := 1; slice <= slices; slice++ {
		var next uint64 // where to go on from; 0 at the end of the range
		err := r.each(ctx, request, func(e publication.Event) bool {
			if r.count >= count*slice/slices || r.bytes > diagnose.SpreadBytes*slice/slices {
				next = e.Position
				return false
			}
			r.sample.AddEvent(e)
			r.count, r.bytes = r.count+1, r.bytes+len(e.Data)
			return true
		})
		if err != nil {
			r.sample.Skipped()
			return err
		}
		if next == 0 || next > last {
			return nil
		}
		if left, each := uint64(slices-slice), uint64(count/slices); left > 0 && last+1-next > left*each {
			next += (last+1-next)/left - each
			r.sample.Skipped()
		}
		request.From, request.Until = fmt.Sprintf("@%d", next), fmt.Sprintf("@%d", last)
	}
	r.sample.Skipped()
	return nil
}

// each gives the matches of a plain filter to take, until that returns false.
func (r *rangeSampler) each(ctx context.Context, request client.WatchRequest, take func(publication.Event) bool) error {
	watch, err := r.broker.Watch(ctx, request)
	if err != nil {
		return err
	}
	for n, err := range watch.All() {
		if err != nil {
			return err
		}
		if n.Kind != client.Match {
			continue
		}
		if p := &n.Publications[0]; !take(publication.Event{Position: p.Position, Time: p.Time.UnixNano(), Data: p.Data}) {
			break
		}
	}
	return nil
}
