package console_test

import (
	"github.com/chromedp/chromedp/kb"

	"github.com/tidings/tidings/client"
)

func createAndChange(p *page) {
	const filter, apply = "#change-editor textarea", "#change .primary"
	p.open(withFilter("explore", "[v, >, 2]"))
	p.press("#subscribe")
	p.fill("#create-name", "urgent")
	p.keys(kb.Enter)
	p.see("#figures", "Backlog 0")
	p.publish("[v, 3]\n[v, 1]\n[v, 4]")
	p.see("#figures", "Backlog 2")
	p.until(`/Rate[\d.]*[1-9][\d.]*\/s/.test(document.querySelector("#figures").textContent)`)

	p.fill(filter, "[v, >, 3]")
	p.press(apply)
	p.see("#change-outcome", "Version 2 took effect after position 3")

	// A change of consumer with notifications in doubt shows that the chosen level counts.
	_, err := p.broker.Pull(p.Context(), "urgent", client.PullRequest{Lease: client.Duration(patience)})
	p.check(err)
	p.fill("#change [name=inbox]", "ops")
	p.focus("#continuity")
	p.keys("at-m")
	p.press(apply)
	p.see("#change-outcome", "Version 3 took effect")
	pulled, err := p.broker.Pull(p.Context(), "ops", client.PullRequest{})
	if err != nil || len(pulled.Notifications) != 1 || pulled.Notifications[0].Kind != client.Gap {
		p.Errorf("the new consumer got %+v, %v; want a gap", pulled, err)
	}

	// The form follows changes made elsewhere, but never at the cost of an edit, or of theirs.
	_, err = p.broker.Update(p.Context(), "urgent", client.Change{Filter: "[followed, isPresent]"})
	p.check(err)
	p.see(filter, "[followed, isPresent]")
	p.fill(filter, "[mine, isPresent]")
	_, err = p.broker.Update(p.Context(), "urgent", client.Change{Filter: "[theirs, isPresent]"})
	p.check(err)
	p.see("#figures", "Version 5")
	p.see(filter, "[mine, isPresent]")
	p.press(apply)
	p.see("#change-outcome", "Someone changed it first")
	p.see("#change-outcome", "version 5: Filter: [theirs, isPresent]")
	p.see(filter, "[mine, isPresent]")
	p.press(apply)
	p.see("#change-outcome", "Version 6 took effect")

	p.press("nav a[href='#subscriptions']")
	p.press("#rows button")
	p.see("#rows .badge", "paused")
	if state := p.subscription("urgent").State; state != "paused" {
		p.Errorf("the subscription is %s", state)
	}
	p.keys(kb.Enter)
	p.see("#rows .badge", "active")

	p.press("#rows a")
	p.press("#delete")
	p.press("#confirm-delete")
	p.see("#no-subscriptions", "No subscriptions")
}

func (p *page) create(d client.Definition) {
	p.Helper()
	_, err := p.broker.Create(p.Context(), d)
	p.check(err)
}

// failOnce subscribes, and makes a dead letter of the first match in history.
func (p *page) failOnce(name, filter, reason string) {
	p.Helper()
	p.create(client.Definition{Name: name, Filter: filter, From: "earliest", Policy: client.Policy{MaxAttempts: 1}})
	pulled, err := p.broker.Pull(p.Context(), name, client.PullRequest{Wait: client.Duration(patience)})
	p.check(err)
	p.check(p.broker.Ack(p.Context(), name, pulled.Receipt, client.Failure{Subscription: name, Seq: 1, Error: reason}))
}

func deadLetters(p *page) {
	p.publish("[id, 9007199254740993]")
	p.failOnce("billing", "[id, isPresent]", "<b>no such account</b>")
	p.open("subscriptions")
	p.see("#rows .figure.error", "1")
	p.press("#rows a")
	p.see("#dead-letters", "seq 1 <b>no such account</b>")
	p.see("#dead-letters", "id 9007199254740993")
	p.see("#figures", "Acknowledged 0")
	p.press("#dead-letters button")
	p.see("#redrive-outcome", "1 dead letter went back")
	p.see("#dead-note", "None")
	if s := p.subscription("billing"); s.Backlog != 1 || s.DeadLetters != 0 {
		p.Errorf("after the redrive: %+v", s)
	}
	p.see("#figures", "Backlog 1")
	p.see("#figures", "Acknowledged 0")
	pulled, err := p.broker.Pull(p.Context(), "billing", client.PullRequest{Wait: client.Duration(patience)})
	p.check(err)
	p.check(p.broker.Ack(p.Context(), "billing", pulled.Receipt))
	p.see("#figures", "Acknowledged 1")
}
