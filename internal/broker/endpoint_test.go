package broker

import (
	"testing"
	"time"

	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/subscription"
)

func specOf(hook subscription.Webhook) subscription.Spec {
	hook.URL = "https://example.com"
	return subscription.Spec{Filter: subscription.Filter{Text: "[a,eq,1]"}, Consumer: subscription.Consumer{Webhook: &hook}}
}

func TestAWebhooksSettingsNeedTheirLevel(t *testing.T) {
	b := Broker{options: Options{CheckWebhook: func(*subscription.Webhook) error { return nil }}}
	b.appliedLevel.Store(uint32(level.Isolation))
	for _, hook := range []subscription.Webhook{
		{Format: subscription.FormatData}, {Template: "1"}, {Headers: `{"A":"b"}`}, {Rate: 1}, {SecretOverlap: time.Hour},
	} {
		if _, err := b.resolveDefinition(t.Context(), &subscription.Definition{Spec: specOf(hook)}, nil, 0); !problem.Is(err, problem.UpgradePending) {
			t.Errorf("%+v: got %v", hook, err)
		}
	}
	old, next := specOf(subscription.Webhook{Secret: "a"}), specOf(subscription.Webhook{Secret: "b"})
	if err := b.resolveSettings(&next, old.Consumer.Webhook); err != nil || next.NeedsRules() {
		t.Errorf("a change of secret must work as it did, and got %v, %+v", err, next.Consumer.Webhook)
	}
}

func TestAWebhooksSettingsCountAsGrowth(t *testing.T) {
	plain, shaped := specOf(subscription.Webhook{}), specOf(subscription.Webhook{Template: "1", Headers: "22", OldSecret: "4444"})
	if more := specBytes(&shaped) - specBytes(&plain); more != 7 {
		t.Errorf("they count for %d bytes", more)
	}
}
