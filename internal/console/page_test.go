package console_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/cli"
	"github.com/tidings/tidings/internal/testkit"
	"github.com/tidings/tidings/internal/testkit/process"
)

func TestMain(m *testing.M) { process.Main(m, cli.Main) }

const patience = 90 * time.Second

// TestInChromium starts one browser, and gives each story a tab and a broker.
func TestInChromium(t *testing.T) {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testkit.Program(t, "chromium")), chromedp.DisableGPU, chromedp.WSURLReadTimeout(patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	allocator, release := chromedp.NewExecAllocator(t.Context(), options...)
	defer release()
	browser, quit := chromedp.NewContext(allocator)
	defer quit()
	if err := chromedp.Do(browser); err != nil {
		t.Fatal(err)
	}
	for _, s := range stories() {
		t.Run(s.name, func(t *testing.T) { s.tell(newPage(browser, t, s.flags)) })
	}
}

type story struct {
	name  string
	tell  func(*page)
	flags []string
}

func stories() []story {
	return []story{
		{"first visit", firstVisit, nil},
		{"editor", editor, nil},
		{"warnings and readings", warningsAndReadings, nil},
		{"aggregate", aggregate, nil},
		{"past into live", pastIntoLive, nil},
		{"flood", flood, nil},
		{"text stays as published", textStaysAsPublished, nil},
		{"why not", whyNot, nil},
		{"explain a pattern", explainPattern, nil},
		{"misspelt name", misspeltName, nil},
		{"no leftovers", noLeftovers, nil},
		{"late payments", latePayments, nil},
		{"skipped history", skippedHistory, nil},
		{"value against threshold", valueAgainstThreshold, nil},
		{"own times", ownTimes, nil},
		{"range in own zone", rangeInOwnZone, nil},
		{"create and change", createAndChange, nil},
		{"webhook", webhook, nil},
		{"stopped replay", stoppedReplay, nil},
		{"policy", policy, nil},
		{"waiting change", waitingChange, nil},
		{"holding", holding, nil},
		{"among thousands", amongThousands, nil},
		{"dropped letters", droppedLetters, nil},
		{"sites", sites, []string{"--site", "centre"}},
		{"dead letters", deadLetters, nil},
		{"publish", publish, nil},
		{"publish once", publishOnce, nil},
		{"reading options", readingOptions, nil},
		{"suggestions in the middle", suggestionsInTheMiddle, nil},
		{"suggestions of all the language", suggestionsOfTheLanguage, nil},
		{"double click", doubleClick, nil},
		{"back and reload", backAndReload, nil},
		{"typing after run", typingAfterRun, nil},
		{"edit outlasts a conflict", editOutlastsAConflict, nil},
		{"frozen broker", frozenBroker, nil},
		{"spaces", choiceOfSpace, []string{"--token", secret}},
		{"token", token, []string{"--token", secret}},
		{"looks", looks, nil},
		{"dashboard on another origin", dashboard, nil},
		{"behind nginx", behindNginx(""), nil},
		{"behind nginx with a prefix", behindNginx("/spaces/north"), nil},
	}
}

// A page is a tab on a broker of its own.
type page struct {
	*testing.T
	driver
	// tab is nil in Firefox, where a story that needs it is skipped.
	tab    context.Context
	broker *process.Broker
}

// newPage fails the test at any exception or breach of the security policy.
func newPage(browser context.Context, t *testing.T, flags []string) *page {
	p := &page{T: t, broker: process.Serve(t, "", flags...)}
	tab, closeTab := chromedp.NewContext(browser)
	p.tab, p.driver = tab, chromiumTab{p}
	messages := chromedp.Console(tab)
	var listener sync.WaitGroup
	listener.Go(func() {
		for m, err := range messages {
			if err != nil {
				return
			}
			// Chromium logs each refusal by the broker, and those are part of the stories.
			refusal := strings.HasPrefix(m.Text, "Failed to load resource") && (strings.Contains(m.URL, "/v1/") || strings.HasSuffix(m.URL, "/readyz"))
			if (m.Type == chromedp.ConsoleException || m.Type == chromedp.ConsoleError) && !refusal {
				t.Errorf("%s:%d: %s", m.URL, m.Line+1, m.Text)
			}
		}
	})
	t.Cleanup(func() {
		closeTab()
		listener.Wait()
	})
	p.do(chromedp.EmulateViewport(1180, 766))
	return p
}

func run[T any](p *page, action chromedp.Action[T]) T {
	p.Helper()
	if p.tab == nil {
		p.Skip("the rest needs Chromium")
	}
	ctx, cancel := context.WithTimeout(p.tab, patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	p.check(err)
	return result
}

func (p *page) check(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p *page) do(steps ...chromedp.Action[chromedp.Void]) {
	p.Helper()
	run(p, chromedp.Steps(steps...))
}

// open loads the console afresh, at a view.
func (p *page) open(view string) {
	p.Helper()
	p.navigate("about:blank")
	p.navigate(p.broker.URL + "/#" + view)
}

// script fills in a JavaScript expression with quoted strings.
func script(format string, texts ...string) string {
	var quoted []any
	for _, text := range texts {
		literal, _ := json.Marshal(text) // any string will do
		quoted = append(quoted, literal)
	}
	return fmt.Sprintf(format, quoted...)
}

// until waits for a JavaScript expression to be true.
func (p *page) until(format string, texts ...string) {
	p.Helper()
	condition, held := script(format, texts...), false
	defer func() {
		if !held {
			p.Logf("the page says: %.700q", p.evaluate("document.body.innerText"))
		}
	}()
	testkit.Eventually(p, condition, func() bool { return p.evaluate("String(!!("+condition+"))") == "true" })
	held = true
}

// see waits for a visible element that holds the text, whatever its spacing.
func (p *page) see(selector, text string) {
	p.Helper()
	p.until(`[...document.querySelectorAll(%s)].some((e) =>
		e.checkVisibility() && (e.value ?? "").toString().concat(e.innerText).replace(/\s+/g, " ").includes(%s))`, selector, text)
}

func (p *page) miss(selector string) {
	p.Helper()
	p.until(`![...document.querySelectorAll(%s)].some((e) => e.checkVisibility())`, selector)
}

// focus insists that the Tab key could get there.
func (p *page) focus(selector string) {
	p.Helper()
	p.until(`((e) => e?.tabIndex >= 0 && (e.focus(), document.activeElement === e))(document.querySelector(%s))`, selector)
}

// press works a control by keyboard, as every story does.
func (p *page) press(selector string) {
	p.Helper()
	p.focus(selector)
	p.keys(kb.Enter)
}

// fill replaces a field's text, as pasting does.
func (p *page) fill(selector, text string) {
	p.Helper()
	p.focus(selector)
	p.until(`document.activeElement.select(), document.execCommand("insertText", false, %s)`, text)
}

// scrollTo first waits for a frame to be drawn, with which Firefox scrolls to what was last typed.
func (p *page) scrollTo(y int) {
	p.Helper()
	p.until(`window.drawn = false, requestAnimationFrame(() => requestAnimationFrame(() => window.drawn = true))`)
	p.until(`window.drawn`)
	p.until(fmt.Sprintf(`scrollTo(0, %[1]d), scrollY === %[1]d`, y))
}

func (p *page) publish(text string) {
	p.Helper()
	_, err := p.broker.PublishBody(p.Context(), client.Body{Data: []byte(text)})
	p.check(err)
}

func (p *page) subscription(name string) client.Subscription {
	p.Helper()
	s, err := p.broker.Get(p.Context(), name)
	p.check(err)
	return s
}
