package console_test

import (
	"net/url"
	"strings"

	"github.com/chromedp/chromedp/kb"
)

const exploreFilter = "#explore-editor textarea"

func withFilter(view, filter string) string { return view + "?filter=" + url.QueryEscape(filter) }

func firstVisit(p *page) {
	p.open("")
	p.see("#welcome", "curl "+p.broker.URL+"/v1/publications -d '[class, accident]")
	p.press("#load-sample")
	p.miss("#welcome")
	p.see(".match", "shop sample")
	p.until(`document.querySelectorAll(".bars i[style*='%%']").length > 30`)

	for term, label := range map[string]string{"%21": "none by then +10m", "shipment": "shipment +", "login": "login +"} {
		p.press("#examples a[href*='" + term + "']")
		p.see(".timeline", label)
	}
	p.press("#examples a[href*='having']")
	p.see(".measures", "sum($A)")
}

func editor(p *page) {
	p.publish(`{"city": "Toronto", "user": {"a.b": "007"}, "severity": 3}`)
	p.open("explore")
	p.see("#count", "1 match")
	p.keys("/[ci")
	p.see("[aria-selected=true]", "city")
	p.keys(kb.Tab + "eq" + kb.Enter)
	p.see("[role=option]", "Toronto")
	p.keys(kb.ArrowDown + kb.Enter + "[a.b")
	p.see("[aria-selected=true]", "user.'a.b'")
	p.keys(kb.Enter + "eq" + kb.Tab + kb.ArrowDown + kb.Tab + kb.Enter)
	p.see(exploreFilter, "[city, eq, Toronto][user.'a.b', eq, '007']")
	p.until(`location.hash.includes("Toronto")`)
	p.see("#count", "1 match")

	p.fill(exploreFilter, "[a, eq, 1]\n['😀😀😀😀', equals, 2]")
	p.until(`document.querySelector(".mistake")?.textContent === "equals"`)
	p.see("#explore-editor-message", `did you mean "eq"?`)
	p.fill(exploreFilter, "[a, eq, 1]")
	p.miss(".mistake, [aria-invalid=true]")
}

func pastIntoLive(p *page) {
	p.publish("[n, 1] [v, 5]\n[n, 2] [v, 0]\n[n, 3] [v, 7]")
	p.open(withFilter("explore", "[v, >, 2]"))
	p.see("#phase", "Live")
	p.see("#count", "2 matches")
	p.publish("[n, 4] [v, 9]")
	p.see("#matches li:first-child", "n 4")
	p.see("#matches li:nth-child(2)", "History ends here")

	p.broker.Kill()
	p.see("#phase", "Reconnecting")
	p.see("#offline", "does not answer")
	p.broker.Start()
	p.publish("[n, 5] [v, 9]")
	p.see("#matches li:first-child", "n 5")
	p.see("#count", "4 matches")
	p.miss("#offline")

	p.focus("#range")
	p.keys("C")
	p.fill("#from", "@2")
	p.fill("#until", "@4")
	p.keys(kb.Enter)
	p.see("#phase", "Ended")
	p.see("#count", "2 matches")
	p.fill("#from", "yesterday")
	p.keys(kb.Enter)
	p.see("#explore-outcome", "not a point in the journal")
}

func flood(p *page) {
	p.publish(strings.Repeat(`{"n": 1}`+"\n", 12_000))
	p.open("explore")
	p.see("#phase", "Live")
	p.see("#count", "10,000 matches")
	p.until(`document.querySelectorAll("#matches li").length === 100`)

	p.press("#hold")
	p.publish("[n, 2]")
	p.see("#count", "10,001 matches")
	p.see("#matches li:first-child", "History ends here")
	p.press("#hold")
	p.see("#matches li:first-child", "n 2")
}

func textStaysAsPublished(p *page) {
	p.publish(`{"z": 9007199254740993, "2": 1.50, "1": "5", "__proto__": 1e3, "<b>": "<img src=x onerror=alert(1)>", "r": "a\u202eb", "o": {"k": [1.0, "]\"}"]}}`)
	p.open("explore")
	p.see(".match", `z 9007199254740993 2 1.50 1 "5" __proto__ 1e3 <b> <img src=x onerror=alert(1)> r a\u202eb`)
	p.press(".match summary")
	p.see(".match pre", `"o": { "k": [ 1.0, "]\"}" ] }`)
	p.until(`!document.querySelector("main img")`)

	p.open(withFilter("why", "[z, eq, 9007199254740993]"))
	p.see("#verdict", "It matches")
}

func whyNot(p *page) {
	p.publish(`{"city": "Lima", "severity": 4}`)
	p.publish(`{"city": "Toronto", "severity": "5"}`)
	p.open(withFilter("explore", "[city, eq, Toronto][severity, >, 2]"))
	p.press("#why-none")
	p.see("#verdict", "No match: 1 of 2 hold")
	p.see(".holds", "✓ [city")
	p.see(".fails", "✗ [severity")
	p.see(".fails .hint", "text")

	p.fill("#position", "1")
	p.keys(kb.Enter)
	p.see(".fails", "Lima")
	p.fill("#position", "3")
	p.keys(kb.Enter)
	p.see("#pick-outcome", "the latest is at position 2")
	p.fill("#why-publication", "[city, Toronto] [severity, 3]")
	p.see("#verdict", "It matches")
}
