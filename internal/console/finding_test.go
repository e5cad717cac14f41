package console_test

import (
	"fmt"

	"github.com/chromedp/chromedp/kb"

	"github.com/tidings/tidings/client"
)

func amongThousands(p *page) {
	var many []client.Definition
	for i := range 5000 {
		many = append(many, client.Definition{Name: fmt.Sprintf("s%04d", i), Filter: fmt.Sprintf("[shelf, eq, %d]", i)})
	}
	p.check(p.broker.CreateAll(p.Context(), many))
	p.publish("[id, 1]")
	p.failOnce("unlucky", "[id, isPresent]", "no such account")
	turn := func(button, first string) {
		p.Helper()
		p.press(button)
		p.see("#rows tr:first-child a", first)
	}

	p.open("subscriptions")
	p.see("#total", "5,001 subscriptions")
	turn("#next-page", "s0050")
	turn("#next-page", "s0100")
	turn("#previous-page", "s0050")
	turn("#previous-page", "s0000")
	p.see("#previous-page[aria-disabled=true]", "")
	turn("#last-page", "unlucky")
	p.see("#next-page[aria-disabled=true]", "")

	// Previous needs no memory of the way here.
	p.open("subscriptions?after=s2999")
	p.see("#total", "5,001")
	turn("#previous-page", "s2950")
	turn("#first-page", "s0000")

	p.fill("#wanted", "EQ, 47")
	p.keys(kb.Enter)
	p.see("#total", "111 subscriptions with “EQ, 47”")
	turn("#last-page", "s4789")
	turn("#previous-page", "s4739")
	p.inspect("search")

	p.focus("#only")
	p.keys("f")
	p.see("#no-subscriptions", "No subscription fits")
	p.fill("#wanted", " ")
	p.keys(kb.Enter)
	p.see("#total", "1 failing subscription")
	p.see("#rows", "unlucky")
	p.see("#rows .badge", "failing")
	p.miss("#pager")

	p.open("subscription?name=nobody")
	p.see("#detail-outcome", "nobody")
	p.miss("#delete")
}
