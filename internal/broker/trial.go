package broker

import (
	"context"
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/attempt"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/state"
)

// Test events bypass the webhooks' schedule, so each owner's have bounds of their own, on each node.
const (
	trialsPerSecond, trialBurst = 10, 30
	// An owner may have as many under way as are left of twice maxTrials.
	maxTrials = 32
)

// SendTest sends a publication to a subscription's endpoint as a match, and stores nothing.
func (b *Broker) SendTest(ctx context.Context, name string, data []byte) (attempt.Attempt, error) {
	caller, err := access.Require(ctx, access.Subscribe)
	if err != nil {
		return attempt.Attempt{}, err
	}
	view, err := b.lookup(ctx, name)
	switch hook := view.Consumer.Webhook; {
	case err != nil:
	case hook == nil || hook.Chained() || b.options.PostWebhook == nil:
		err = invalid("%q has no url to send a test to", name)
	case !caller.Filter().MayPublish(data):
		err = problem.New(problem.Forbidden, "the publication does not pass this token's filter, %s", caller.Filter())
	default:
		if err = checkWithinBounds(view.Filter, data); err == nil {
			err = b.trials.begin(caller.Name())
		}
	}
	if err != nil {
		return attempt.Attempt{}, err
	}
	defer b.trials.end(caller.Name())

	o := b.options.PostWebhook(ctx, trialDelivery(&view, data))
	if ctx.Err() != nil {
		return attempt.Attempt{}, errGaveUp(ctx)
	}
	o.Attempt.Error = o.Error
	withholdAnswer(caller, &o.Attempt)
	return o.Attempt, nil
}

func trialDelivery(view *state.View, data []byte) *Delivery {
	now := time.Now().UnixNano()
	n := notification.Notification{
		Subscription: view.Name, SubscriptionID: view.ID, Kind: notification.Match, Version: view.Version,
		Time: now, Events: []publication.Event{{Time: now, Data: data}}, Attempt: 1, Test: true,
	}
	if pattern, err := parseFilter(view.Filter); err == nil {
		n.Variables, n.Values = pattern.BindAlone(data)
	}
	if view.Notes != nil {
		n.Labels = string(view.Notes.Labels)
	}
	return &Delivery{Webhook: view.Consumer.Webhook, Policy: view.Policy, Notifications: []notification.Notification{n}}
}

// trials counts the test events of each token.
type trials struct {
	mu       sync.Mutex
	underWay int
	byToken  map[string]*tokenTrials
}

type tokenTrials struct {
	underWay int
	pace     *rate.Limiter
}

func (t *trials) begin(token string) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	own := t.byToken[token]
	if own == nil {
		if t.byToken == nil {
			t.byToken = map[string]*tokenTrials{}
		}
		maps.DeleteFunc(t.byToken, func(_ string, idle *tokenTrials) bool { return idle.underWay == 0 && idle.pace.Tokens() >= trialBurst })
		own = &tokenTrials{pace: rate.NewLimiter(trialsPerSecond, trialBurst)}
		t.byToken[token] = own
	}
	if own.underWay >= 2*maxTrials-t.underWay {
		return problem.New(problem.LimitReached, "this token has %d tests under way; wait for their answers", own.underWay)
	}
	if !own.pace.Allow() {
		return problem.New(problem.LimitReached, "a token may send %d tests a second", trialsPerSecond)
	}
	own.underWay++
	t.underWay++
	return nil
}

func (t *trials) end(token string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.byToken[token].underWay--
	t.underWay--
}
