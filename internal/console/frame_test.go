package console_test

import (
	"encoding/json"
	"os/exec"
	"strconv"

	"github.com/chromedp/chromedp/kb"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/testkit"
)

// click is the first or second click of the mouse at one place.
func (p *page) click(selector string, count int64) {
	p.Helper()
	p.focus(selector)
	var at [2]int
	p.check(json.Unmarshal([]byte(p.evaluate(script(
		`(({ x, y }) => JSON.stringify([x + 8 | 0, y + 8 | 0]))(document.querySelector(%s).getBoundingClientRect())`, selector))), &at))
	p.mouse(at[0], at[1], count)
}

// doubleClick lets the broker answer between the two clicks, as a quick one does.
func doubleClick(p *page) {
	p.open("publish")
	p.fill("#text", "[n, 1]")
	p.click("#publish-text button", 1)
	p.see("#publish-outcome", "at position 1.")
	p.click("#publish-text button", 2)
	p.miss("[aria-busy]")
	p.see("#publish-outcome", "at position 1.")
	p.press("#publish-text button")
	p.see("#publish-outcome", "at position 2.")

	_, err := p.broker.Create(p.Context(), client.Definition{Name: "twice", Filter: "[n, >, 0]"})
	p.check(err)
	for view, button := range map[string]string{"subscriptions": "#rows button", "subscription?name=twice": "#pause"} {
		p.open(view)
		p.see(button, "Pause")
		p.click(button, 1)
		p.see(button, "Resume")
		p.click(button, 2)
		p.miss("[aria-busy]")
		if state := p.subscription("twice").State; state != "paused" {
			p.Errorf("%s: a double click left it %s", view, state)
		}
		_, err = p.broker.Resume(p.Context(), "twice")
		p.check(err)
	}
}

// signal goes through a shell, since Go names these signals on only some systems.
func (p *page) signal(name string) {
	p.Helper()
	p.check(exec.Command(testkit.Program(p, "sh"), "-c", "kill -"+name+" "+strconv.Itoa(p.broker.PID())).Run())
}

func frozenBroker(p *page) {
	p.publish("[n, 1]")
	p.open("explore")
	p.see("#phase", "Live")
	p.signal("STOP")
	p.see("#phase", "Reconnecting")
	p.see("#offline", "does not answer")
	p.inspect("frozen")
	p.signal("CONT")
	p.publish("[n, 2]")
	p.see("#phase", "Live")
	p.see("#count", "2 matches")
	p.miss("#offline")

	// This view asks the broker nothing by itself.
	p.press(`nav a[href="#publish"]`)
	p.broker.Kill()
	p.see("#offline", "does not answer")
	p.broker.Start()
	p.miss("#offline")
}

func choiceOfSpace(p *page) {
	p.broker.Client = p.clientAs(secret)
	_, err := p.broker.CreateSpace(p.Context(), "eu", client.SpaceSettings{})
	p.check(err)
	p.publish("[home, 1]")
	p.open("publish")
	p.fill("#token", secret)
	p.keys(kb.Enter)
	p.fill("#text", "[draft, 1]")
	p.see("#space-choice", "Space")
	p.focus("#space")
	p.keys("e")
	p.until(`location.href === %s`, p.broker.URL+"/spaces/eu/#publish")
	p.until(`document.querySelector("#space")?.value === "eu" && document.querySelector("#text").value === ""`)
	p.fill("#text", "[abroad, 1]")
	p.press("#publish-text button")
	p.see("#publish-outcome", "at position 1.")
	p.press(`nav a[href="#explore"]`)
	p.see(".match", "abroad 1")
	p.inspect("space")
	p.focus("#space")
	p.keys("d")
	p.see(".match", "home 1")
	p.until(`location.href === %s`, p.broker.URL+"/#explore")

	p.press("#forget-token")
	p.see("#token-dialog", "needs a token")
	p.navigate(p.broker.URL + "/spaces/eu/")
	p.see("#token-dialog", "needs a token")

	// A token of the space is shown where it is, and nothing of the others.
	eu, err := client.New(p.broker.URL, client.WithToken(secret), client.WithSpace("eu"))
	p.check(err)
	made, err := eu.CreateToken(p.Context(), client.TokenRequest{Name: "reader", Scopes: []string{"watch"}})
	p.check(err)
	p.fill("#token", made.Secret)
	p.keys(kb.Enter)
	p.see(".match", "abroad 1")
	p.see("#space-choice", "Space")
	p.until(`document.querySelector("#space").textContent === "eu"`)
}
