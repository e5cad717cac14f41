package console_test

import (
	"strings"

	"github.com/chromedp/chromedp/kb"

	"github.com/tidings/tidings/client"
)

// survives checks something after going elsewhere and back, and again after reloading.
func (p *page) survives(check func()) {
	p.Helper()
	p.until(`location.hash = "publish"`)
	p.see("#drop", "")
	p.until(`history.back(), true`)
	p.miss("#drop")
	check()
	p.reload()
	check()
}

func backAndReload(p *page) {
	p.publish("[n, 0]")
	p.open("explore?from=now")
	p.see("#phase", "Live")
	p.publish(strings.Repeat("[n, 1] [m, 2]\n", 60))
	p.until(`document.querySelectorAll(".match").length === 60`)
	p.fill(exploreFilter, "[unsent, eq, 1]")
	p.scrollTo(900)
	p.survives(func() {
		p.see("#count", "60 matches")
		p.see(exploreFilter, "[unsent, eq, 1]")
		p.until(`scrollY === 900`)
	})

	// Back from a search that was run shows the filter that its matches belong to.
	p.press(exploreFilter)
	p.see("#count", "0 matches")
	p.until(`history.back(), true`)
	p.see("#count", "60 matches")
	p.until(`document.querySelector(%s).value === ""`, exploreFilter)

	p.open(withFilter("why", "[n, eq, 0]") + "&position=1")
	p.see("#verdict", "It matches")
	p.fill("#why-editor textarea", "[typed, eq, 7]")
	p.fill("#why-publication", "[typed, 7]")
	p.survives(func() {
		p.see("#latest", "n 1")
		p.see("#why-editor textarea", "[typed, eq, 7]")
		p.see("#why-publication", "[typed, 7]")
		p.see("#verdict", "It matches")
	})

	p.open("new")
	p.fill("#create-editor textarea", "[a, eq, 1]")
	p.fill("#create-name", "half-done")
	p.focus("#create [name=kind]")
	p.keys(kb.ArrowDown)
	p.fill("#create [name=url]", "https://example.com/hook")
	p.fill("#create [name=secret]", secret)
	p.survives(func() {
		p.see("#create-editor pre", "[a, eq, 1]")
		p.see("#create-name", "half-done")
		p.see("#create [name=url]", "https://example.com/hook")
	})
	p.until(`!JSON.stringify(sessionStorage).includes(%s)`, secret)
}

// typingAfterRun gives the page no pause between Run and the next key.
func typingAfterRun(p *page) {
	p.publish("[a, 1]\n[a, 2]")
	p.open("explore")
	p.see("#count", "2 matches")
	p.fill(exploreFilter, "[a, eq, 1]")
	p.until(`document.activeElement.form.requestSubmit(), document.execCommand("insertText", false, "[b, eq, 2]")`)
	p.see("#count", "1 match")
	p.see(exploreFilter, "[a, eq, 1][b, eq, 2]")
}

// editOutlastsAConflict reloads before Apply, which must not hide the other change.
func editOutlastsAConflict(p *page) {
	const filter, mine = "#change-editor textarea", "[mine, eq, 1]"
	_, err := p.broker.Create(p.Context(), client.Definition{Name: "shared", Filter: "[first, eq, 1]"})
	p.check(err)
	p.open("subscription?name=shared")
	p.see(filter, "first")
	p.fill(filter, mine)
	_, _, err = p.broker.Put(p.Context(), client.Definition{Name: "shared", Filter: "[theirs, eq, 1]"}, client.PutOptions{})
	p.check(err)
	p.survives(func() { p.see(filter, mine) })
	p.press(filter)
	p.see("#change-outcome", "[theirs, eq, 1]")
	p.see(filter, mine)
	p.press(filter)
	p.see("#change-outcome", "Version 3")
	if got := p.subscription("shared").Filter; got != mine {
		p.Errorf("the filter is %s", got)
	}
}
