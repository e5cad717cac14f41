package console_test

import (
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

func publish(p *page) {
	p.open("publish")
	p.fill("#text", "[city, Lima] [severity, 3]")
	p.do(chromedp.KeyEvent(kb.Enter, chromedp.KeyModifiers(kb.ModifierCtrl)))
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
	p.do(chromedp.SetUploadFiles(chromedp.CSS("#file"), []string{path}))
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

	p.do(chromedp.Reload())
	p.see("#phase", "Live")
	p.until(`!(location.href + document.documentElement.outerHTML).includes(%s)`, secret)
	p.press("#forget-token")
	p.see("#token-dialog", "needs a token")
}
