package wsn_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/access/accesstest"
	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/httpapi"
	"github.com/tidings/tidings/internal/subscription"
	"github.com/tidings/tidings/internal/testkit"
	"github.com/tidings/tidings/internal/webhook"
	"github.com/tidings/tidings/internal/wsn"
	"github.com/tidings/tidings/internal/wsn/xmltree"
)

const (
	soap11  = "http://schemas.xmlsoap.org/soap/envelope/"
	soap12  = "http://www.w3.org/2003/05/soap-envelope"
	wsa     = "http://www.w3.org/2005/08/addressing"
	dialect = "http://docs.oasis-open.org/wsn/t-1/TopicExpression/"

	// These differ from the broker's own prefixes, which must not matter.
	prefixes = ` xmlns:n="http://docs.oasis-open.org/wsn/b-2" xmlns:b="http://docs.oasis-open.org/wsn/br-2" xmlns:a="` + wsa + `"` +
		` xmlns:p="http://docs.oasis-open.org/wsrf/rp-2" xmlns:l="http://docs.oasis-open.org/wsrf/rl-2" xmlns:c="urn:tidings:wsn"` +
		` xmlns:t="urn:example:traffic" xmlns:u="urn:example:other" xmlns:i="` + xmltree.SpaceInstance + `"`
)

// A world is a real broker, with both its front ends and its webhook sender.
type world struct {
	t         testing.TB
	dir       string
	base, url string
	soap      string
	broker    *broker.Broker
	handler   atomic.Value
	stop      func()

	mu sync.Mutex
	// sent holds the broker's replies and deliveries, for validation.
	sent []string
}

func newWorld(t testing.TB) *world {
	w := &world{t: t, dir: t.TempDir(), soap: soap12}
	w.open()
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		w.handler.Load().(http.Handler).ServeHTTP(rw, r)
	}))
	w.base, w.url = server.URL, server.URL+"/wsn"
	t.Cleanup(func() {
		server.Close()
		w.stop()
	})
	return w
}

func (w *world) open() {
	logger := slog.New(slog.DiscardHandler)
	sender := webhook.New(webhook.Options{
		Rule: webhook.Rule{Local: true}, Formats: map[string]webhook.Format{subscription.FormatSOAP: wsn.Format}, Logger: logger,
	})
	b, err := broker.Open(context.Background(), broker.Options{Dir: w.dir, Logger: logger, CheckWebhook: sender.Check, CompileGuard: wsn.CompileGuard})
	w.check(err)
	front := wsn.New(b, wsn.Options{})
	w.handler.Store(accesstest.AsOperator(httpapi.New(b, httpapi.Options{Mount: map[string]http.Handler{"/wsn": front, "/wsn/": front}})))
	ctx, cancel := context.WithCancel(context.Background())
	var sending sync.WaitGroup
	sending.Go(func() { sender.Run(ctx, b) })
	w.broker, w.stop = b, func() {
		cancel()
		sending.Wait()
		w.check(b.Close())
	}
}

// inWorld runs a test, and then validates all the XML that the broker sent in it.
func inWorld(t *testing.T, test func(*world)) {
	t.Parallel()
	w := newWorld(t)
	test(w)
	t.Run("schemas", func(t *testing.T) {
		arguments := []string{"--noout", "--nonet", "--schema", testkit.Shared(t, "wsn/schemas/all.xsd")}
		dir := t.TempDir()
		w.mu.Lock()
		defer w.mu.Unlock()
		for i, document := range w.sent {
			arguments = append(arguments, filepath.Join(dir, fmt.Sprint(i, ".xml")))
			w.check(os.WriteFile(arguments[len(arguments)-1], []byte(document), 0o600))
		}
		output, err := exec.Command(testkit.Program(t, "xmllint"), arguments...).CombinedOutput()
		if len(w.sent) > 0 && (err != nil || strings.Contains(string(output), "error")) {
			t.Errorf("%v\n%s", err, output)
		}
	})
}

func (w *world) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) equal(what string, got, want any) {
	w.t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		w.t.Errorf("%s:\ngot  %v\nwant %v", what, got, want)
	}
}

// A message is a reply or a delivery.
type message struct {
	*world
	status int
	header http.Header
	text   string
	root   *xmltree.Node
}

func (w *world) receive(status int, header http.Header, body io.Reader) *message {
	text, _ := io.ReadAll(body)
	m := &message{world: w, status: status, header: header, text: string(text)}
	if strings.Contains(header.Get("Content-Type"), "xml") {
		var err error
		if m.root, err = xmltree.Parse(m.text); err != nil {
			w.t.Errorf("%v in %s", err, text)
		}
		// A UseRaw delivery is in no schema.
		if len(m.all("To")) == len(m.all("Notify")) {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.sent = append(w.sent, m.text)
		}
	}
	return m
}

// send takes the headers as names and values in turn.
func (w *world) send(method, url, body string, headers ...string) *message {
	w.t.Helper()
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	w.check(err)
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := http.DefaultClient.Do(request)
	w.check(err)
	defer response.Body.Close()
	return w.receive(response.StatusCode, response.Header, response.Body)
}

func (w *world) envelope(header, body string) string {
	return `<e:Envelope xmlns:e="` + w.soap + `"` + prefixes + `><e:Header>` + header + `</e:Header><e:Body>` + body + `</e:Body></e:Envelope>`
}

func (w *world) post(url, document string) *message {
	w.t.Helper()
	return w.send(http.MethodPost, url, document, "Content-Type", map[string]string{soap11: "text/xml", soap12: "application/soap+xml"}[w.soap])
}

func (w *world) call(url, body string) *message {
	w.t.Helper()
	return w.post(url, w.envelope("", body))
}

func (w *world) json(method, path, body string) *message {
	w.t.Helper()
	return w.send(method, w.base+path, body, "Content-Type", "application/json").ok()
}

func (m *message) ok() *message {
	m.t.Helper()
	if m.status/100 != 2 {
		m.t.Fatalf("status %d: %s", m.status, m.text)
	}
	return m
}

func (m *message) has(texts ...string) *message {
	m.t.Helper()
	for _, text := range texts {
		if !strings.Contains(m.text, text) {
			m.t.Errorf("no %q in %.3000s", text, m.text)
		}
	}
	return m
}

// fault checks that the request is to blame, and names the detail and its causes.
func (m *message) fault(names ...string) *message {
	m.t.Helper()
	var got []string
	for _, stamp := range m.all("Timestamp") {
		got = append(got, strings.TrimSuffix(stamp.Parent.Local, "Fault"))
	}
	want := map[string]string{soap11: "500 s:Client", soap12: "400 s:Sender"}[m.soap]
	m.equal(fmt.Sprintf("%.3000s", m.text), fmt.Sprint(m.status, " ", m.value("faultcode")+m.value("Value"), got), fmt.Sprint(want, names))
	return m
}

// all returns the elements of a local name, at any depth.
func (m *message) all(local string) (found []*xmltree.Node) {
	var visit func(*xmltree.Node)
	visit = func(n *xmltree.Node) {
		for child := range n.Elements() {
			if child.Local == local {
				found = append(found, child)
			}
			visit(child)
		}
	}
	visit(m.root)
	return found
}

func (m *message) values(local string) (texts []string) {
	for _, n := range m.all(local) {
		texts = append(texts, n.Text())
	}
	return texts
}

func (m *message) value(local string) string { return append(m.values(local), "")[0] }

func element(name string, content ...string) string {
	bare, _, _ := strings.Cut(name, " ")
	return "<" + name + ">" + strings.Join(content, "") + "</" + bare + ">"
}

func consumerAt(address string) string {
	return element("n:ConsumerReference", element("a:Address", address))
}

func topics(expression string) string {
	return element(`n:TopicExpression Dialect="`+dialect+`Full"`, expression)
}

func content(xpath string) string {
	return element(`n:MessageContent Dialect="http://www.w3.org/TR/1999/REC-xpath-19991116"`, string(xmltree.Escape(xpath)))
}

func pattern(text string) string {
	return element(`n:MessageContent Dialect="urn:tidings:filter"`, string(xmltree.Escape(text)))
}

func filter(parts ...string) string { return element("n:Filter", parts...) }

func policy(parts ...string) string { return element("n:SubscriptionPolicy", parts...) }

func continuity(level string, properties ...string) string {
	var parts []string
	for _, property := range properties {
		parts = append(parts, element("c:Property", property))
	}
	return element("c:SubscriptionContinuityPolicy", append(parts, element("c:Continuity", level))...)
}

func on(topic, payload string) string {
	if topic != "" {
		topic = element(`n:Topic Dialect="`+dialect+`Concrete"`, topic)
	}
	return element("n:NotificationMessage", topic, element("n:Message", payload))
}

// report is a payload that tests tell by its id.
func report(id any) string { return element("t:report", element("t:id", fmt.Sprint(id))) }

func (w *world) notify(messages ...string) {
	w.t.Helper()
	reply := w.call(w.url, element("n:Notify", messages...))
	w.equal("Notify", fmt.Sprint(reply.status, reply.text), 202)
}

func (w *world) pullPoint() string {
	w.t.Helper()
	return w.call(w.url, "<n:CreatePullPoint/>").ok().value("Address")
}

func (w *world) trySubscribe(consumer string, parts ...string) *message {
	w.t.Helper()
	return w.call(w.url, element("n:Subscribe", append([]string{consumerAt(consumer)}, parts...)...))
}

func (w *world) subscribe(consumer string, parts ...string) string {
	w.t.Helper()
	return w.trySubscribe(consumer, parts...).ok().value("Address")
}

func (w *world) get(pullPoint string, maximum ...any) *message {
	w.t.Helper()
	var limit string
	if maximum != nil {
		limit = element("n:MaximumNumber", fmt.Sprint(maximum...))
	}
	return w.call(pullPoint, element("n:GetMessages", limit))
}

func (w *world) update(subscription, property string) *message {
	w.t.Helper()
	return w.call(subscription, element("p:UpdateResourceProperties", element("p:Update", property)))
}

func (w *world) property(address, name string) *message {
	w.t.Helper()
	return w.call(address, element("p:GetResourceProperty", name))
}

// A consumer is an endpoint that keeps what it is sent.
type consumer struct {
	url    string
	status atomic.Int32

	mu  sync.Mutex
	got []*message
}

func (w *world) consumer() *consumer {
	c := &consumer{}
	c.status.Store(http.StatusAccepted)
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		m := w.receive(int(c.status.Load()), r.Header, r.Body)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.got = append(c.got, m)
		rw.WriteHeader(m.status)
	}))
	w.t.Cleanup(server.Close)
	c.url = server.URL
	return c
}

func (c *consumer) deliveries() []*message {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.got)
}

// await returns the first deliveries.
func (c *consumer) await(t testing.TB, count int) []*message {
	t.Helper()
	testkit.Eventually(t, fmt.Sprint(count, " deliveries"), func() bool { return len(c.deliveries()) >= count })
	return c.deliveries()[:count]
}

func idsOf(messages []*message) (ids []string) {
	for _, m := range messages {
		ids = append(ids, m.values("id")...)
	}
	return ids
}

func (w *world) status(address string) subscription.Status {
	w.t.Helper()
	status, err := w.broker.Get(access.AsOperator(context.Background()), path.Base(address))
	w.check(err)
	return status
}
