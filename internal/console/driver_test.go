package console_test

import (
	"context"
	"regexp"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// A driver works a tab, and fails the test if it cannot.
type driver interface {
	navigate(address string)
	reload()
	// evaluate takes JavaScript that gives a string.
	evaluate(expression string) string
	keys(keys string)
	withCtrl(key string)
	// mouse makes the first or second click at a place.
	mouse(x, y int, count int64)
	chooseFile(path string)
	// show sets the width and the colour scheme, if it can.
	show(width int64, scheme string) bool
	picture() []byte
}

// betweenPages finds the errors of a tab that is leaving one page for another, after which the caller tries again.
var betweenPages = regexp.MustCompile(`navigated or closed|context was destroyed|Cannot find (default execution )?context`)

type chromiumTab struct{ p *page }

func (c chromiumTab) navigate(address string) { c.p.do(chromedp.Navigate(address)) }
func (c chromiumTab) reload()                 { c.p.do(chromedp.Reload()) }
func (c chromiumTab) picture() []byte         { return run(c.p, chromedp.CaptureScreenshot()) }

func (c chromiumTab) evaluate(expression string) string {
	ctx, cancel := context.WithTimeout(c.p.tab, patience)
	defer cancel()
	text, err := chromedp.Run(ctx, chromedp.Evaluate[string](expression))
	if err != nil && !betweenPages.MatchString(err.Error()) {
		c.p.Fatal(err)
	}
	return text
}

func (c chromiumTab) chooseFile(path string) {
	c.p.do(chromedp.SetUploadFiles(chromedp.CSS("#file"), []string{path}))
}

// keys sends each character with its key, as a keyboard does. chromedp.KeyEvent
// sends it apart, where the page cannot prevent it.
func (c chromiumTab) keys(keys string) {
	for _, key := range keys {
		events := kb.Encode(key)
		down, up := events[0], events[len(events)-1]
		down.Text = events[1].Text
		c.send(down, up)
	}
}

func (c chromiumTab) withCtrl(key string) {
	events := kb.Encode(rune(key[0]))
	down, up := events[0], events[len(events)-1]
	down.Modifiers = 2
	c.send(down, up)
}

func (c chromiumTab) send(events ...*input.DispatchKeyEventParams) {
	for _, event := range events {
		_, err := chromedp.Call(c.p.tab, input.DispatchKeyEvent, *event)
		c.p.check(err)
	}
}

func (c chromiumTab) mouse(x, y int, count int64) {
	for _, event := range []input.DispatchMouseEventParams{{Type: "mousePressed"}, {Type: "mouseReleased"}} {
		event.X, event.Y, event.Button, event.ClickCount = float64(x), float64(y), "left", count
		_, err := chromedp.Call(c.p.tab, input.DispatchMouseEvent, event)
		c.p.check(err)
	}
}

func (c chromiumTab) show(width int64, scheme string) bool {
	c.p.do(chromedp.EmulateViewport(width, 766))
	_, err := chromedp.Call(c.p.tab, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	c.p.check(err)
	return true
}
