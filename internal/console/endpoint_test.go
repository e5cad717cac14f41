package console_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"

	"github.com/chromedp/chromedp/kb"

	"github.com/tidings/tidings/client"
)

func webhook(p *page) {
	var mended atomic.Bool
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a short one gets another answer, which the story notices
		switch text := string(body); {
		case !mended.Load():
			http.Error(w, "<b>database down</b>", http.StatusInternalServerError)
		case strings.Contains(text, `"test":true`) && strings.Contains(text, "9007199254740993"):
			_, _ = io.WriteString(w, "a test") // the page shows what came
		case strings.Contains(text, `"replay":true`):
			_, _ = io.WriteString(w, "a replay")
		}
	}))
	defer receiver.Close()
	p.open(withFilter("new", "[v, isPresent]"))
	p.fill("#create-name", "hook")
	p.fill("#create [name=max_attempts]", "1")
	p.focus("#create [name=kind]")
	p.keys(kb.ArrowDown + kb.Tab + receiver.URL + kb.Enter)
	p.see("#change [name=url]", receiver.URL)
	p.see("#no-attempts", "None yet")
	p.publish("[v, 1]")
	p.see("#notes .error", "500")
	p.see(".attempt", "seq 1")
	p.see(".attempt code", "<b>database down</b>")
	p.miss("#held")

	p.fill("#test-publication", `{"v": 9007199254740993}`)
	p.keys(kb.Enter)
	p.see("#test-outcome.failed", "<b>database down</b>")
	mended.Store(true)
	p.keys(kb.Enter)
	p.see("#test-outcome", "answered 200")
	p.see("#test-outcome", "a test")

	p.fill("#replay-from", "yesterday")
	p.keys(kb.Enter)
	p.see("#replay-outcome.failed", "yesterday")
	p.fill("#replay-from", "earliest")
	p.keys(kb.Enter)
	p.see(".attempt:first-child", "a replay")
	p.see("#figures", "Acknowledged 1")
	p.until(`scrollTo(0, 0), true`)
	p.inspect("webhook")
}

func stoppedReplay(p *page) {
	// A replay keeps about 1 MiB ahead of its consumer, so this one cannot finish.
	p.publish(strings.Repeat(`{"v": "`+strings.Repeat("x", 100_000)+`"}`+"\n", 60))
	p.create(client.Definition{Name: "s", Filter: "[v, isPresent]"})
	p.open("subscription?name=s")
	p.fill("#replay-from", "earliest")
	p.keys(kb.Enter)
	p.see("#stop-replays", "Stop 1 unfinished replay")
	p.press("#stop-replays")
	p.see("#replay-outcome", "Stopped 1 replay")
	p.miss("#stop-replays, #attempts")
}

func holding(p *page) {
	p.create(client.Definition{Name: "unpaid", Filter: "{[class, eq, order][id, eq, $O]} -> !{[class, eq, payment][order, eq, $O]} within 1h"})
	p.create(client.Definition{Name: "paid", Filter: "{[class, eq, order][id, eq, $O]} -> {[class, eq, payment][order, eq, $O]} within 1h"})
	p.create(client.Definition{Name: "spent", Filter: "[user, eq, $U][amount, eq, $A] having sum($A) > 100 per $U within 1h"})
	p.open("subscription?name=paid")
	p.see("#held-note", "Nothing")
	p.publish(`{"class": "order", "id": 9007199254740993, "user": "<b>", "amount": 30} {"class": "order", "id": 2, "user": "<b>", "amount": 12}`)
	p.see("#held-count", "2 publications in 2 groups")
	p.see(".held-key", "$O 9007199254740993 Has 1 of 2; waits for [class, eq, payment][order, eq, $O] @1")
	p.inspect("holding")

	p.open("subscription?name=unpaid")
	p.see(".held-key", "is called off by [class, eq, payment]")
	p.open("subscription?name=spent")
	p.see(".held-key", "$U <b> sum($A) 42 @1 @2")
	p.press(".held-key a")
	p.see("#why-publication", "9007199254740993")
}
