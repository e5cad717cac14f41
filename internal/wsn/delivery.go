package wsn

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/origin"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/wsn/topic"
	"github.com/tidings/tidings/internal/wsn/xmltree"
)

// senderHeader holds the name and id of the subscription that a delivery is for.
const senderHeader = "Tidings-Subscription"

// Format is the webhook.Format of SOAP consumers.
func Format(d *broker.Delivery) ([]byte, http.Header) {
	wanted := detailsOf(d.Policy)
	var messages []markup
	for i := range d.Notifications {
		messages = append(messages, wanted.render(&d.Notifications[i])...)
	}
	body := xmltree.Join(messages)
	if !wanted.Raw {
		body = tag(notifyElement).With(body)
	}

	first, last := &d.Notifications[0], &d.Notifications[len(d.Notifications)-1]
	headers := []markup{
		tag("wsa:Action").Text(notifyAction),
		tag("wsa:To").Text(withoutCredentials(d.Webhook.URL)),
		tag("wsa:MessageID").Text(fmt.Sprintf("urn:tidings:%s:%s:%d-%d%s", first.Kind, first.SubscriptionID, first.Seq, last.Seq, notification.IDSuffix(d.Notifications))),
	}
	v, action := wanted.version(), strconv.Quote(notifyAction)
	header := http.Header{"Content-Type": {v.contentType()}, senderHeader: {first.Subscription + " " + first.SubscriptionID}}
	if v == soap11 {
		header["SOAPAction"] = []string{action} // as spelt, for servers that mind the case
	} else {
		header.Set("Content-Type", v.contentType()+"; action="+action)
	}
	return v.envelope(append(headers, parameterHeaders(d.Webhook.Reference)...), body), header
}

func withoutCredentials(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.User == nil {
		return address
	}
	u.User = nil
	return u.String()
}

func number(n uint64) string { return strconv.FormatUint(n, 10) }

// render returns a message for each publication of a match, or one for a notice.
func (d details) render(n *notification.Notification) (messages []markup) {
	if n.Kind != notification.Match {
		return []markup{d.wrap(n, publication.Event{}, notice(n))}
	}
	for _, e := range n.Events {
		if isDirect(e) && n.Subscription != string(originPart(e, originRecipient)) {
			e.Origin = nil // it is for one pull point's eyes
		}
		element, _ := payloadOf(e)
		messages = append(messages, d.wrap(n, e, element))
	}
	return messages
}

func (d details) wrap(n *notification.Notification, e publication.Event, payload markup) markup {
	if d.Raw {
		return payload
	}
	var subscription, named markup
	if !isDirect(e) {
		subscription = reference("wsnt:SubscriptionReference", atSubscription.address(d.Base, n.Subscription), particulars(n, e)...)
	}
	if len(e.Data) > 0 {
		named = d.topicElement(topicOf(e), string(originPart(e, originPrefix)))
	}
	return tag("wsnt:NotificationMessage").With(subscription, named, markup(originPart(e, originProducer)), tag("wsnt:Message").With(payload))
}

// particulars returns the attributes of a SubscriptionReference, the one part of a message that is open to extension.
func particulars(n *notification.Notification, e publication.Event) []string {
	attributes := []string{"tw:seq", number(n.Seq)}
	if source, _ := origin.SourceOf(e.Origin, origin.Source{}); source.Site != "" {
		attributes = append(attributes, "tw:originSite", source.Site, "tw:originPosition", number(source.Position),
			"tw:originTime", time.Unix(0, source.Time).UTC().Format(time.RFC3339Nano))
	}
	if len(n.Unheard) > 0 {
		attributes = append(attributes, "tw:unheard", strings.Join(n.Unheard, " "))
	}
	return attributes
}

// topicElement keeps to the subscriber's dialect, where that can name the topic.
func (d details) topicElement(t topic.Topic, prefix string) markup {
	if t == nil {
		return ""
	}
	dialect := cmp.Or(d.Dialect, topic.Simple)
	if dialect == topic.Simple && len(t) > 1 {
		dialect = topic.Concrete
	}
	if prefix == "" || prefix == "wsnt" {
		prefix = "tns"
	}
	text, declared := t.Written(prefix)
	return tag("wsnt:Topic", slices.Concat([]string{"Dialect", string(dialect)}, declared)...).Text(text)
}

func notice(n *notification.Notification) markup {
	attributes := []string{"kind", string(n.Kind), "seq", number(n.Seq)}
	if n.Kind == notification.Gap {
		attributes = append(attributes, "reason", n.Reason, "firstSeq", number(n.FirstSeq))
	}
	if n.Site != "" {
		attributes = append(attributes, "site", n.Site)
	}
	if n.LastPosition != 0 {
		attributes = append(attributes, "firstPosition", number(n.FirstPosition), "lastPosition", number(n.LastPosition))
	}
	return tag("tw:Notice", attributes...).With()
}
