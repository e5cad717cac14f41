package console_test

import (
	"strings"

	"github.com/chromedp/chromedp/kb"
)

// typeAt puts a filter in Explore's editor, and types where it has "‸".
func (p *page) typeAt(filter, keys string) {
	p.Helper()
	before, after, _ := strings.Cut(filter, "‸")
	p.fill(exploreFilter, before+after)
	p.until(`((caret) => (document.activeElement.setSelectionRange(caret, caret), true))(%s.length)`, before)
	p.keys(keys)
}

// filterIs wants this in the field that has the focus, with the caret at "‸".
func (p *page) filterIs(want string) {
	p.Helper()
	p.until(`(({ value, selectionStart, selectionEnd }) =>
		value?.slice(0, selectionStart) + "‸" + value?.slice(selectionEnd))(document.activeElement) === %s`, want)
}

// openWithNames waits until the editor knows the names of a publication.
func (p *page) openWithNames() {
	p.publish(`{"city": "Toronto", "severity": 100, "topic": "plant/7/temp", "stamp": 1, "items": [{"sku": "A1"}]}`)
	p.open("explore")
	p.see("#count", "1 match")
	p.keys("/[")
	p.see("[role=option]", "severity")
}

func suggestionsInTheMiddle(p *page) {
	p.openWithNames()
	for _, key := range []string{kb.Enter, kb.Tab} {
		for _, c := range []struct{ filter, typed, want string }{
			{"[‸, eq, 1][b, eq, 2]", "ci", "[city‸, eq, 1][b, eq, 2]"},
			{"[a, eq, 1]‸[b, eq, 2]", "[sev", "[a, eq, 1][severity, ‸[b, eq, 2]"},
			{"[city, ‸, T]", "str-pr", "[city, str-prefix‸, T]"},
			{"[city, eq, ‸][b, eq, 2]", "Tor", "[city, eq, Toronto‸][b, eq, 2]"},
			{"[a, eq, 1] ‸ 5m", "wit", "[a, eq, 1] within‸ 5m"},
		} {
			p.typeAt(c.filter, c.typed+key)
			p.filterIs(c.want)
			p.withCtrl("z")
			p.filterIs(strings.Replace(c.filter, "‸", c.typed+"‸", 1))
		}
	}
	p.until(`!location.hash.includes("filter")`)

	// A suggestion is a step of its own, apart from the typing before and after it.
	p.typeAt("[city, eq,‸", " "+kb.ArrowDown+kb.Enter+"[")
	p.withCtrl("z")
	p.filterIs("[city, eq, Toronto]‸")
	p.withCtrl("z")
	p.filterIs("[city, eq, ‸")

	// Enter runs what may be whole already. The address changes before the page shows it, which resets the editor.
	p.until(`(addEventListener("hashchange", () => (window.shownHash = location.hash)), true)`)
	for _, c := range []struct{ filter, typed string }{
		{"[severity, eq, ‸]", "10"}, {"[severity, ‸, 1]", "="}, {"[‸, eq, 1]", "city"}, {"[city, str-prefix, ‸]", "Tor"}, {"[‸, eq, 1]", "n"},
		{"[city, eq, ‸]", "ron"}, {"[a, eq, 1] * 2 by ‸", "t"},
	} {
		p.typeAt(c.filter, c.typed+kb.Enter)
		p.until(`new URLSearchParams(window.shownHash?.split("?")[1]).get("filter") === %s`, strings.Replace(c.filter, "‸", c.typed, 1))
	}
}

func suggestionsOfTheLanguage(p *page) {
	p.openWithNames()
	for _, c := range []struct{ filter, typed, want string }{
		{"[city, not ‸", "str-su", "[city, not str-suffix, ‸"},
		{"[topic, ‸", "topic-" + kb.Tab + kb.ArrowDown + kb.ArrowDown, "[topic, topic-filter, 'plant/7/#']‸"},
		{"[items, has, {[‸", "sk" + kb.Tab + "eq" + kb.Tab + "A", "[items, has, {[sku, eq, A1]‸"},
		{"[weekday(stamp), in, (sat, ‸)]", "su", "[weekday(stamp), in, (sat, sun‸)]"},
		{"[‸", "_sta" + kb.Tab + "eq" + kb.Tab + "ear", "[_start_time, eq, earliest]‸"},
		{"[a, eq, $Price] -> [a, >, 2 * ‸]", "$P", "[a, eq, $Price] -> [a, >, 2 * $Price‸]"},
		{"[a, eq, $User] having ‸", "dis" + kb.Tab + "$", "[a, eq, $User] having distinct($User‸"},
		{"[a, eq, 1] * 2 by ‸", "sta", "[a, eq, 1] * 2 by stamp‸"},
		{"[a, eq, 1] * 2 by ‸", "tim" + kb.Tab + "sta", "[a, eq, 1] * 2 by time(stamp‸"},
		{"[a, eq, 1] * 2 by t idle ‸", "nev", "[a, eq, 1] * 2 by t idle never ‸"},
	} {
		p.typeAt(c.filter, c.typed+kb.Tab)
		p.filterIs(c.want)
	}

	p.fill(exploreFilter, "[t, topic-filter, a/#][p, eq, $P] -> [p, >, 2 * $P] not {[s, not eq, '$Q']} by time(ts, 'UTC') # why")
	for role, want := range map[string]string{"comment": "# why", "reading": "time(", "variable:not(:has(*))": "$P,$P"} {
		p.until(`[...document.querySelectorAll("#explore-editor ." + %s)].map((e) => e.textContent).join() === %s`, role, want)
	}
	p.typeAt("[topic, topic-filter, ‸][p, eq, $P] -> [p, >, 2 * $P] not {[s, not eq, '$Q']} by time(ts, 'UTC') # why", "pla")
	p.see("[role=option].next", "plant/7/temp")
	p.inspect("editor-syntax")
}
