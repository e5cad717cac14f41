package wsn_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/wsn"
)

// inBothVersions is inWorld for each version of SOAP.
func inBothVersions(t *testing.T, test func(*world)) {
	t.Parallel()
	for name, space := range map[string]string{"1.1": soap11, "1.2": soap12} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.soap = space
				test(w)
			})
		})
	}
}

func TestSubscribeFaults(t *testing.T) {
	inBothVersions(t, func(w *world) {
		pullPoint := w.pullPoint()
		for _, c := range [][3]string{
			{filter("<u:Geo/>", "<Plain/>"), "InvalidFilter", `xmlns:q="urn:example:other">q:Geo<`},
			{filter("accident"), "InvalidFilter", "no text"},
			{filter(topics(strings.Repeat("a", 70_000))), "InvalidFilter", "limit of 65536"},
			{filter(`<n:TopicExpression Dialect="urn:mqtt">a</n:TopicExpression>`), "TopicExpressionDialectUnknown", "urn:mqtt"},
			{filter(element(`n:TopicExpression Dialect="`+dialect+`Simple"`, "a/b")), "InvalidTopicExpression", "Concrete has /"},
			{filter(topics("a/&lt;b")), "InvalidTopicExpression", "a/&lt;b"},
			{filter(topics("")), "InvalidTopicExpression", "missing"},
			{filter(content("severity > 2 garbage")), "InvalidMessageContentExpression", "garbage"},
			{filter(content("//z:severity")), "InvalidMessageContentExpression", `prefix "z"`},
			{filter(`<n:MessageContent Dialect="urn:sql">a</n:MessageContent>`), "InvalidMessageContentExpression", "urn:sql"},
			{filter(pattern("[severity, >]")), "InvalidMessageContentExpression", "1:1"},
			{filter(pattern("[a,eq,1]"), pattern("{[a,eq,1]} -> {[a,eq,2]}")), "InvalidMessageContentExpression", "only the first"},
			{filter("<n:ProducerProperties>a[1</n:ProducerProperties>"), "InvalidProducerPropertiesExpression", "] is missing"},
			{"<n:InitialTerminationTime>2001-01-01T00:00:00Z</n:InitialTerminationTime>", "UnacceptableInitialTerminationTime", "not in the future"},
			{"<n:InitialTerminationTime>soon</n:InitialTerminationTime>", "UnacceptableInitialTerminationTime", "PT10M"},
			{policy("<NotificationTransformPolicy/>"), "UnrecognizedPolicyRequest", "Policy>NotificationTransformPolicy<"},
			{policy(element("u:All", continuity("ExactlyOnce"))), "UnrecognizedPolicyRequest", "q:All"},
			{policy(continuity("Twice")), "UnsupportedPolicyRequest", "Twice"},
			{policy(continuity("ExactlyOnce", "u:Filter")), "UnsupportedPolicyRequest", "{urn:example:other}Filter"},
			{policy(continuity("ExactlyOnce", "z:Filter")), "UnsupportedPolicyRequest", `prefix "z"`},
			{policy("<c:SubscriptionContinuityPolicy/>"), "UnsupportedPolicyRequest", "exactly one Continuity"},
			{continuity("ExactlyOnce"), "SubscribeCreationFailed", "cannot stand directly in Subscribe"},
			{"<Filter/>", "SubscribeCreationFailed", "must be in the namespace"},
			{filter() + filter(), "SubscribeCreationFailed", "takes one Filter"},
		} {
			w.trySubscribe(pullPoint, c[0]).fault(c[1]).has(c[2])
		}
		for address, want := range map[string]string{
			"":              "Address",
			"not a URL":     "http or https",
			w.url:           "its own consumer",
			pullPoint + "x": "no pull point",
		} {
			w.trySubscribe(address).fault("SubscribeCreationFailed").has(want)
		}
		w.json(http.MethodGet, "/v1/subscriptions", "").has(`"subscriptions":[]`)
	})
}

func TestNotifyStoresAllOrNothing(t *testing.T) {
	inBothVersions(t, func(w *world) {
		try := func(bad string) *message {
			return w.call(w.url, element("n:Notify", on("a", report(1)), bad)).has("message 2")
		}
		try(on("a", "")).fault()
		try(on("a", "text")).fault()
		try(on("a", "<x/><y/>")).fault()
		try("<NotificationMessage/>").fault()
		try(on("a", strings.Repeat("<x>", 70)+strings.Repeat("</x>", 70))).fault().has("64")
		try(on("z:a", "<x/>")).fault("InvalidTopicExpression")
		try(on("a/*", "<x/>")).fault("MultipleTopicsSpecified")
		w.equal("a large payload", try(on("a", element("x", strings.Repeat("y", 1<<20)))).status, 413)
		w.call(w.url, "<n:Notify/>").fault()
		w.json(http.MethodPost, "/v1/publications", "{}").has(`"first":1`)
	})
}

func TestBadEnvelopes(t *testing.T) {
	inBothVersions(t, func(w *world) {
		const create = "<n:CreatePullPoint/>"
		for document, want := range map[string]string{
			"": "the document ends",
			`<!DOCTYPE e [<!ENTITY a "b">]>` + w.envelope("", create): "DOCTYPE",
			w.envelope("", strings.Repeat("<a>", 100_000)):            "deeper than the limit",
			w.envelope("", ""):            "exactly one element",
			w.envelope("", create+create): "exactly one element",
			w.envelope("", "<t:report/>"): "not an operation",
			w.envelope("", "<c:SubscriptionContinuityPolicy></NotificationTransformPolicy>"): "is closed by",
		} {
			w.post(w.url, document).fault().has(want)
		}
		w.post(w.url, `<Envelope xmlns="urn:soap:1.3"/>`).has("s:VersionMismatch")
		w.post(w.url, w.envelope(`<u:Must e:mustUnderstand="true"/>`, create)).has("s:MustUnderstand")
		w.post(w.url, w.envelope(`<u:Must e:mustUnderstand="1" e:role="urn:proxy" e:actor="urn:proxy"/>`, create)).ok()
		w.equal("a large request", w.post(w.url, strings.Repeat(" ", broker.MaxRequestBytes+1)).has("16 MiB").status, 413)
		w.equal("GET", w.send(http.MethodGet, w.url, "").has("?wsdl").status, 405)
		w.call(w.url, "<n:Unsubscribe/>").fault("ResourceUnknown").has("/wsn/subscriptions/")
		w.call(w.url+"/elsewhere", create).fault("ResourceUnknown")
		for _, operation := range []string{"n:Unsubscribe", "n:PauseSubscription", "n:ResumeSubscription", "n:Renew", "p:GetResourceProperty", "p:SetResourceProperties"} {
			w.call(w.url+"/subscriptions/%3Cgone%00%FF", element(operation)).fault("ResourceUnknown")
		}
	})
}

func TestAddressingAndEncodings(t *testing.T) {
	inBothVersions(t, func(w *world) {
		const pause = "http://docs.oasis-open.org/wsn/bw-2/PausableSubscriptionManager/PauseSubscription"
		pullPoint := w.pullPoint()
		subscription := w.subscribe(pullPoint)
		headers := `<a:Action e:mustUnderstand="1">` + pause + `Request</a:Action><a:MessageID>urn:1&amp;2</a:MessageID>`
		reply := w.post(subscription, w.envelope(headers, "<n:PauseSubscription/>")).ok()
		w.equal("headers", reply.value("Action")+" "+reply.value("RelatesTo"), pause+"Response urn:1&2")
		reply = w.post(pullPoint, w.envelope(headers, "<n:PauseSubscription/>"))
		w.equal("a fault's", reply.value("Action")+" "+reply.value("RelatesTo"), "http://docs.oasis-open.org/wsrf/fault urn:1&2")
		w.call(subscription, "<n:ResumeSubscription/>").ok().has("/SubscriptionManager/ResumeSubscriptionResponse")

		var wide []byte
		for _, unit := range utf16.Encode([]rune("\uFEFF" + `<?xml version="1.0" encoding="UTF-16"?>` + w.envelope("", element("n:Notify", on("", report("Zürich😀")))))) {
			wide = append(wide, byte(unit), byte(unit>>8))
		}
		w.post(w.url, string(wide)).ok()
		w.equal("from UTF-16", w.get(pullPoint).value("id"), "Zürich😀")
	})
}

func TestWriteFaultKeepsTheStatus(t *testing.T) {
	inWorld(t, func(w *world) {
		for code, want := range map[problem.Code]string{problem.Unauthorized: "[401 s:Sender ]", problem.LimitReached: "[429 s:Receiver 1]"} {
			recorder, request := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/wsn", nil)
			request.Header.Set("Content-Type", "application/soap+xml")
			wsn.WriteFault(recorder, request, problem.New(code, "<no>"))
			reply := w.receive(recorder.Code, recorder.Header(), recorder.Body).has("&lt;no&gt;")
			w.equal(string(code), []any{reply.status, reply.value("Value"), reply.header.Get("Retry-After")}, want)
		}
	})
}
