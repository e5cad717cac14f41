package console_test

import (
	"fmt"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

func (p *page) moveTo(zone string) {
	p.Helper()
	if p.tab == nil {
		p.Skip("only Chromium can be told its zone")
	}
	_, err := chromedp.Call(p.tab, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: zone})
	p.check(err)
}

func ownTimes(p *page) {
	p.moveTo("Asia/Tokyo")
	for i, class := range []string{"order", "payment", "tick"} {
		minute := []int{0, 3, 50}[i]
		p.publish(fmt.Sprintf(`{"class": %q, "id": 1500000000, "@timestamp": "2020-03-02T10:%02[2]d:00Z", "created-at": "02/Mar/2020:10:%02[2]d:00 +0000",
			"pg": "2020-03-02 10:%02[2]d:00+00", "meta": {"ts": %d}}`, class, minute, 1_583_143_200_000+60_000*minute))
	}
	p.open(withFilter("explore", "[class, in, (order, tick)] -> ![class, eq, refund] within 5m by @timestamp"))
	p.see(".timeline", "2020, 19:00:00 none by then +5m")
	for i, by := range []string{"@timestamp", "created-at", "pg", "time(meta.ts)"} {
		// Each search names its variable differently, so that it is not mistaken for the one before.
		name := fmt.Sprint("$V", i)
		p.until(`location.hash = %s`, withFilter("explore", "[class, eq, order][id, eq, "+name+"] -> [class, in, (payment, tick)] within 5m by "+by))
		p.see(".composite", name+" 1500000000 order Mar 2, 2020, 19:00:00 payment +3m")
	}

	p.until(`location.hash = "explore"`)
	p.until(`[...document.querySelectorAll("#axis option")].map((o) => o.value).join() === ",id,@timestamp,created-at,pg,meta.ts"`)
	p.until(`document.querySelector("#axis").value === "@timestamp"`)
	p.focus("#axis")
	p.keys(kb.End)
	p.until(`document.querySelector("#axis").value === "meta.ts"`)
	p.see("#plot", "2020, 19:00:00")
}

// rangeInOwnZone types the time that a row shows.
func rangeInOwnZone(p *page) {
	p.moveTo("Asia/Tokyo")
	p.publish("[n, 1]")
	p.open("explore")
	p.see(".match", "n 1")
	shown := p.evaluate(`((time) => new Date(time.dateTime).toLocaleDateString("sv") + " " + time.innerText)(document.querySelector(".match time"))`)
	p.focus("#range")
	p.keys("C")
	p.see("#range-zone", "Asia/Tokyo, like the rows")
	p.fill("#from", shown)
	p.fill("#until", "now")
	p.keys(kb.Enter)
	p.see("#phase", "Ended")
	p.see("#count", "1 match")
	p.inspect("range")

	p.moveTo("America/Lima")
	p.reload()
	p.see("#range-zone", "is in Asia/Tokyo; the rows are in America/Lima")
	p.see("#count", "1 match")
}
