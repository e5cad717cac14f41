package broker

import (
	"cmp"
	"context"
	"time"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/subscription"
)

// RateLead is how far ahead of their turn the requests of an endpoint with a rate
// are claimed, so that the claims' fsyncs do not slow it further.
const RateLead = 100 * time.Millisecond

// claimsAtRate bounds the deliveries of one Take.
func claimsAtRate(most int, rate float64) int {
	if rate == 0 {
		return most
	}
	return min(most, 1+int(rate*RateLead.Seconds()))
}

// PeekEndpoint returns an endpoint's rate, and whether Take has anything for it.
func (b *Broker) PeekEndpoint(ctx context.Context, endpoint string) (rate float64, ready bool, err error) {
	if _, err := access.Require(ctx, access.Admin); err != nil {
		return 0, false, err
	}
	b.locked(func(s *state.State) {
		if rate = s.EndpointRate(endpoint); b.isSenderOf(endpoint) {
			_, ready = s.OfferEndpoint(endpoint, 0, 0)
		}
	})
	return rate, ready, nil
}

// resolveSettings refuses the settings of delivery that a half-upgraded cluster
// could not read, and lets a secret that spec replaces go on signing.
func (b *Broker) resolveSettings(spec *subscription.Spec, old *subscription.Webhook) error {
	if hook := spec.Consumer.Webhook; hook != nil && old != nil && b.level() >= level.Rules {
		hook.KeepOldSecret(old, time.Now().UnixNano())
	}
	if spec.NeedsRules() {
		return cmp.Or(b.requireLevel(level.Rules, "this setting of the consumer or the policy"), spec.CheckOrder())
	}
	return nil
}
