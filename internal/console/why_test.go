package console_test

import (
	"github.com/chromedp/chromedp/kb"
)

func explainPattern(p *page) {
	p.publish(`{"class": "order", "id": 1, "at": "2020-03-02T10:00:00Z"} {"class": "order", "id": 2, "at": "2020-03-02T11:00:00Z"}
		{"class": "payment", "order": 2, "at": "2020-03-02T11:01:00Z"} {"class": "order", "id": 3}`)
	p.open(withFilter("explore", unpaid))
	p.press(".match a")
	p.see("#verdict", "It fills term 1 of 2 in this match")
	p.see("#judged", "Publication @1")
	p.see(".term.filled", "Term 1 This one fills it ✓ [class")
	p.see(".term:not(.filled)", "Term 2, under “!”: must not happen Not this one")
	p.miss(".fails, .suggestion")
	p.inspect("terms")

	for position, verdict := range map[string]string{"2": "It can fill term 1 of 2", "3": "It passes term 2, so it can prevent a match", "4": "It is left out"} {
		p.fill("#position", position)
		p.keys(kb.Enter)
		p.see("#verdict", verdict)
	}

	// By itself, either order could fill either term.
	p.open(withFilter("explore", "[class, eq, order][id, eq, $A] -> [class, eq, order][id, >, $A]") + "&from=@1&until=@2")
	p.press(".match a[aria-label$=' 2']")
	p.see("#verdict", "It fills term 2 of 2")
	p.see(".term:not(.filled)", "Another fills it")

	p.open(withFilter("explore", "[class, eq, order] having count() > 2 within 1h"))
	p.press(".match a")
	p.see("#verdict", "It counts towards the aggregate")
	p.miss(".fails")
}

func misspeltName(p *page) {
	p.publish(`{"class": "order", "amount": 200, "user": {"city": "Lima"}} {"class": "shipment"}`)
	p.open(withFilter("explore", "[class, eq, ordr][amout, >, 150][lower(city), eq, lima]"))
	p.press("#why-none")
	p.see("#judged", "Publication @2")
	p.until(`[...document.querySelectorAll(".suggestion")].map((e) => e.innerText).join(" ") === %s`,
		`Did you mean "order"? Did you mean amount? Did you mean user.city?`)
	p.inspect("misspelt")
}

func noLeftovers(p *page) {
	p.publish("[n, 1]")
	p.open(withFilter("why", "[n, eq, 7]"))
	p.see("#judged", "Publication @1")
	p.fill("#why-publication", "[n, 7]")
	p.see("#verdict", "It matches")
	p.see("#judged", "As typed")

	p.publish("[n, 2]")
	p.until(`location.hash = %s`, withFilter("explore", "[n, >, 5]"))
	p.press("#why-none")
	p.see("#judged", "Publication @2")
	p.see("#verdict", "No match")

	// Nor does one stand in for another that cannot be loaded.
	for _, ask := range []func(){
		func() { p.fill("#position", "9"); p.keys(kb.Enter) },
		func() { p.until(`location.hash = %s`, withFilter("why", "[n, >, 0]")+"&position=9") },
	} {
		p.press("#latest button")
		p.see("#judged", "Publication @2")
		ask()
		p.see("#pick-outcome", "no such publication")
		p.see("#verdict", "No verdict yet")
		p.until(`document.querySelector("#why-publication").value === ""`)
	}
}
