package acceptance

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/testkit"
)

// A job is work that one release leaves half done, and a later one finishes.
// Archives hold jobs, so a job never changes: a new feature gets a new one.
type job struct {
	leave, finish func(*work)
}

var jobs = map[string]job{
	"shared":      {(*work).holdOrders, (*work).completeOrders},
	"by":          {(*work).bufferReadings, (*work).releaseReadings},
	"quiet":       {(*work).raiseAlarm, (*work).repeatAlarm},
	"outstanding": {(*work).claim, (*work).acknowledgeClaim},
	"lapsed":      {(*work).letClaimLapse, (*work).claimAgain},
	"dead":        {(*work).failDelivery, (*work).redrive},
	"change":      {(*work).beginChange, (*work).completeChange},
	"key":         {(*work).publishWithKey, (*work).repeatKey},
	"soap":        {(*work).readHalfAMatch, (*work).readTheRest},
	"cursor":      {(*work).beginWatch, (*work).resumeWatch},
}

// A work is one run of a job. Its exported fields are what the client wrote down.
type work struct {
	// Name is that of its subscription, and is in each of its publications.
	Name, Job string
	Left      time.Time
	// Token is a receipt, a cursor or an address.
	Token    string
	Position uint64

	n node
}

// longestWait is the lease of a claim that is left outstanding, and the wait of a change.
const longestWait = 5 * time.Minute

// within reports whether a span that began when the work was left still runs.
// It does in an upgrade, and no longer when an archive is opened.
func (w *work) within(span time.Duration) bool { return time.Since(w.Left) < span }

// filter ties each term of a filter to this work's publications.
func (w *work) filter(text string) string {
	return strings.ReplaceAll(text, "[class,", "[for,eq,"+w.Name+"][class,")
}

func (w *work) subscribe(suffix, filter string, policy client.Policy) {
	w.n.subscribe(client.Definition{Name: w.Name + suffix, Filter: w.filter(filter), Policy: policy})
}

// publish takes ids such as "order:2", which has the class order and the k 2.
func (w *work) publish(ids ...string) {
	var body strings.Builder
	for _, id := range ids {
		class, k, _ := strings.Cut(id, ":")
		fmt.Fprintf(&body, `{"for":%q,"id":%q,"class":%q,"k":%s}`, w.Name, id, class, k)
	}
	w.n.publish("%s", &body)
}

func (w *work) pull(suffix string, most int, lease time.Duration) client.Pulled {
	pulled := must(w.n.Pull(w.n.t.Context(), w.Name+suffix, client.PullRequest{Max: most, Lease: wait(lease), Wait: wait(time.Minute)}))
	equal(w.n.t, "notifications pulled", len(pulled.Notifications), most)
	return pulled
}

// want compares notifications with lines that give each one's seq and ids.
func (w *work) want(notifications []client.Notification, lines ...string) {
	w.n.t.Helper()
	var got []string
	for _, n := range notifications {
		line := fmt.Sprint(n.Seq)
		if n.Kind != client.Match {
			line += " " + string(n.Kind)
		}
		for _, p := range n.Publications {
			line += fmt.Sprint(" ", field(p, "id"))
		}
		got = append(got, line)
	}
	equal(w.n.t, "the notifications of "+w.Name, got, lines)
}

func (w *work) drain(suffix string) []client.Notification { return w.n.drain(w.Name + suffix) }

func (w *work) status(suffix string) client.Subscription { return w.n.status(w.Name + suffix) }

// holdOrders leaves three patterns with the same orders, and matches in their queues.
func (w *work) holdOrders() {
	w.subscribe("-paid", "[class,eq,order][k,eq,$K] -> [class,eq,payment][k,eq,$K] once", client.Policy{})
	w.subscribe("-sent", "[class,eq,order][k,eq,$K] -> [class,eq,letter][k,eq,$K]", client.Policy{})
	w.subscribe("-dearer", "[class,eq,order][k,eq,$K] && [class,eq,offer][k,>,$K]", client.Policy{})
	w.publish("order:1", "order:2", "order:3", "payment:1", "payment:2", "offer:3")
	must(0, w.n.Ack(w.n.t.Context(), w.Name+"-paid", w.pull("-paid", 1, time.Minute).Receipt))
	must(w.n.Update(w.n.t.Context(), w.Name+"-sent", client.Change{Filter: w.filter("[class,eq,order][k,eq,$K] -> [class,eq,parcel][k,eq,$K]")}))
}

func (w *work) completeOrders() {
	w.publish("payment:1", "payment:3", "letter:2", "parcel:3", "parcel:1", "offer:2", "order:0")
	w.want(w.drain("-paid"), "2 order:2 payment:2", "3 order:3 payment:3")
	w.want(w.drain("-sent"), "1 order:3 parcel:3", "2 order:1 parcel:1")
	w.want(w.drain("-dearer"), "1 order:1 offer:3", "2 order:2 offer:3", "3 order:1 offer:2", "4 offer:3 order:0", "5 offer:2 order:0")
}

// bufferReadings leaves publications that wait for the clock, which k sets in seconds.
func (w *work) bufferReadings() {
	w.subscribe("", "[class,eq,reading] * 3 within 1m by k late 1h idle never", client.Policy{})
	w.publish("reading:10030", "reading:10010", "reading:1")
}

func (w *work) releaseReadings() {
	w.want(w.drain(""))
	w.publish("reading:10020", "reading:2", "reading:20000")
	w.want(w.drain(""), "1 reading:10010 reading:10020 reading:10030")
	equal(w.n.t, "late publications", w.status("").Late, 2)
}

func (w *work) raiseAlarm() {
	w.subscribe("", "[class,eq,alarm][k,eq,$K] quiet 36500d", client.Policy{})
	w.publish("alarm:1", "alarm:1")
}

func (w *work) repeatAlarm() {
	w.publish("alarm:1", "alarm:2")
	w.want(w.drain(""), "1 alarm:1", "2 alarm:2")
}

// queuePairs gives the subscription three composite matches.
func (w *work) queuePairs(policy client.Policy) {
	w.subscribe("", "[class,eq,ask][k,eq,$K] -> [class,eq,bid][k,eq,$K] once", policy)
	w.publish("ask:1", "ask:2", "ask:3", "bid:1", "bid:2", "bid:3")
}

func (w *work) claim() {
	w.queuePairs(client.Policy{})
	w.Token = w.pull("", 2, longestWait).Receipt
}

func (w *work) acknowledgeClaim() {
	equal(w.n.t, "in doubt", w.status("").InDoubt, 2)
	if w.within(longestWait) {
		w.want(must(w.n.Pull(w.n.t.Context(), w.Name, client.PullRequest{})).Notifications)
	}
	must(0, w.n.Ack(w.n.t.Context(), w.Name, w.Token))
	w.want(w.drain(""), "3 ask:3 bid:3")
}

func (w *work) letClaimLapse() {
	w.queuePairs(client.Policy{})
	w.pull("", 2, time.Millisecond)
	testkit.Eventually(w.n.t, "the lease to lapse", func() bool { return w.status("").Attempts == 1 })
}

func (w *work) claimAgain() {
	equal(w.n.t, "in doubt", w.status("").InDoubt, 2)
	all := w.drain("")
	w.want(all, "1 ask:1 bid:1", "2 ask:2 bid:2", "3 ask:3 bid:3")
	equal(w.n.t, "attempts", []int{all[0].Attempt, all[1].Attempt, all[2].Attempt}, []int{2, 2, 1})
}

func (w *work) failDelivery() {
	w.queuePairs(client.Policy{MaxAttempts: 1})
	must(0, w.n.Ack(w.n.t.Context(), w.Name, w.pull("", 2, time.Minute).Receipt, client.Failure{Subscription: w.Name, Seq: 2, Error: "poison"}))
	testkit.Eventually(w.n.t, "a dead letter", func() bool { return w.status("").DeadLetters == 1 })
}

func (w *work) redrive() {
	for letter, err := range w.n.DeadLetters(w.n.t.Context(), w.Name) {
		equal(w.n.t, "the dead letter's error", must(letter, err).Error, "poison")
	}
	equal(w.n.t, "dead letters", must(w.n.Redrive(w.n.t.Context(), w.Name)), 1)
	all := w.drain("")
	w.want(all, "3 ask:3 bid:3", "4 ask:2 bid:2")
	equal(w.n.t, "its earlier seq", all[1].RedriveOf, 2)
}

func (w *work) beginChange() {
	w.claim()
	ctx, hangUp := context.WithCancel(w.n.t.Context())
	defer hangUp()
	change := client.Change{Consumer: client.Consumer{Inbox: w.Name + "-next"}, Continuity: client.ExactlyOnce, Wait: longestWait.String()}
	go func() { _, _ = w.n.Update(ctx, w.Name, change) }() // it waits until we hang up
	testkit.Eventually(w.n.t, "the change to wait", func() bool { return w.status("").Pending != nil })
}

func (w *work) completeChange() {
	inbox := "-next"
	if !w.within(longestWait) {
		inbox = ""
		testkit.Eventually(w.n.t, "the change to be refused", func() bool { return w.status("").Pending == nil })
	}
	must(0, w.n.Ack(w.n.t.Context(), w.Name, w.Token))
	equal(w.n.t, "the inbox", w.status("").Consumer.Inbox, w.Name+inbox)
	w.want(w.drain(inbox), "3 ask:3 bid:3")
}

func (w *work) sendWithKey(id string) (client.Published, error) {
	return w.n.PublishBody(w.n.t.Context(), client.Body{Data: fmt.Appendf(nil, `{"for":%q,"class":"keyed","id":%q}`, w.Name, id), IdempotencyKey: w.Name})
}

func (w *work) publishWithKey() {
	w.subscribe("", "[class,eq,keyed]", client.Policy{})
	w.Position = must(w.sendWithKey("first")).First
	equal(w.n.t, "the repeat's position", must(w.sendWithKey("first")).First, w.Position)
}

func (w *work) repeatKey() {
	const keyLifetime = 10 * time.Minute
	_, err := w.sendWithKey("second")
	if !w.within(keyLifetime) {
		must(0, err)
		w.want(w.drain(""), "1 first", "2 second")
		return
	}
	equal(w.n.t, "the key with another body", codeOf(err), "idempotency_mismatch")
	equal(w.n.t, "the repeat's position", must(w.sendWithKey("first")).First, w.Position)
	w.want(w.drain(""), "1 first")
}

func (w *work) soap(path, body string) string {
	envelope := `<s:Envelope xmlns:s="http://www.w3.org/2003/05/soap-envelope" xmlns:n="http://docs.oasis-open.org/wsn/b-2"` +
		` xmlns:a="http://www.w3.org/2005/08/addressing"><s:Body>` + body + `</s:Body></s:Envelope>`
	reply := must(http.Post(w.n.URL+path, "application/soap+xml", strings.NewReader(envelope))) //nolint:bodyclose // it is closed on the next line
	defer reply.Body.Close()
	text := string(must(io.ReadAll(reply.Body)))
	equal(w.n.t, text, reply.StatusCode, http.StatusOK)
	return text
}

func (w *work) getMessages(most int) (ids []string) {
	reply := w.soap(w.Token, fmt.Sprintf("<n:GetMessages><n:MaximumNumber>%d</n:MaximumNumber></n:GetMessages>", most))
	return regexp.MustCompile(`part:\d`).FindAllString(reply, -1)
}

func (w *work) readHalfAMatch() {
	w.Token = regexp.MustCompile(`Address>http://[^/]+(/wsn/[^<]+)`).FindStringSubmatch(w.soap("/wsn", "<n:CreatePullPoint/>"))[1]
	w.soap("/wsn", `<n:Subscribe><n:ConsumerReference><a:Address>`+w.n.URL+w.Token+`</a:Address></n:ConsumerReference>`+
		`<n:Filter><n:MessageContent Dialect="urn:tidings:filter">`+w.filter("[class,eq,part] * 4")+`</n:MessageContent></n:Filter></n:Subscribe>`)
	w.publish("part:1", "part:2", "part:3", "part:4", "part:5")
	equal(w.n.t, "the first half", w.getMessages(2), []string{"part:1", "part:2"})
}

func (w *work) readTheRest() {
	const bookmarkLifetime = 30 * 24 * time.Hour
	w.publish("part:6", "part:7", "part:8")
	got := strings.Join(w.getMessages(100), " ")
	if !w.within(bookmarkLifetime) {
		got = strings.TrimPrefix(got, "part:1 part:2 ") // the match may start again
	}
	equal(w.n.t, "the rest", got, "part:3 part:4 part:5 part:6 part:7 part:8")
	equal(w.n.t, "what remains", w.getMessages(100), nil)
}

// watch returns the matches that are there already.
func (w *work) watch(r client.WatchRequest) (matches []client.Notification) {
	r.Filter = w.filter("[class,eq,ask][k,eq,$K] -> [class,eq,bid][k,>,$K] once")
	for n, err := range must(w.n.Watch(w.n.t.Context(), r)).All() {
		if must(n, err).Kind == client.CaughtUp {
			break
		}
		matches = append(matches, n)
	}
	return matches
}

func (w *work) beginWatch() {
	w.publish("ask:1", "ask:2", "ask:3", "bid:9", "bid:8")
	w.Token = w.watch(client.WatchRequest{From: "earliest"})[0].Cursor
}

func (w *work) resumeWatch() {
	w.publish("bid:7", "bid:6")
	w.want(w.watch(client.WatchRequest{After: w.Token}), "2 ask:2 bid:8", "3 ask:3 bid:7")
}
