package console_test

import (
	"bytes"
	"compress/gzip"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/chromedp/chromedp/kb"
)

func publish(p *page) {
	p.open("publish")
	p.fill("#text", "[city, Lima] [severity, 3]")
	p.withCtrl(kb.Enter)
	p.see("#publish-outcome", "Stored 1 publication at position 1.")
	p.fill("#text", "{\"a\": 1}\n{\"a\": }")
	p.press("#publish-text button")
	p.see("#publish-outcome", "Nothing was stored: line 2")

	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err := packer.Write([]byte("city;price\r\nMontr\xe9al;1,5\r\nQu\xe9bec;2,25\r\n"))
	p.check(err)
	p.check(packer.Close())
	path := filepath.Join(p.TempDir(), "prices.csv.gz")
	p.check(os.WriteFile(path, packed.Bytes(), 0o600))
	p.chooseFile(path)
	p.press("#send-file")
	p.see("#publish-outcome", "Stored 2 publications at positions 2 to 3.")
	p.press("#publish-outcome a")
	p.see(".match", "city Montréal price 1.5")

	p.until(`((dataTransfer) => {
		dataTransfer.items.add(new File(['[{"a": 1}, {"a": 2}]'], "dropped.json"));
		return !document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
	})(new DataTransfer())`)
	p.see("#drop", "dropped.json")
	p.press("#send-file")
	p.see("#publish-outcome", "positions 4 to 5")
}

// publishOnce loses the broker's answers, as a broken connection does.
func publishOnce(p *page) {
	target, err := url.Parse(p.broker.URL)
	p.check(err)
	var losing atomic.Bool
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ModifyResponse = func(reply *http.Response) error {
		if losing.Load() && reply.Request.URL.Path == "/v1/publications" {
			_ = reply.Body.Close()
			panic(http.ErrAbortHandler)
		}
		return nil
	}
	site := httptest.NewServer(proxy)
	defer site.Close()
	defer p.navigate("about:blank")
	path := filepath.Join(p.TempDir(), "rows.csv")
	p.check(os.WriteFile(path, []byte("a,b\n1,2\n3,4\n"), 0o600))
	upload := func(outcome string) {
		p.Helper()
		p.chooseFile(path)
		p.press("#send-file")
		p.see("#publish-outcome", outcome)
	}

	p.navigate(site.URL + "/#publish")
	losing.Store(true)
	upload("It may or may not have been stored")
	losing.Store(false)
	p.fill("#text", "[between, 1]")
	p.press("#publish-text button")
	p.see("#publish-outcome", "at position 3.")
	p.reload()
	upload("at positions 1 to 2.")
	upload("at positions 4 to 5.") // once it is confirmed, sending it again is meant
}

func readingOptions(p *page) {
	const wrapped = `{"page": 1, "items": [{"a": 1}, {"a": 2}]}`
	p.open("publish")
	p.fill("#text", "when,n\n31/01/2026,1\n01/02/2026,2")
	p.press("#publish-text button")
	p.see("#publish-warnings", "to read it as one, add the option dates set to day-first")
	p.inspect("publish-warning")
	p.press("#publish-warnings button")
	p.until(`document.activeElement.name === "dates"`)

	p.fill("#text", wrapped)
	p.fill("[name=records]", "item")
	p.press("#publish-text button")
	p.see("#publish-outcome", "try the option records set to items")
	p.miss("#publish-warnings p")
	p.fill("[name=records]", "items")
	p.press(`nav a[href="#publish"]`)
	p.reload()
	p.see("#text", wrapped)
	p.see("#publish-text", "with records: items")
	p.inspect("publish-options")
	p.press("#publish-text button")
	p.see("#publish-outcome", "Stored 2 publications at positions 3 to 4. Explore It was read with records: items.")
	p.press("#publish-text button")
	p.see("#publish-outcome", "Stored 1 publication at position 5.")

	path := filepath.Join(p.TempDir(), "large.txt")
	p.check(os.WriteFile(path, []byte(strings.Repeat("x", 16<<20+1)), 0o600))
	p.chooseFile(path)
	p.press("#send-file")
	p.see("#publish-outcome", "Split it into smaller files")
}

const secret = "correct-horse-battery-staple"

func token(p *page) {
	p.open("")
	p.fill("#token", "a-wrong-one")
	p.keys(kb.Enter)
	p.see("#token-outcome", "refused")
	p.fill("#token", secret)
	p.keys(kb.Enter)
	p.see("#phase", "Live")
	p.see("#welcome", "Bearer $TIDINGS_TOKEN")

	p.reload()
	p.see("#phase", "Live")
	p.until(`!(location.href + document.documentElement.outerHTML).includes(%s)`, secret)
	p.press("#forget-token")
	p.see("#token-dialog", "needs a token")
}
