package console_test

import (
	"github.com/chromedp/chromedp/kb"

	"github.com/tidings/tidings/client"
)

func warningsAndReadings(p *page) {
	p.publish(`{"city": "Toronto"}`)
	p.open("explore")
	p.see("#count", "1 match")
	p.keys("/[low")
	p.see("[role=option]", "lower(")
	p.keys(kb.ArrowDown + kb.Tab + "ci")
	p.see("[role=option]", "city")
	p.keys(kb.ArrowDown + kb.Tab + "), lik" + kb.Tab + "tor*] hav" + kb.ArrowDown + kb.Tab)
	p.see(exploreFilter, "[lower(city), like, tor*] having ")

	p.fill(exploreFilter, "[hour(ts, 'UTC'), <, 9] # it's [early\n&& [b, eq, '<img src=x>']")
	p.see("#explore-editor-message", `Warning: "&&" joins different publications`)
	p.see("#explore-editor-message", "<img src=x>")
	p.until(`["reading", "operator", "comment", "mistake"].map((role) => document.querySelector("#explore-editor ." + role)?.textContent).join() === %s`,
		"hour(,<,# it's [early,&&")
	p.miss("[aria-invalid=true], main img")
	p.fill(exploreFilter, "[a, eq, 1]")
	p.miss(".mistake, #explore-editor-message:not(:empty)")
}

func aggregate(p *page) {
	const filter = "# large transfers\n[user, eq, $U][bytes, eq, $B]\nhaving sum($B) > 100 per $U within 1h by ts late 0s"
	p.publish(`{"ts": 1000, "user": "<b>", "bytes": 60} {"ts": 1001, "user": "<b>", "bytes": 70} {"ts": "<i>soon", "user": "a", "bytes": 1}
		{"ts": 1002, "user": "a", "bytes": 1}`)
	p.open(withFilter("explore", filter))
	p.see(".measures", "sum($B) 130 $U <b>")
	p.see(".gap", `such as "<i>soon"`)

	_, err := p.broker.Create(p.Context(), client.Definition{Name: "large", Filter: filter})
	p.check(err)
	p.open("subscriptions")
	p.until(`document.querySelector("td code")?.textContent.startsWith(%s)`, "[user, eq, $U][bytes, eq, $B] having")
}
