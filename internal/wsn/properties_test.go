package wsn_test

import (
	"net/http"
	"path"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/testkit"
)

func TestPropertiesChangeWholeOrNotAtAll(t *testing.T) {
	inBothVersions(t, func(w *world) {
		pullPoint := w.pullPoint()
		subscription := w.subscribe(pullPoint, filter(topics("t:a")))
		set := func(components ...string) *message {
			return w.call(subscription, element("p:SetResourceProperties", components...))
		}
		update := func(properties ...string) string { return element("p:Update", properties...) }
		remove := func(name string) string { return `<p:Delete ResourceProperty="` + name + `"/>` }
		const failed = "SetResourcePropertyRequestFailed"

		good := update(filter(topics("t:b")))
		set(good, update("<n:CreationTime>2001-01-01T00:00:00Z</n:CreationTime>")).fault("UnableToModifyResourceProperty").has(`Restored="true"`)
		set(good, remove("n:CreationTime")).fault("UnableToModifyResourceProperty")
		set(good, remove("n:ConsumerReference")).fault("InvalidModification")
		set(good, element("p:Insert", filter())).fault("InvalidModification")
		set(good, update(filter(), filter())).fault("InvalidModification")
		set(good, update()).fault("InvalidModification")
		set().fault("InvalidModification")
		set(good, update("<u:Colour/>")).fault("InvalidResourcePropertyQName")
		set(good, remove("z:Filter")).fault("InvalidResourcePropertyQName")
		set(good, update(consumerAt("nowhere"))).fault(failed).has("http or https")
		set(good, update(filter(topics("/")))).fault(failed, "InvalidTopicExpression").has(`Restored="true"`)
		set(good, update(policy(continuity("Never")))).fault(failed, "UnsupportedPolicyRequest")
		set(update(filter(pattern("[a,eq,1][_start_time,eq,-1h]")))).fault(failed, "UnsupportedPolicyRequest").has("AtMostOnce for wsnt:Filter")
		w.equal("after the refusals", []any{w.status(subscription).Version, w.property(subscription, "n:Filter").value("TopicExpression")}, "[1 t:a]")

		set(remove("n:Filter"), element("p:Insert", filter(topics("t:c")), ""), update(policy("<n:UseRaw/>"))).ok()
		all := w.call(subscription, element("p:GetMultipleResourceProperties", element("p:ResourceProperty", "n:Filter"),
			element("p:ResourceProperty", "n:ConsumerReference"), element("p:ResourceProperty", "n:SubscriptionPolicy"), element("p:ResourceProperty", "n:CreationTime")))
		all.has("<wsnt:UseRaw/>", "<wsnt:CreationTime>20", pullPoint)
		name, err := all.all("TopicExpression")[0].Resolve(all.value("TopicExpression"))
		w.equal("one version on", []any{w.status(subscription).Version, name, err}, "[2 {urn:example:traffic}c <nil>]")

		w.call(subscription, element("p:DeleteResourceProperties", remove("n:Filter"))).ok()
		w.property(subscription, "n:Filter").has("<rp:GetResourcePropertyResponse/>")
		w.notify(on("any", report(1)))
		w.equal("with no filter, and wrapped again", w.get(pullPoint).has("<wsnt:Message>").values("id"), "[1]")
		w.call(subscription, element("p:InsertResourceProperties", element("p:Insert", filter()))).ok()
		w.property(subscription, "n:Colour").fault("InvalidResourcePropertyQName").has("wsnt:CreationTime")

		w.equal("dialects", len(w.property(w.url, "n:TopicExpressionDialect").all("TopicExpressionDialect")), 4)
		w.equal("fixed", w.property(w.url, "n:FixedTopicSet").value("FixedTopicSet"), "false")
		w.update(w.url, "<n:FixedTopicSet>true</n:FixedTopicSet>").fault("UnableToModifyResourceProperty")
	})
}

func TestEitherFrontEndChangesASubscription(t *testing.T) {
	inWorld(t, func(w *world) {
		pullPoint := w.pullPoint()
		subscription := w.subscribe(pullPoint, filter(topics("t:a")))
		w.json(http.MethodGet, "/v1/subscriptions", "").has(path.Base(subscription), path.Base(pullPoint))
		w.json(http.MethodPatch, "/v1/subscriptions/"+path.Base(subscription), `{"filter": "[id, eq, 2]"}`)
		w.notify(on("t:a", report(1)), on("t:b", report(2)))
		w.equal("after a PATCH", w.get(pullPoint).values("id"), "[2]")
		w.equal("its filter", w.property(subscription, "n:Filter").value("MessageContent"), "[id, eq, 2]")

		w.json(http.MethodPost, "/v1/subscriptions", `{"name": "plain", "filter": "[id, <, 9]"}`)
		plain := w.url + "/subscriptions/plain"
		inbox := w.property(plain, "n:ConsumerReference").value("Address")
		w.update(plain, consumerAt(inbox)).ok()
		w.equal("its consumer", w.status(plain).Consumer.Inbox, "plain")
		w.update(plain, consumerAt(pullPoint)).ok()
		w.notify(on("", report(3)))
		w.equal("after an Update", w.get(pullPoint).values("id"), "[3]")
	})
}

func TestLifetimes(t *testing.T) {
	inWorld(t, func(w *world) {
		pullPoint := w.pullPoint()
		subscription := w.subscribe(pullPoint, "<n:InitialTerminationTime>PT1H</n:InitialTerminationTime>")
		renew := func(text string) *message {
			return w.call(subscription, element("n:Renew", element("n:TerminationTime", text)))
		}
		for text, want := range map[string]string{
			"2099-01-01T00:00:00": "2099-01-01T00:00:00Z", "2099-12-31T24:00:00-01:00": "2100-01-01T01:00:00Z",
			"9999-12-31T23:59:59Z": "", "12000-01-01T00:00:00Z": "", "P99999999999999999999Y": "", "PT99999999999999S": "",
		} {
			w.equal(text, renew(text).ok().value("TerminationTime"), want)
		}
		for text, want := range map[string]time.Duration{"P1DT2H3M4.5S": 26*time.Hour + 184500*time.Millisecond, "P0Y0M0DT600S": 10 * time.Minute} {
			reply := renew(text).ok()
			now, _ := time.Parse(time.RFC3339, reply.value("CurrentTime"))
			w.equal(text, time.Unix(0, w.status(subscription).Policy.Expires).Sub(now), want)
		}
		for _, text := range []string{"", "P", "PT", "P1DT", "PT0S", "-PT1H", "P1S", "60", "2099-02-30T00:00:00Z", "2099-01-01", "0001-01-01T00:00:00Z"} {
			renew(text).fault("UnacceptableTerminationTime")
		}
		w.call(subscription, `<n:Renew><n:TerminationTime i:nil="true"/></n:Renew>`).has(`xsi:nil="true"`)
		w.equal("never", w.status(subscription).Policy.Expires, 0)
		setEnd := func(text string) *message {
			return w.call(subscription, element("l:SetTerminationTime", element("l:RequestedTerminationTime", text)))
		}
		setEnd("2001-01-01T00:00:00Z").fault("UnableToSetTerminationTime")
		setEnd("2099-01-01T00:00:00Z").ok()
		w.property(subscription, "l:TerminationTime").has("2099-01-01T00:00:00Z")

		w.call(subscription, "<n:PauseSubscription/>").ok()
		testkit.Eventually(t, "a short renewal", func() bool { return renew("PT0.2S").status == http.StatusOK })
		testkit.Eventually(t, "expiry, though paused", func() bool { return w.property(subscription, "n:Filter").status != http.StatusOK })
		renew("PT1H").fault("ResourceUnknown")

		subscription = w.subscribe(pullPoint)
		w.call(subscription, "<l:Destroy/>").ok()
		renew("PT1H").fault("ResourceUnknown")
	})
}

func TestRegistrations(t *testing.T) {
	inWorld(t, func(w *world) {
		register := func(parts ...string) *message { return w.call(w.url, element("b:RegisterPublisher", parts...)) }
		until := func(end time.Time) string { return element("b:InitialTerminationTime", end.Format(time.RFC3339Nano)) }
		register("<b:Demand>true</b:Demand>").fault("PublisherRegistrationRejected")
		register("<b:Demand>maybe</b:Demand>").fault("PublisherRegistrationFailed")
		register("<b:Topic>z:a</b:Topic>").fault("InvalidTopicExpression")
		register(until(time.Unix(1, 0))).fault("UnacceptableInitialTerminationTime")

		registration := register(element(`b:Topic Dialect="`+dialect+`Full"`, "t:a//.")).ok().value("Address")
		w.equal("its topic", w.property(registration, "b:Topic").value("Topic"), "t:a//.")
		w.call(registration, "<b:DestroyRegistration/>").ok()
		w.call(registration, "<b:DestroyRegistration/>").fault("ResourceUnknown")

		testkit.Eventually(t, "a short registration", func() bool {
			registration = register(until(time.Now().Add(200 * time.Millisecond))).value("Address")
			return registration != ""
		})
		testkit.Eventually(t, "expiry", func() bool { return w.property(registration, "b:Demand").status != http.StatusOK })
	})
}
