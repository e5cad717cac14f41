package demo

import (
	"context"
	"time"

	"github.com/tidings/tidings/client"
)

func (t *tour) contentFilter(ctx context.Context) error {
	t.say(Story, "There are no topics. A subscriber says what a publication must hold:")
	if err := t.subscribe(ctx, "serious", "[city, eq, Toronto][severity, >, 3]"); err != nil {
		return err
	}
	t.reports = t.generate(1000)
	if err := t.publishReports(ctx, t.reports); err != nil {
		return err
	}
	t.say(Story, "We publish %s traffic reports from %d cities. The first to be delivered:", comma(len(t.reports)), len(cities))
	matches, err := t.collect(ctx, "serious", func(int) bool { return true })
	if err != nil {
		return err
	}
	t.show(matches[:min(3, len(matches))]...)
	due := positionsOf(t.reports, func(r report) bool { return r.city == "Toronto" && r.severity > 3 })
	if err := compare(due, matches).check(); err != nil {
		return err
	}
	t.say(Verdict, "%d matched: the very ones that a plain loop over the reports finds.", len(matches))
	return t.Delete(ctx, "serious")
}

func (t *tour) unpaidOrder(ctx context.Context) error {
	t.say(Story, "A filter can join publications. This is an order with no payment in 2 seconds:")
	if err := t.subscribe(ctx, "unpaid", "{[class,eq,order][id,eq,$O]} -> !{[class,eq,payment][order,eq,$O]} within 2s"); err != nil {
		return err
	}
	t.say(Story, "Orders 17, 18 and 19 come in. 17 and 19 are paid. Then all is quiet...")
	// In one request, so that no machine is too slow to pay in time.
	published, err := t.PublishBody(ctx, client.Body{Data: []byte(`
		[class, order] [id, 17] [item, kettle]
		[class, order] [id, 18] [item, bicycle]
		[class, payment] [order, 17]
		[class, order] [id, 19] [item, atlas]
		[class, payment] [order, 19]`)})
	if err != nil {
		return err
	}
	matches, err := t.collect(ctx, "unpaid", func(got int) bool { return got > 0 })
	if err != nil {
		return err
	}
	t.show(matches...)
	if err := compare([]uint64{published.First + 1}, matches).check(); err != nil {
		return err
	}
	waited := matches[0].Time.Sub(matches[0].Publications[0].Time).Round(100 * time.Millisecond)
	t.say(Verdict, "The broker spoke up by itself after %s, with %s.", waited, matches[0].Variables)
	return nil
}

func (t *tour) pastIntoLive(ctx context.Context) error {
	const filter = "[city, eq, Lisbon][severity, eq, 5]"
	t.say(Story, "Nobody asked about Lisbon at the time. We ask now, from the earliest publication:")
	t.say(Filter, filter)
	watch, err := t.Watch(ctx, client.WatchRequest{Filter: filter, From: "earliest"})
	if err != nil {
		return err
	}
	defer watch.Close()
	past, err := history(watch)
	if err != nil {
		return err
	}
	t.show(past[max(0, len(past)-2):]...)

	t.say(Story, "Those were the last of %d from history. The stream stays open; we publish one more:", len(past))
	fresh := []report{{city: "Lisbon", severity: 5}}
	if err := t.publishReports(ctx, fresh); err != nil {
		return err
	}
	t.reports = append(t.reports, fresh...)
	live, err := watch.Next()
	for err == nil && live.Kind != client.Match {
		live, err = watch.Next()
	}
	if err != nil {
		return err
	}
	t.show(live)
	due := positionsOf(t.reports, func(r report) bool { return r.city == "Lisbon" && r.severity == 5 })
	if err := compare(due, append(past, live)).check(); err != nil {
		return err
	}
	t.say(Verdict, "%d past matches ran on into a live one, with no gap and no repeat.", len(past))
	return nil
}

// history reads a watch's matches until it has caught up.
func history(watch *client.Watch) (matches []client.Notification, err error) {
	for {
		n, err := watch.Next()
		if err != nil || n.Kind == client.CaughtUp {
			return matches, err
		}
		if n.Kind == client.Match {
			matches = append(matches, n)
		}
	}
}
