package main

import (
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/tidings/tidings/bench/rig"
	"github.com/tidings/tidings/bench/workload"
)

func runLinks(args []string) error {
	return runParts("links", args, []part{
		{"bytes", bytesOverALink},
		{"rate", func(t *trial) error { return t.rateOverALink(false) }},
		{"single", func(t *trial) error { return t.rateOverALink(true) }},
		{"alerts", func(t *trial) error { return t.alertsOverALink(100_000, 5000) }},
		{"distinct", func(t *trial) error { return t.alertsOverALink(100_000, 100_000) }},
	})
}

func quote(r *rand.Rand, symbol string, desk int, price float64) []byte {
	return fmt.Appendf(nil, `{"class":"quote","symbol":%q,"desk":%d,"price":%.2f,"size":%d,"id":"%016x"}`, symbol, desk, price, 1+r.IntN(5000), r.Uint64())
}

// symbols returns different words of five letters, in no order.
func symbols(r *rand.Rand, count int) (all []string) {
	for seen := map[string]bool{}; len(all) < count; {
		word := make([]byte, 5)
		for i := range word {
			word[i] = 'A' + byte(r.IntN(26))
		}
		if symbol := string(word); !seen[symbol] {
			seen[symbol], all = true, append(all, symbol)
		}
	}
	return all
}

func subscribeFar(p *rig.Pair, filters ...string) error {
	w := new(workload.Workload)
	for _, text := range filters {
		w.Subscriptions = append(w.Subscriptions, workload.Subscription{Text: text})
	}
	return p.Subscribe(w)
}

func bytesOverALink(t *trial) error {
	const desks = 100
	r := rand.New(rand.NewPCG(1, 0))
	events := make([][]byte, 2000/t.shrink*desks)
	for i, symbol := range symbols(r, len(events)) {
		events[i] = quote(r, symbol, i%desks, 1000*r.Float64())
	}
	measure := func(filter string, wanted int) (float64, error) {
		defer t.Clear()
		p, err := t.ServePair(true)
		if err != nil {
			return 0, err
		}
		defer p.Close()
		if err := subscribeFar(p, filter); err != nil {
			return 0, err
		}
		outBefore, backBefore := p.Cable.Carried()
		crossed, err := p.Carry(events)
		if err == nil && crossed != uint64(wanted) {
			err = fmt.Errorf("%d publications crossed for %s, not %d", crossed, filter, wanted)
		}
		out, back := p.Cable.Carried()
		return float64(out - outBefore + back - backBefore), err
	}
	some, someErr := measure("[class, eq, quote][desk, eq, 7]", len(events)/desks)
	all, err := measure("[class, eq, quote]", len(events))
	t.report(fmt.Sprintf("Bytes when 1%% of %s publications are wanted", short(float64(len(events)))), short(some)+"B", "all: "+short(all)+"B", some/all)
	return errors.Join(someErr, err)
}

// rateOverALink has one subscription want every publication, alone or beside many that want some.
func (t *trial) rateOverALink(alone bool) error {
	brokers, serveErr := t.Serve(1)
	w, err := t.workload("equality", 10_000)
	if err = errors.Join(serveErr, err); err != nil {
		return err
	}
	if alone {
		w = w.Unsubscribed()
	}
	w.Subscriptions = append(w.Subscriptions, workload.Subscription{Text: "[class, isPresent]"})
	l, err := t.subscribe(w, brokers...)
	if err != nil {
		return err
	}
	l.MoreMatches = 1
	direct, err := l.rate()
	if t.Clear(); err != nil {
		return err
	}

	p, err := t.ServePair(false)
	if err != nil {
		return err
	}
	defer p.Close()
	if err := p.Subscribe(w); err != nil {
		return err
	}
	linked, err := median(func() (float64, error) { return l.DeliverOver(p) })
	t.reportRates(fmt.Sprintf("Over a link, to a subscription for everything and %d others", len(w.Subscriptions)-1), linked, "publishing directly", direct)
	return err
}

func (t *trial) alertsOverALink(alerts, watched int) error {
	alerts, watched = alerts/t.shrink, watched/t.shrink
	r := rand.New(rand.NewPCG(1, 0))
	names := symbols(r, watched+20_000/t.shrink)
	filters, triggers := make([]string, alerts), make([][]byte, alerts)
	for i := range filters {
		symbol, limit, side := names[i%watched], float64(100+r.IntN(90_000))/100, r.IntN(2)
		filters[i] = fmt.Sprintf("[class, eq, quote][symbol, eq, %s][price, %s, %.2f]", symbol, []string{"<", ">"}[side], limit)
		triggers[i] = quote(r, symbol, 0, limit+[]float64{-0.01, 0.01}[side])
	}
	var unwatched [][]byte
	for _, symbol := range names[watched:] {
		unwatched = append(unwatched, quote(r, symbol, 0, 1+900*r.Float64()))
	}

	p, err := t.ServePair(true)
	if err != nil {
		return err
	}
	defer p.Close()
	if err := subscribeFar(p, filters...); err != nil {
		return err
	}
	if err := p.AwaitSelective(); err != nil {
		return err
	}
	// A new connection begins with the whole interest.
	p.Cable.Cut()
	_, before := p.Cable.Carried()
	p.Cable.Mend()
	if err := p.Propagate(); err != nil {
		return err
	}
	_, after := p.Cable.Carried()
	link, err := p.CatchUp()
	if err != nil {
		return err
	}

	strays, strayErr := p.Carry(unwatched)
	crossed, err := p.Carry(triggers)
	if err == nil && crossed != uint64(alerts) {
		err = fmt.Errorf("%d of the %d publications that alerts wanted crossed", crossed, alerts)
	}
	what := fmt.Sprintf("%s alerts on %s symbols", short(float64(alerts)), short(float64(watched)))
	t.report("The interest of "+what, fmt.Sprintf("%sB, %d filters", short(float64(after-before)), link.Interest), "–", 0)
	t.report("Quotes for other symbols that it keeps out", fmt.Sprintf("%.1f%%", 100-100*float64(strays)/float64(len(unwatched))), "–", 0)
	return errors.Join(strayErr, err)
}
