package webhook

import (
	"fmt"
	"slices"

	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/subscription"
	"github.com/tidings/tidings/internal/template"
)

// maxTemplatedBytes bounds the body that a template makes. A batch that passes it
// fails, and so is tried again singly.
const maxTemplatedBytes = 8 << 20

// withoutNotices returns what is sent of a delivery, which may be nothing: a body
// in the consumer's own shape has no way to say that it is a gap or an end.
func withoutNotices(d *broker.Delivery) *broker.Delivery {
	isNotice := func(n notification.Notification) bool { return n.Kind != notification.Match }
	if d.Webhook.Template == "" && d.Webhook.Format != subscription.FormatData || !slices.ContainsFunc(d.Notifications, isNotice) {
		return d
	}
	sent := *d
	sent.Notifications = slices.DeleteFunc(slices.Clone(d.Notifications), isNotice)
	return &sent
}

func appendData(text []byte, n *notification.Notification) []byte {
	return append(text, template.Data(n)...)
}

func fillTemplate(d *broker.Delivery) ([]byte, error) {
	parsed, err := template.Parse(d.Webhook.Template)
	if err != nil {
		return nil, err
	}
	body := encodeAll(d, func(text []byte, n *notification.Notification) []byte {
		if err == nil {
			text, err = parsed.Append(text, n, maxTemplatedBytes-len(text))
		}
		return text
	})
	if err != nil {
		return nil, fmt.Errorf("%w: a body may have at most %d MiB", err, maxTemplatedBytes>>20)
	}
	return body, nil
}
