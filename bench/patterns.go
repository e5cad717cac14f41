package main

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/tidings/tidings/bench/workload"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/offline"
)

const (
	// A request's publications share a log time, as they do in the broker.
	requestSize = 500
	// Each shop has a publication a second, on average, and a window of 20 s.
	shopWindow = 20 * time.Second
)

// A stream feeds patterns in the bare engine, and checks what they match.
type stream struct {
	matcher *offline.Matcher
	// next appends the publication with an index, and adds the matches that it must give to want.
	next func(dst []byte, index int, want *workload.Totals) []byte
	// pause is the log time between requests.
	pause     time.Duration
	request   [requestSize][]byte
	offered   int
	got, want workload.Totals
}

func newStream(patterns []string, pause time.Duration) (*stream, error) {
	s := &stream{matcher: offline.New(0), pause: pause}
	for _, text := range patterns {
		p, err := language.Parse(text)
		if err != nil {
			return nil, err
		}
		s.matcher.Add(p)
	}
	return s, nil
}

// fill appends a text with a number for each #. Unlike fmt it makes no garbage,
// which would be collected in the engine's time.
func fill(dst []byte, text string, numbers ...int) []byte {
	for _, n := range numbers {
		before, after, _ := strings.Cut(text, "#")
		dst, text = strconv.AppendInt(append(dst, before...), int64(n), 10), after
	}
	return append(dst, text...)
}

// offer makes some publications, and returns how long it took to match them.
func (s *stream) offer(count int) time.Duration {
	request := s.request[:count]
	s.matcher.Wait(s.pause)
	for i := range request {
		request[i] = s.next(request[i][:0], s.offered, &s.want)
		s.offered++
	}
	start := time.Now()
	s.matcher.OfferAll(request, func(m *offline.Match) { s.got.Add(m.Pattern, int(m.Position)-1) })
	return time.Since(start)
}

func (s *stream) rate(budget time.Duration) (float64, error) {
	var took time.Duration
	before := s.offered
	for took < budget {
		took += s.offer(requestSize)
	}
	if s.got != s.want {
		return 0, fmt.Errorf("%d publications gave %+v, not %+v", s.offered, s.got, s.want)
	}
	return float64(s.offered-before) / took.Seconds(), nil
}

// ratesOf measures two streams on one core, which the garbage collector shares.
func (t *trial) ratesOf(newOne func(which int) (*stream, error)) (rates [2]float64, err error) {
	const turns, requestsToFillWindows = 4, 100
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	var streams [2]*stream
	for which := range streams {
		if streams[which], err = newOne(which); err != nil {
			return rates, err
		}
		for range requestsToFillWindows / t.shrink {
			streams[which].offer(requestSize)
		}
	}
	return byTurns(turns, func(which int) (float64, error) {
		runtime.GC()
		return streams[which].rate(t.time / turns)
	})
}

func onJoins(t *trial) error {
	rates, err := t.ratesOf(func(which int) (*stream, error) { return orderStream(1000/t.shrink, which == 0) })
	t.reportRates("1,000 keyed two-way joins, in the bare engine", rates[0], "their 2,000 filters alone", rates[1])
	return err
}

// orderStream has orders for each shop in turn, and the payment of each four turns later.
func orderStream(shops int, joined bool) (*stream, error) {
	var patterns []string
	for shop := range shops {
		order, payment := fmt.Sprintf("[class,eq,order][shop,eq,s%d]", shop), fmt.Sprintf("[class,eq,payment][shop,eq,s%d]", shop)
		if joined {
			patterns = append(patterns, fmt.Sprintf("{%s[id,eq,$O]} && {%s[id,eq,$O]} within %v", order, payment, shopWindow))
		} else {
			patterns = append(patterns, order, payment)
		}
	}
	// With few shops, a request must still be well within the window.
	s, err := newStream(patterns, min(requestSize*time.Second/time.Duration(shops), time.Second))
	if err != nil {
		return nil, err
	}
	s.next = func(dst []byte, index int, want *workload.Totals) []byte {
		const turnsToPay = 4
		shop, paid := index/2*7%shops, index%2
		id := index/(2*shops) + turnsToPay*(1-paid)
		if !joined {
			want.Add(2*shop+paid, index)
		} else if paid == 1 && id >= turnsToPay {
			want.Add(shop, index)
		}
		dst = append(append(dst, `{"class":"`...), []string{"order", "payment"}[paid]...)
		return fill(dst, `","shop":"s#","id":#,"amount":129.5,"currency":"EUR","city":"Toronto","items":3}`, shop, id)
	}
	return s, nil
}

// A cardRule is an aggregate that holds once a card's purchases weigh enough.
type cardRule struct {
	name, text string
	weight     func(cents int) int
	enough     int
}

var cardRules = []cardRule{
	{"count", "[card,eq,$C] having count() >= 5", func(int) int { return 1 }, 5},
	{"sum", "[card,eq,$C][amount,eq,$A] having sum($A) > 499.995", func(cents int) int { return cents }, 50_000},
}

func onAggregates(t *trial) error {
	for _, rule := range cardRules {
		rates, err := t.ratesOf(func(which int) (*stream, error) { return purchaseStream(1000/t.shrink, rule, which == 0) })
		if err != nil {
			return err
		}
		t.reportRates("1,000 keyed aggregates with "+rule.name+", in the bare engine", rates[0], "their filters alone", rates[1])
	}
	return nil
}

// purchaseStream has purchases at random shops, each of which has 16 cards.
func purchaseStream(shops int, rule cardRule, aggregated bool) (*stream, error) {
	const cards = 16
	var patterns []string
	for shop := range shops {
		text := fmt.Sprintf("[shop,eq,s%d]", shop)
		if aggregated {
			text += fmt.Sprintf("%s per $C within %v", rule.text, shopWindow)
		}
		patterns = append(patterns, text)
	}
	s, err := newStream(patterns, requestSize*time.Second/time.Duration(shops))
	if err != nil {
		return nil, err
	}
	type purchase struct {
		at           int64
		card, weight int
	}
	var window [1 << 15]purchase // a ring, from the index oldest
	oldest := 0
	r, weights := rand.New(rand.NewPCG(1, 1)), make([]int, shops*cards)
	s.next = func(dst []byte, index int, want *workload.Totals) []byte {
		card, cents, now := r.IntN(shops*cards), 1+r.IntN(20_000), s.matcher.Now()
		for ; oldest < index && window[oldest%len(window)].at+int64(shopWindow) < now; oldest++ {
			left := window[oldest%len(window)]
			weights[left.card] -= left.weight
		}
		weight := rule.weight(cents)
		if !aggregated || weights[card] < rule.enough && weights[card]+weight >= rule.enough {
			want.Add(card/cards, index)
		}
		window[index%len(window)], weights[card] = purchase{now, card, weight}, weights[card]+weight
		return fill(dst, `{"class":"payment","shop":"s#","card":"c#","amount":#.##,"currency":"EUR","city":"Toronto","items":3}`,
			card/cards, card, cents/100, cents/10%10, cents%10)
	}
	return s, nil
}

func onRanges(t *trial) error {
	sizes := [2]int{max(20_000/t.shrink, 200), 200}
	rates, err := t.ratesOf(func(which int) (*stream, error) { return tickStream(sizes[which]) })
	cost := func(rate float64) string { return fmt.Sprintf("%.0f ns", 1e9/rate) }
	t.report("Cost of a tick in a range join, with 20,000 alerts held", cost(rates[0]), "with 200: "+cost(rates[1]), rates[1]/rates[0])
	return err
}

// tickStream holds narrow ranges that came in random order. Its ticks have random
// prices, and one in ten falls in a range.
func tickStream(alerts int) (*stream, error) {
	s, err := newStream([]string{"{[class,eq,alert][lo,eq,$L][hi,eq,$H]} -> {[class,eq,tick][price,>,$L][price,<,$H]} within 1h"}, 0)
	if err != nil {
		return nil, err
	}
	r := rand.New(rand.NewPCG(1, 1))
	order := r.Perm(alerts)
	s.next = func(dst []byte, index int, want *workload.Totals) []byte {
		if index < alerts {
			return fill(dst, `{"class":"alert","lo":#,"hi":#}`, 10*order[index], 10*order[index]+2)
		}
		price := r.IntN(10 * alerts)
		if price%10 == 1 {
			want.Add(0, index)
		}
		return fill(dst, `{"class":"tick","price":#}`, price)
	}
	for range alerts {
		s.offer(1)
	}
	return s, nil
}
