package console_test

import (
	"fmt"
	"strings"

	"github.com/chromedp/chromedp/kb"
)

const unpaid = "{[class, eq, order][id, eq, $O]} -> !{[class, eq, payment][order, eq, $O]} within 10m by at"

// latePayments publishes three orders, and then their payments, each dated a minute after its order.
func latePayments(p *page) {
	for n := range 3 {
		p.publish(fmt.Sprintf(`{"class": "order", "id": %d, "at": "2020-03-02T10:%d0:00Z"}`, n, 2*n))
	}
	p.open(withFilter("explore", unpaid+" idle never"))
	p.see("#caveats", "1 publication is waiting for the clock. It stands 5s behind the latest at, and moves on when a later one comes.")
	p.miss("#caveats .warning")
	for n := range 3 {
		p.publish(fmt.Sprintf(`{"class": "payment", "order": %d, "at": "2020-03-02T10:%d1:00Z"}`, n, 2*n))
	}
	// The broker's gap tells of the second only a minute after the first.
	p.see("#caveats .warning", "2 publications were left out as late, so these matches may be wrong")
	p.see("#caveats", "1 publication is held in a window that is still open")

	p.open(withFilter("explore", unpaid))
	p.see("#caveats .warning", "2 publications were left out as late")
	p.see("#caveats", "or after 1m with none")
	p.inspect("late")

	p.publish(`{"class": "order", "id": 8, "at": "soon"} {"class": "order", "id": 9, "at": "2200-01-01"}`)
	p.open(withFilter("explore", unpaid) + "&from=earliest&until=now")
	p.see("#phase", "Ended")
	p.see("#caveats", "2 publications were left out as late")
	p.see("#caveats", "1 publication was left out for having no readable time in at")
	p.see("#caveats", "1 publication was left out because at is over a minute in the future")
	p.miss("#caveats li:not(.warning)")

	// The advice mends it.
	p.open(withFilter("explore", unpaid+" late 1h"))
	p.see("#caveats", "6 publications are waiting for the clock")
	p.see("#count", "0 matches")
}

func skippedHistory(p *page) {
	p.publish(strings.Repeat(`{"old": 1}`+"\n", 463) + strings.Repeat(`{"n": 1}`+"\n", 10_000))
	p.open(withFilter("explore", "[old, eq, 1]"))
	p.see("#no-matches", "Nothing has matched in this range")
	p.see("#caveats", "Older publications were skipped. The search began with the latest 10,000")
	p.press("#caveats a")
	p.see("#count", "463 matches")
	p.miss("#caveats li")

	p.focus("#range")
	p.keys("F" + kb.Tab)
	p.see("#count", "0 matches")
	p.press("#search-all")
	p.see("#count", "463 matches")
}

func valueAgainstThreshold(p *page) {
	var text strings.Builder
	for i, bytes := range []int{20, 30, 10, 70, 5} {
		fmt.Fprintf(&text, `{"ts": %d, "user": "<b>", "bytes": %d}`, 1_600_000_000+60*i, bytes)
	}
	p.publish(text.String())
	const dots = `[...document.querySelectorAll(".threshold circle:not(.limit)")].map((dot) => dot.classList + " " + dot.textContent.split(": ")[1]).join() === %s`
	const sum = "[user, eq, $U][bytes, eq, $B] having sum($B) > %d per $U within 150s by ts late 0s idle never"
	p.open(withFilter("explore", fmt.Sprintf(sum, 100)))
	p.see("#count", "1 match")
	p.see(".threshold", "sum($B) > 100")
	key := ` against 100, for $U = "<b>"`
	p.until(dots, strings.Join([]string{"unmet 20", "unmet 50", "unmet 60", "unmet 40", "met 110", "unmet 80", "unmet 85"}, key+",")+key)
	p.until(`((line, dot) => line.y1.baseVal.value > dot.cy.baseVal.value)(document.querySelector("line.limit"), document.querySelector("circle.met"))`)
	p.inspect("threshold")

	// It shows how near a rule came that never fired, and goes on live.
	p.open(withFilter("explore", fmt.Sprintf(sum, 500)))
	p.see("#no-matches", "Nothing has matched")
	p.until(`document.querySelector(".threshold svg")?.ariaLabel === "sum($B) ran from 20 to 110, against 500"`)
	p.publish(`{"ts": 1600000250, "user": "ada", "bytes": 600}`)
	p.until(`document.querySelector("circle.met")?.textContent.endsWith(%s)`, `600 against 500, for $U = "ada"`)
	p.open("explore")
	p.see("#count", "6 matches")
	p.miss(".threshold")
}
