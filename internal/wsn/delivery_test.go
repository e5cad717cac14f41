package wsn_test

import (
	"context"
	"fmt"
	"net/http"
	"path"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/testkit"
)

func TestFilters(t *testing.T) {
	inWorld(t, func(w *world) {
		producer := func(xpath string) string { return element("n:ProducerProperties", xpath) }
		cases := map[string]string{
			"":                      "1 2 3 4 5 6",
			topics("t:road"):        "1",
			topics("road"):          "5",
			topics("t:road//."):     "1 2",
			topics("u:*|road//*"):   "3 6",
			topics("road/_x0034_2"): "6",
			topics("t://*") + topics("t:road/bridge|u:road"):                                    "2",
			content("//t:id > 2"):                                                               "3 4",
			content("/t:report[t:id = 1]"):                                                      "1",
			content("t:id = 2 or /report/id = 5"):                                               "2 5",
			topics("t://*") + content("t:id != 1"):                                              "2",
			pattern("[class, eq, report][id, >, 3]"):                                            "4 5 6",
			pattern("[id, >, 1]") + topics("t:road"):                                            "",
			pattern("[id, >, 1]") + topics("t:road//."):                                         "2",
			pattern("[id, >, 1]") + pattern("{[id, <, 3]} || {[id, eq, 6]}"):                    "2 6",
			pattern("{[id, eq, $A]} -> {[id, >, $A]}") + topics("t://*"):                        "1 2",
			topics("road") + producer("/*/c:SubscriptionContinuityPolicy"):                      "5",
			topics("road") + producer("n:FixedTopicSet = 'true'"):                               "",
			content(strings.Repeat("ancestor::node()//*[", 30) + "0" + strings.Repeat("]", 30)): "1 2 3 4 5 6", // undecided, so not lost
		}
		pullPoints := map[string]string{}
		for parts := range cases {
			pullPoints[parts] = w.pullPoint()
			w.subscribe(pullPoints[parts], filter(parts))
		}
		w.notify(on("t:road", report(1)), on("t:road/bridge", report(2)), on("u:road", report(3)), on("", report(4)))
		w.json(http.MethodPost, "/v1/publications", `[{"class":"report","topic":"road","id":5}, {"class":"report","topic":"road/42","id":6}]`)
		testkit.Eventually(w.t, "the costly filter to catch up", func() bool { return w.broker.Stats().Scanning == 0 })
		for parts, want := range cases {
			w.equal(parts, strings.Join(w.get(pullPoints[parts]).values("id"), " "), want)
		}
	})
}

func TestPush(t *testing.T) {
	inBothVersions(t, func(w *world) {
		c := w.consumer()
		c.status.Store(http.StatusServiceUnavailable)
		address := strings.Replace(c.url, "//", "//user:secret@", 1)
		subscription := w.call(w.url, element("n:Subscribe", element("n:ConsumerReference", element("a:Address", address),
			`<a:ReferenceParameters><wsa:Key xmlns:wsa="urn:example:keys">7</wsa:Key><u:Marked a:IsReferenceParameter="true"/></a:ReferenceParameters>`),
			filter(topics("t://*")))).ok().value("Address")
		const verbatim = ` kind='u:major'><!-- seen --><id><![CDATA[<1>]]></id></report>`
		w.notify(element("n:NotificationMessage", element("n:Topic", "t:road/u:bridge"), element("n:ProducerReference", element("a:Address", "urn:camera")),
			element(`n:Message xmlns="urn:example:default"`, "<report"+verbatim)))
		c.await(w.t, 1)
		c.status.Store(http.StatusOK)
		got := c.await(w.t, 2)

		retry := got[1].has(verbatim, `Dialect="`+dialect+`Full"`, `tw:seq="1"`)
		w.equal("a retry", retry.text, got[0].text)
		w.equal("version", retry.root.Space, w.soap)
		w.equal("the action", strings.Count(retry.header.Get("SOAPAction")+retry.header.Get("Content-Type"), "NotificationConsumer/Notify"), 1)
		w.equal("addresses", fmt.Sprint(retry.values("To"), retry.values("Address")), fmt.Sprint([]string{c.url}, []string{subscription, "urn:camera"}))
		kind, _ := retry.all("report")[0].Resolve("u:major")
		bridge, _ := retry.all("Topic")[0].Resolve(strings.TrimPrefix(retry.value("Topic"), "t:road/"))
		w.equal("namespaces", []any{retry.all("id")[0].Name, kind, bridge}, "[{urn:example:default}id {urn:example:other}major {urn:example:other}bridge]")
		w.equal("marks", retry.all("Key")[0].Attr(wsa, "IsReferenceParameter")+retry.all("Marked")[0].Attr(wsa, "IsReferenceParameter"), "truetrue")

		shown := w.property(subscription, "n:ConsumerReference").has("redacted@", "wsa:Key")
		w.update(subscription, string(shown.all("ConsumerReference")[0].Detach())).ok()
		w.equal("written back", w.status(subscription).Consumer.Webhook.URL, address)
	})
}

func TestAMatchIsOneNotify(t *testing.T) {
	inWorld(t, func(w *world) {
		w.notify(on("", report(1)), on("", report(2)))
		wrapped, raw := w.consumer(), w.consumer()
		historic := filter(pattern("{[id,eq,1][_start_time,eq,-1h][_end_time,eq,-0s]} -> {[id,eq,2][_start_time,eq,-1h][_end_time,eq,-0s]}"))
		w.subscribe(wrapped.url, historic)
		w.subscribe(raw.url, historic, policy("<n:UseRaw/>"))
		got := wrapped.await(t, 2)
		w.equal("the match", fmt.Sprint(got[0].values("id"), len(got[0].all("NotificationMessage"))), "[1 2] 2")
		got[1].has(`<wsnt:Message><tw:Notice kind="end" seq="2"/>`)
		got = raw.await(t, 2)
		w.equal("raw", fmt.Sprint(got[0].values("id"), len(got[0].all("Notify"))), "[1 2] 0")
		got[1].has(`<s:Body><tw:Notice kind="end"`)
	})
}

func TestGetMessagesKeepsToItsMaximum(t *testing.T) {
	inWorld(t, func(w *world) {
		pullPoint := w.pullPoint()
		subscription := w.subscribe(pullPoint, filter(pattern("{[id, <, 3]} || {[id, >, 2]} * 3")))
		for range 2 {
			w.call(subscription, "<n:PauseSubscription/>").ok()
		}
		// With one attempt each, a message that was charged without being sent would never come.
		w.json(http.MethodPatch, "/v1/subscriptions/"+path.Base(subscription), `{"policy": {"max_attempts": 1}}`)
		for id := range 11 {
			w.notify(on("", report(id+1)))
		}
		w.equal("paused", w.get(pullPoint).values("id"), "[]")
		for range 2 {
			w.call(subscription, "<n:ResumeSubscription/>").ok()
		}
		for _, step := range [][2]string{{"0", "[]"}, {"1", "[1]"}, {"3", "[2]"}, {"4", "[3 4 5]"}, {"1", "[6]"}, {"1", "[7]"}, {"99999999999999999999", "[8 9 10 11]"}, {"5", "[]"}} {
			w.equal("at most "+step[0], w.get(pullPoint, step[0]).ok().values("id"), step[1])
		}
		w.equal("dead letters", w.status(subscription).DeadLetters, 0)
		w.get(pullPoint, -1).fault("UnableToGetMessages")
		w.call(pullPoint, "<n:DestroyPullPoint/>").ok()
		w.get(pullPoint).fault("ResourceUnknown")
		w.call(pullPoint, "<n:DestroyPullPoint/>").fault("ResourceUnknown")
	})
}

func TestNotifyToAPullPointReachesItAlone(t *testing.T) {
	inWorld(t, func(w *world) {
		direct, other := w.pullPoint(), w.pullPoint()
		w.subscribe(other)
		w.json(http.MethodPost, "/v1/subscriptions", `{"filter": "[class, isAbsent]", "consumer": {"inbox": "`+other[strings.LastIndex(other, "/")+1:]+`"}}`)
		w.call(direct, element("n:Notify", on("t:a", report(1)))).ok()
		w.call(direct, report(2)).ok()
		w.equal("the pull point", w.get(direct).has(">t:a<").values("id"), "[1 2]")
		w.equal("another", w.get(other).values("id"), "[]")
		w.call(w.url, element("n:GetCurrentMessage", element("n:Topic", "t:a"))).fault("NoCurrentMessageOnTopic")
		w.call(direct, "<n:DestroyPullPoint/>").ok()
		w.call(direct, report(3)).fault("ResourceUnknown")
		w.equal("subscriptions left", strings.Count(w.json(http.MethodGet, "/v1/subscriptions", "").text, `"created"`), 2)
	})
}

func TestGetCurrentMessage(t *testing.T) {
	inWorld(t, func(w *world) {
		current := func(topic string) *message {
			return w.call(w.url, element("n:GetCurrentMessage", element("n:Topic", topic)))
		}
		w.notify(on("t:a/b", report(1)), on("t:a/b", report(2)), on("a/b", report(3)), on("u:a/b", report(4)), on("t:a/u:b", report(5)))
		for topic, want := range map[string]string{"t:a/b": "2", "t:a/t:b": "2", "a/b": "3", "u:a/b": "4", "t:a/u:b": "5"} {
			w.equal(topic, current(topic).value("id"), want)
		}
		current("t:a").fault("NoCurrentMessageOnTopic")
		current("t:a//.").fault("MultipleTopicsSpecified")
		current("t:a/").fault("InvalidTopicExpression")
		current(strings.Repeat("long", 20_000)).fault("NoCurrentMessageOnTopic")

		for _, data := range []string{
			`{"topic": "sensors/42", "id": 6}`, `{"topic": "sensors/43", "id": 7}`, `{"topic": "1/_x0032_/a b", "id": 8}`,
			`{"topic": "c", "topic_qname": "{urn:example:traffic}other", "id": 9}`, `{"topic": ["c"], "id": 10}`,
		} {
			w.json(http.MethodPost, "/v1/publications", data)
		}
		w.notify(on("plain", "<report><id>11</id></report>"), on("own", "<n:report><id>12</id></n:report>"))
		for topic, want := range map[string]string{"sensors/_x0034_2": "6", "_x0031_/_x0032_/a_x0020_b": "8", "c": "9", "plain": "11", "own": "12"} {
			reply := current(topic).ok()
			w.equal(topic, []any{reply.all("GetCurrentMessageResponse")[0].Only().Name, reply.value("id")}, "[{urn:tidings:wsn}Payload "+want+"]")
		}
		w.equal("a payload with a namespace", current("a/b").all("GetCurrentMessageResponse")[0].Only().Name, "{urn:example:traffic}report")
	})
}

func TestOneBrokerAcrossFormatsAndRestarts(t *testing.T) {
	inWorld(t, func(w *world) {
		pullPoint, pushed := w.pullPoint(), w.consumer()
		w.subscribe(pullPoint, filter(topics("t:road"), content("not(city = 'Ottawa')")))
		w.subscribe(pushed.url, filter(topics("t:road")))
		w.json(http.MethodPost, "/v1/subscriptions", `{"name": "json", "filter": "[class, eq, accident][city, eq, Toronto][severity, >, 2]"}`)
		w.notify(on("t:road", "<accident><city>Toronto</city><severity>3</severity><id>1</id></accident>"), on("t:road", "<accident><city>Ottawa</city></accident>"))
		pushed.await(t, 2)
		w.stop()
		w.open()

		w.json(http.MethodPost, "/v1/publications", `{"class":"</a>","topic":"road","topic_qname":"{urn:example:traffic}road","id":"]]><b>&","a b\u0000":"\u001b"}`)
		w.equal("by SOAP", w.get(pullPoint).values("id"), "[1 ]]><b>&]")
		w.equal("pushed", idsOf(pushed.await(t, 3)[2:]), "[]]><b>&]")
		w.json(http.MethodPost, "/v1/inboxes/json/pull", "{}").has(`"topic":"road"`, `"city":"Toronto","severity":3`)
	})
}

func TestADeliveryToItsOwnBrokerIsNotPublishedAgain(t *testing.T) {
	inWorld(t, func(w *world) {
		subscription := w.subscribe(w.url + "?by=another-spelling")
		w.notify(on("", report(1)))
		testkit.Eventually(t, "a refusal", func() bool { return strings.Contains(w.status(subscription).LastError, "400") })
		event, _, err := w.broker.Latest(access.AsOperator(context.Background()), "[id, eq, 1]", func(publication.Event) bool { return true })
		w.equal("the last position", []any{event.Position, err}, "[1 <nil>]")
	})
}
