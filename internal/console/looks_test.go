package console_test

import (
	"flag"
	"os"
	"path/filepath"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/testkit"
)

var (
	screenshots = flag.String("screenshots", "", "a folder for pictures of every view")
	updateDocs  = flag.Bool("update", false, "take docs/console.png again")
)

const shipped = "{[class, eq, order][id, eq, $O]} -> {[class, eq, payment][order, eq, $O]}\n" +
	"-> {[class, eq, shipment][order, eq, $O]} within 20m by at"

// looks visits each view in light, in dark and on a phone.
func looks(p *page) {
	p.open("")
	p.see("#welcome", "No publications yet")
	p.inspect("welcome")
	p.press("#load-sample")
	p.see(".match", "shop sample")
	p.failOnce("large-orders", "[class, eq, order][amount, >, 150]", "the ledger is closed for the day")
	_, err := p.broker.Create(p.Context(), client.Definition{Name: "shipped", Filter: shipped, From: "earliest"})
	p.check(err)
	_, err = p.broker.Pause(p.Context(), "shipped")
	p.check(err)

	for _, view := range []struct{ name, address, ready string }{
		{"explore", "explore", ".match"},
		{"composite", withFilter("explore", shipped), ".timeline"},
		{"absence", withFilter("explore", "{[class, eq, order]} * 4 -> !{[ok, eq, false]} within 2m by at"), ".absence"},
		{"many", withFilter("explore", "{[depot, eq, $D]} * 7 by at"), ".dense"},
		{"aggregate", withFilter("explore", "[city, eq, $C][amount, eq, $A][lower(class), eq, order] # per city\nhaving sum($A) > 600 per $C within 10m by at"), ".measures"},
		{"warning", withFilter("explore", "[city, eq, Nowhere] && [amount, >, 900]"), ".warned .mistake"},
		{"why", withFilter("why", "[class, eq, order][amount, >, 500][citty, eq, Lima]") + "&position=1", ".predicate"},
		{"subscriptions", "subscriptions", "#rows a"},
		{"subscription", "subscription?name=large-orders", ".letter"},
		{"new", "new", "#create"},
		{"publish", "publish", "#drop"},
	} {
		p.until(`location.hash = %s`, view.address)
		p.see(view.ready, "")
		p.inspect(view.name)
		if view.name == "composite" && *updateDocs {
			p.screenshot(filepath.Join(testkit.Root(p), "docs", "console.png"))
		}
	}
	p.until(`location.hash = "explore"`)
	p.fill(exploreFilter, "[class, equals, order][")
	p.see(".mistake", "equals")
	p.see("[role=option]", "amount")
	p.inspect("editor")
}

// inspect wants every field labelled, and nothing wider than the screen. It
// leaves the page wide and light.
func (p *page) inspect(view string) {
	p.Helper()
	p.until(`[...document.querySelectorAll("input, select, textarea")].every((field) => field.labels.length > 0)`)
	for _, look := range []struct {
		name, scheme, paper string
		width               int64
	}{
		{"phone", "light", "rgb(244, 246, 247)", 360},
		{"dark", "dark", "rgb(14, 20, 23)", 1180},
		{"light", "light", "rgb(244, 246, 247)", 1180},
	} {
		if !p.show(look.width, look.scheme) {
			continue
		}
		p.until(`getComputedStyle(document.documentElement).backgroundColor === %s`, look.paper)
		p.until(`document.documentElement.scrollWidth <= innerWidth`)
		if *screenshots != "" {
			p.screenshot(filepath.Join(*screenshots, view+"-"+look.name+".png"))
		}
	}
}

func (p *page) screenshot(path string) {
	p.Helper()
	p.check(os.WriteFile(path, p.picture(), 0o644))
}
