package wsn

import (
	"net/url"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/subscription"
	"github.com/tidings/tidings/internal/webhook"
	"github.com/tidings/tidings/internal/wsn/xmltree"
)

const (
	// atInbox gives an address to the inboxes that are not pull points.
	atInbox target = "/v1/inboxes/"

	maxParameters = 32
)

// setConsumer reads an endpoint reference: a pull point, another inbox, or a
// SOAP consumer to push to.
func (s *service) setConsumer(q *request, c *subscription.Consumer, element *xmltree.Node) error {
	address := element.Child(spaceAddressing, "Address").Text()
	if address == "" {
		return refuse(faultSubscribe, "a ConsumerReference is needed, with an Address in the namespace %s", spaceAddressing)
	}
	if strings.HasPrefix(address, spaceAddressing) {
		return refuse(faultSubscribe, "nothing can be delivered to %.200s; give the consumer's URL, or the address of a pull point", address)
	}
	inbox, err := s.inboxAt(q, address)
	if inbox != "" || err != nil {
		*c = subscription.Consumer{Inbox: inbox}
		return err
	}
	hook := &subscription.Webhook{URL: address, Format: subscription.FormatSOAP}
	if hook.Reference, err = readParameters(element.Child(spaceAddressing, "ReferenceParameters")); err != nil {
		return err
	}
	// What SOAP cannot state, or was not shown, stays while the address does.
	if old := c.Webhook; old != nil && (old.URL == address || webhook.Redact(old.URL) == address) {
		kept := *old
		kept.Reference, hook = hook.Reference, &kept
	}
	*c = subscription.Consumer{Webhook: hook}
	return nil
}

// inboxAt returns "" for an address outside this broker. A pull point is known
// by its name, since a broker may go by several hosts.
func (s *service) inboxAt(q *request, address string) (string, error) {
	if u, err := url.Parse(address); err == nil {
		if _, name, ok := strings.Cut(u.Path, string(atPullPoint)); ok {
			if _, found, err := s.broker.Resource(q.Context(), broker.PullPoint, name); found || err != nil {
				return name, err
			}
		}
	}
	path, own := strings.CutPrefix(address, q.base)
	if name, ok := strings.CutPrefix(path, string(atInbox)); own && ok {
		return name, nil
	}
	switch t, _ := locate(path); {
	case !own || t == "":
		return "", nil
	case t == atPullPoint:
		return "", refuse(faultSubscribe, "there is no pull point at %.200s; create one with CreatePullPoint", address)
	default:
		return "", refuse(faultSubscribe, "the broker cannot be its own consumer, since each message would come back for ever")
	}
}

func readParameters(element *xmltree.Node) (string, error) {
	parameters := slices.Collect(element.Elements())
	if len(parameters) == 0 {
		return "", nil
	}
	if len(parameters) > maxParameters {
		return "", refuse(faultSubscribe, "a ConsumerReference has at most %d reference parameters", maxParameters)
	}
	for _, parameter := range parameters {
		if parameter.Space == spaceAddressing {
			return "", refuse(faultSubscribe, "wsa:%.100s cannot be a reference parameter: the broker writes the addressing headers", parameter.Local)
		}
	}
	return string(element.Detach()), nil
}

// parameterHeaders returns the headers that stored reference parameters become.
func parameterHeaders(stored string) (headers []markup) {
	parameters, _ := xmltree.Parse(stored) // nil if there are none
	for parameter := range parameters.Elements() {
		if slices.ContainsFunc(parameter.Attrs, func(a xmltree.Attr) bool { return written(a.Name) == "wsa:IsReferenceParameter" }) {
			headers = append(headers, parameter.Detach())
			continue
		}
		// The subscriber may have used "wsa" for something else.
		prefix := "wsa"
		space, bound := parameter.Lookup(prefix)
		for bound && space != spaceAddressing {
			prefix += "_"
			space, bound = parameter.Lookup(prefix)
		}
		mark := []string{prefix + ":IsReferenceParameter", "true"}
		if !bound {
			mark = append(mark, "xmlns:"+prefix, spaceAddressing)
		}
		headers = append(headers, parameter.Detach(mark...))
	}
	return headers
}

func consumerElement(c subscription.Consumer, base string) markup {
	switch {
	case c.Webhook != nil:
		return tag(propertyConsumer).With(tag("wsa:Address").Text(webhook.Redact(c.Webhook.URL)), markup(c.Webhook.Reference))
	case strings.HasPrefix(c.Inbox, pullPointPrefix):
		return reference(propertyConsumer, atPullPoint.address(base, c.Inbox))
	default:
		return reference(propertyConsumer, atInbox.address(base, c.Inbox))
	}
}
