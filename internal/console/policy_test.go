package console_test

import (
	"fmt"
	"os/exec"
	"strings"

	"github.com/chromedp/chromedp/kb"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/testkit"
)

const applyChange = "#change .primary"

func policy(p *page) {
	p.open(withFilter("new", "[v, isPresent]"))
	p.fill("#create-name", "s")
	p.fill("#create-from", "earliest")
	p.fill("#create-until", "@99")
	p.fill("#create [name=max_attempts]", "3")
	p.fill("#create [name=expires]", "2100-06-15T12:00Z")
	p.focus("#create [name=consumer]")
	p.keys("e")
	p.press("#create .primary")
	p.see("#settings", "Range from earliest, until @99")
	p.see("#settings", "Attempts 3, then a dead letter")
	p.see("#settings", "2100")
	p.see("#settings", "filter exactly-once, consumer exactly-once, policy exactly-once")

	p.fill("#change [name=max_attempts]", "7")
	p.focus("#change [name=expires]")
	p.until(`document.activeElement.select(), document.execCommand("delete")`)
	p.focus("#change [name=filter]")
	p.keys("at-m")

	// The edit outlasts a reload, and a change that someone else makes meanwhile outlasts the edit.
	_, err := p.broker.Update(p.Context(), "s", client.Change{Filter: "[w, isPresent]", Policy: client.Policy{MaxAttempts: 4, PauseAfter: "5d"}})
	p.check(err)
	p.reload()
	p.see("#change [name=max_attempts]", "7")
	p.press(applyChange)
	p.see("#change-outcome", "Attempts before a dead letter: 4")
	p.press(applyChange)
	p.see("#settings", "Expires never")
	want := client.Policy{MaxAttempts: 7, PauseAfter: "5d", Continuity: client.Continuity{
		Filter: client.AtMostOnce, Consumer: client.ExactlyOnce, Policy: client.ExactlyOnce,
	}}
	if s := p.subscription("s"); s.Policy != want || s.Filter != "[w, isPresent]" {
		p.Errorf("the subscription is %+v", s)
	}

	p.fill("#change [name=expires]", "soon")
	p.keys(kb.Enter)
	p.see("#change-outcome", "must be an instant")
	p.press("#undo-edit")
	p.until(`document.querySelector("#change [name=expires]").value === ""`)
}

// waitingChange also changes a chain, which must stay one.
func waitingChange(p *page) {
	p.create(client.Definition{Name: "slow", Filter: "[v, isPresent]"})
	p.create(client.Definition{Name: "other", Filter: "[w, eq, 1]", Consumer: client.Consumer{Publish: true, Template: `{"x":1}`}})
	p.publish("[v, 1]")
	pulled, err := p.broker.Pull(p.Context(), "slow", client.PullRequest{Wait: client.Duration(patience), Lease: client.Duration(patience)})
	p.check(err)

	p.open("subscription?name=slow")
	// The usual wait could run out on a busy machine.
	p.until(`((send) => window.fetch = (url, o) => send(url, o.method === "PATCH" ? {...o, body: o.body.replace("{", '{"wait": "1m",')} : o))(fetch)`)
	p.fill("#change [name=inbox]", "green")
	p.focus("#continuity")
	p.keys("e")
	p.press(applyChange)
	p.see("#notes", "A change waits to the inbox green")

	p.until(`location.hash = "subscription?name=other"`)
	p.see("#change-editor textarea", "[w, eq, 1]")
	p.miss("#change[aria-busy], #change-outcome:not(:empty)")
	p.fill("#change-editor textarea", "[w, eq, 2]")
	p.press(applyChange)
	p.see("#change-outcome", "Version 2 took effect")
	if s := p.subscription("other"); !s.Consumer.Publish || s.Consumer.Template != `{"x":1}` {
		p.Errorf("the chain became %+v", s.Consumer)
	}
	if p.subscription("slow").Pending == nil {
		p.Error("the first change is no longer waiting")
	}

	p.check(p.broker.Ack(p.Context(), "slow", pulled.Receipt))
	p.until(`location.hash = "subscription?name=slow"`)
	p.see("#change-editor textarea", "[v, isPresent]")
	p.see("#change-outcome", "Version 2 took effect after position 1")
	p.see("#change [name=inbox]", "green")
}

func droppedLetters(p *page) {
	// Dead letters get an eighth of the memory.
	p.broker.Stop()
	p.broker.Prepare = func(c *exec.Cmd) { c.Env = append(c.Environ(), "GOMEMLIMIT=128MiB") }
	p.broker.Start()
	const count = 24
	p.create(client.Definition{Name: "s", Filter: "[n, isPresent]", Policy: client.Policy{MaxAttempts: 1}})
	for n := range count {
		p.publish(fmt.Sprintf(`{"n": %d, "text": %q}`, n, strings.Repeat("x", 900_000)))
		pulled, err := p.broker.Pull(p.Context(), "s", client.PullRequest{Wait: client.Duration(patience)})
		p.check(err)
		p.check(p.broker.Ack(p.Context(), "s", pulled.Receipt, client.Failure{Subscription: "s", Seq: pulled.Notifications[0].Seq}))
	}
	testkit.Eventually(p, "the last dead letter", func() bool { return p.subscription("s").Backlog == 0 })
	dropped := p.subscription("s").DeadLettersDropped
	if dropped == 0 {
		p.Fatal("all the dead letters fitted")
	}
	p.open("subscriptions")
	p.see("#rows", fmt.Sprintf("%d, and %d dropped", count-dropped, dropped))
	p.press("#rows a")
	p.see("#figures", fmt.Sprint("Dead letters dropped ", dropped))
	p.see("#figures", "Acknowledged 0")
	p.see("#dropped-note", "cannot be redriven")
}
