package broker_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/mqtt/message"
	"github.com/tidings/tidings/internal/origin"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/session"
)

func retainedMessage(topic, payload string) ([]byte, origin.Origin) {
	data, o, err := message.Encode(&message.Message{Topic: topic, Payload: []byte(payload), Retain: true})
	return must(data, err), o
}

func willOf(topic, payload string) *session.Will {
	data, o := retainedMessage(topic, payload)
	return &session.Will{Data: data, Origin: o.Append(nil)}
}

func retain(ctx context.Context, b *broker.Broker, receive *session.Receive, topic, payload string) error {
	var batch broker.SessionBatch
	data, o := retainedMessage(topic, payload)
	if err := b.Sessions().Add(ctx, &batch, data, o); err != nil {
		return err
	}
	return errorOf(b.Sessions().Publish(ctx, &batch, receive).Wait(ctx))
}

func openSession(ctx context.Context, b *broker.Broker, owner string, will *session.Will) session.Fence {
	return must(b.Sessions().Propose(ctx, &session.Open{Key: session.Key{Owner: owner, Client: "pump"}, Expiry: 60, Will: will})).Session.Fence
}

func wantRetained(t *testing.T, b *broker.Broker, position uint64, want ...string) {
	t.Helper()
	var got []string
	must(0, b.Sessions().Look(operator(t), func(v broker.SessionView) {
		for _, r := range v.Ledger.RetainedMatching("#", "") {
			m, _ := message.FromEvent(r.Event)
			got = append(got, m.Topic+"="+string(m.Payload))
		}
		if v.Position != position || !slices.Equal(got, want) {
			t.Errorf("%q are retained at position %d, and not %q at %d", got, v.Position, want, position)
		}
	}))
}

func enterToken(t *testing.T, b *broker.Broker, grant access.Grant) context.Context {
	secret, _, err := b.Tokens().Create(operator(t), grant, 0)
	ctx, leave := must(b.Tokens().Find(t.Context(), must(secret, err))).Enter(t.Context())
	t.Cleanup(leave)
	return ctx
}

func TestATokensRightsHoldForItsSessions(t *testing.T) {
	t.Parallel()
	b := open(t, broker.Options{})
	s, ann := b.Sessions(), tenant(t, "ann", must(access.ParseFilter("[payload, eq, ann]")))
	only := func(scope access.Scope) context.Context {
		return access.As(t.Context(), access.NewPrincipal("ann", scope, nil))
	}
	f := openSession(ann, b, "ann", nil)
	wantCode(t, "no principal", errorOf(s.Propose(t.Context(), &session.End{Fence: f})), problem.Unauthorized)
	for what, err := range map[string]error{
		"taking over":             errorOf(s.Propose(tenant(t, "bob", nil), &session.Open{Key: f.Key})),
		"ending it as an admin":   errorOf(s.Propose(access.As(t.Context(), access.NewPrincipal("root", access.Admin, nil)), &session.End{Fence: f})),
		"another's packet ids":    retain(tenant(t, "bob", nil), b, &session.Receive{Fence: f}, "a", "1"),
		"subscribing":             errorOf(s.Propose(only(access.Publish|access.Watch), &session.Subscribe{Fence: f})),
		"publishing":              retain(only(access.Subscribe), b, nil, "a", "ann"),
		"a will":                  errorOf(s.Propose(only(access.Subscribe), &session.Open{Key: f.Key, Will: willOf("a", "ann")})),
		"a will outside a filter": errorOf(s.Propose(ann, &session.Open{Key: f.Key, Will: willOf("a", "bob")})),
		"a message outside it":    retain(ann, b, nil, "a", "bob"),
	} {
		wantCode(t, what, err, problem.Forbidden)
	}
	must(0, retain(operator(t), b, nil, "a", "bob"))
	wantCode(t, "replacing what it cannot see", retain(ann, b, nil, "a", "ann"), problem.Forbidden)
	must(0, retain(ann, b, nil, "b", "ann"))
	wantRetained(t, b, 2, "a=bob", "b=ann")
	must(0, retain(operator(t), b, nil, "a", ""))
	wantRetained(t, b, 3, "b=ann")
}

func TestAStaleConnectionPublishesNothingAndAWillComesOnce(t *testing.T) {
	t.Parallel()
	b, ann := open(t, broker.Options{}), tenant(t, "ann", nil)
	old := openSession(ann, b, "ann", nil)
	f := openSession(ann, b, "ann", willOf("state", "gone"))
	if err := retain(ann, b, &session.Receive{Fence: old, Received: []uint16{1}}, "a", "1"); !errors.Is(err, session.ErrStale) {
		t.Errorf("got %v", err)
	}
	first, second := b.Sessions().Submit(operator(t), &session.PublishWill{Fence: f}), b.Sessions().Submit(ann, &session.PublishWill{Fence: f})
	must(first.Wait(ann))
	if _, err := second.Wait(ann); !errors.Is(err, session.ErrNoWill) {
		t.Errorf("got %v", err)
	}
	wantRetained(t, b, 1, "state=gone")
}

func TestAStoredTokensLimitsAndItsEndHoldForItsSessions(t *testing.T) {
	t.Parallel()
	b := open(t, broker.Options{})
	ann := enterToken(t, b, access.Grant{Name: "ann", Scopes: []string{"publish", "subscribe"}, Limits: access.Limits{Subscriptions: 2, PublicationsPerSecond: 0.01}})
	f := openSession(ann, b, "ann", willOf("state", "gone"))
	must(b.Create(ann, define("first", "[a, eq, 1]", "")))
	made := must(b.Sessions().Propose(ann, &session.Subscribe{Fence: f, Subscriptions: []session.Subscription{{Filter: "a"}, {Filter: "b"}}}))
	must(0, made.Refusals[0])
	wantCode(t, "a third subscription by MQTT", made.Refusals[1], problem.LimitReached)
	wantCode(t, "a third by HTTP", errorOf(b.Create(ann, define("third", "[a, eq, 1]", ""))), problem.LimitReached)
	must(0, retain(ann, b, nil, "a", "1"))
	wantCode(t, "beyond the rate", retain(ann, b, nil, "a", "2"), problem.LimitReached)

	must(0, b.Tokens().Revoke(operator(t), "ann"))
	if _, err := b.Sessions().Propose(operator(t), &session.PublishWill{Fence: f}); !errors.Is(err, session.ErrStale) {
		t.Errorf("the will of a revoked token got %v", err)
	}
	wantRetained(t, b, 1, "a=1")
}

func TestTheInterestFollowsSessionsThatAreAway(t *testing.T) {
	t.Parallel()
	b, ann := open(t, broker.Options{}), tenant(t, "ann", must(access.ParseFilter("[tenant, eq, ann]")))
	subscribe := func(f session.Fence, name, match string) {
		must(b.Sessions().Propose(ann, &session.Subscribe{Fence: f, Subscriptions: []session.Subscription{{Filter: name, Match: match}}}))
	}
	f := openSession(ann, b, "ann", nil)
	subscribe(f, "a", "[a, eq, 1]")
	admitNorth(t, b)
	kept := keepInterest(t, b)
	wantInterest(t, kept, "[a, eq, 1][tenant, eq, ann]")
	subscribe(f, "a", "[b, eq, 2]")
	must(b.Sessions().Propose(ann, &session.Close{Fence: f, Expiry: 60}))
	wantInterest(t, kept, "[b, eq, 2][tenant, eq, ann]")
	must(b.Sessions().Propose(operator(t), &session.End{Fence: f}))
	wantInterest(t, kept)
}
