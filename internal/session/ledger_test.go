package session_test

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/session"
)

var ann = session.Key{Owner: "ann", Client: "pump"}

// A journal gives commands to a ledger, each at a later time.
type journal struct {
	session.Ledger
	t  *testing.T
	at session.Moment
}

func newJournal(t *testing.T) *journal {
	t.Parallel()
	return &journal{t: t, at: session.Moment{MaxSubscriptions: math.MaxInt}}
}

func (j *journal) try(c session.Command) (session.Effects, error) {
	j.at.Time++
	return j.Apply(c, j.at)
}

func (j *journal) do(c session.Command) session.Effects {
	j.t.Helper()
	effects, err := j.try(c)
	if err != nil {
		j.t.Fatalf("%T: %v", c, err)
	}
	return effects
}

func (j *journal) open(key session.Key) session.Fence {
	j.t.Helper()
	return j.do(&session.Open{Key: key, Expiry: 60}).Session.Fence
}

func (j *journal) subscribe(f session.Fence, subs ...session.Subscription) session.Effects {
	j.t.Helper()
	return j.do(&session.Subscribe{Fence: f, Subscriptions: subs})
}

func want(t *testing.T, what string, got, wanted any) {
	t.Helper()
	if !reflect.DeepEqual(got, wanted) {
		t.Errorf("%s: got %+v, want %+v", what, got, wanted)
	}
}

func TestALaterConnectionFencesOffTheEarlier(t *testing.T) {
	j := newJournal(t)
	old := j.open(ann)
	j.do(&session.Receive{Fence: old, Received: []uint16{7, 3}})
	again := j.do(&session.Open{Key: ann, Expiry: 60})
	want(t, "resumed", again.Resumed, true)
	want(t, "the ids", again.Session.Received, []uint16{3, 7})
	for _, c := range []session.Command{&session.Receive{Fence: old}, &session.Close{Fence: old}, &session.End{Fence: old}, &session.Deliver{Fence: old}} {
		if _, err := j.try(c); !errors.Is(err, session.ErrStale) {
			t.Errorf("%T got %v", c, err)
		}
	}
	want(t, "another token's session is resumed", j.do(&session.Open{Key: session.Key{Owner: "bob", Client: ann.Client}, Expiry: 1}).Resumed, false)
	want(t, "a clean one is stored", j.do(&session.Open{Key: ann, Clean: true}).Session != nil, false)
	want(t, "sessions", j.Stats().Sessions, 1)
}

func TestASessionIsResumedOnlyBeforeItExpires(t *testing.T) {
	j := newJournal(t)
	for _, c := range []struct {
		expiry  uint32
		away    time.Duration
		resumed bool
	}{{60, 59 * time.Second, true}, {60, time.Minute, false}, {0, 0, false}, {session.NeverExpires, 150 * 365 * 24 * time.Hour, true}} {
		j.do(&session.Close{Fence: j.open(ann), Expiry: c.expiry})
		j.at.Time += int64(c.away)
		want(t, fmt.Sprint(c), j.do(&session.Open{Key: ann, Expiry: 1}).Resumed, c.resumed)
	}
}

func TestAWillIsTakenOnce(t *testing.T) {
	j := newJournal(t)
	will := &session.Will{Data: []byte("{}")}
	f := j.do(&session.Open{Key: ann, Will: will}).Session.Fence
	j.do(&session.Close{Fence: f, KeepWill: true})
	want(t, "sessions while the will waits", j.Stats().Sessions, 1)
	j.do(&session.PublishWill{Fence: f})
	want(t, "afterwards", j.Stats(), session.Stats{})

	f = j.do(&session.Open{Key: ann, Will: will, Expiry: 5}).Session.Fence
	j.do(&session.PublishWill{Fence: f})
	_, err := j.try(&session.PublishWill{Fence: f})
	want(t, "a second time", err, session.ErrNoWill)
}

func TestAReplacedVersionLastsUntilTheCursorHasPassedIt(t *testing.T) {
	j := newJournal(t)
	f := j.open(ann)
	j.at.Position = 10
	first, second := session.Subscription{Filter: "a", Match: "[x, eq, 1]"}, session.Subscription{Filter: "a", Match: "[x, eq, 2]"}
	want(t, "filters to ask for", len(j.subscribe(f, first).Wanted), 1)
	want(t, "the cursor", j.Session(ann).Cursor, uint64(10))
	j.at.Position = 20
	want(t, "filters to ask for after a repeat", len(j.subscribe(f, first).Wanted), 0)
	want(t, "the old filter is unwanted", j.subscribe(f, second).Unwanted, true)
	first.After, first.Through, second.After = 10, 20, 20
	j.do(&session.Deliver{Fence: f, Cursor: 19})
	want(t, "versions", j.Session(ann).Subscriptions, []session.Subscription{first, second})
	j.do(&session.Deliver{Fence: f, Cursor: 99})
	want(t, "versions later", j.Session(ann).Subscriptions, []session.Subscription{second})
	want(t, "the cursor, which stops at the head", j.Session(ann).Cursor, uint64(20))
}

func TestAGroupsMembersAreCounted(t *testing.T) {
	j := newJournal(t)
	one, two := j.open(ann), j.open(session.Key{Owner: "ann", Client: "valve"})
	shared := session.Subscription{Filter: "$share/g/a", Group: "g"}
	j.subscribe(one, shared)
	j.subscribe(two, shared)
	want(t, "members", j.GroupMembers("g"), 2)
	j.do(&session.Unsubscribe{Fence: one, Filters: []string{shared.Filter}})
	shared.QoS = 1
	j.subscribe(two, shared)
	j.open(two.Key)
	want(t, "after one has left, and the other has changed and come back", j.GroupMembers("g"), 1)
	j.EndOwned("ann")
	want(t, "after the token's end", j.GroupMembers("g"), 0)
	want(t, "what is left", j.Stats(), session.Stats{})
}

func TestWhatIsInFlightKeepsItsOrderAndItsIDs(t *testing.T) {
	j := newJournal(t)
	f := j.open(ann)
	j.do(&session.Deliver{Fence: f, HandedOut: []session.Delivery{{ID: 9, Position: 1}, {ID: 2, Position: 2}, {ID: 5, Position: 3}}})
	j.do(&session.Deliver{Fence: f, Released: []uint16{5}, Acknowledged: []uint16{9, 77}, HandedOut: []session.Delivery{{ID: 9, Position: 4}}})
	_, err := j.try(&session.Deliver{Fence: f, Acknowledged: []uint16{5}, HandedOut: []session.Delivery{{ID: 2}}})
	want(t, "an id that is taken is refused", problem.Is(err, problem.InvalidRequest), true)
	want(t, "in flight", j.Session(ann).InFlight, []session.Delivery{{ID: 2, Position: 2}, {ID: 5, Position: 3, Released: true}, {ID: 9, Position: 4}})
}

func TestSubscriptionsAreBounded(t *testing.T) {
	j := newJournal(t)
	f, subs := j.open(ann), make([]session.Subscription, session.MaxSubscriptions+1)
	for i := range subs {
		subs[i].Filter = fmt.Sprint(i)
	}
	firstRefused := func(e session.Effects) int {
		return slices.IndexFunc(e.Refusals, func(err error) bool { return problem.Is(err, problem.LimitReached) })
	}
	want(t, "in one session", firstRefused(j.subscribe(f, subs...)), session.MaxSubscriptions)
	j.at.MaxSubscriptions = session.MaxSubscriptions + 2
	want(t, "for one token", firstRefused(j.subscribe(j.open(session.Key{Owner: "ann"}), subs[:5]...)), 2)
	for i := range subs {
		subs[i].Where = strings.Repeat("x", 1<<16)
	}
	want(t, "in bytes", firstRefused(j.subscribe(j.open(session.Key{Owner: "bob"}), subs[:70]...)), 63)
}

func TestOneTokenCannotFillTheSpace(t *testing.T) {
	j := newJournal(t)
	will := &session.Will{Data: make([]byte, 1<<20)}
	var err error
	for i := 0; err == nil; i++ {
		_, err = j.try(&session.Open{Key: session.Key{Owner: "ann", Client: fmt.Sprint(i)}, Will: will})
	}
	want(t, "ann's sessions", j.Stats().Sessions, session.MaxBytes/4>>20-1)
	j.do(&session.Open{Key: session.Key{Owner: "ann", Client: "0"}, Will: will})
	j.do(&session.Open{Key: session.Key{Owner: "bob"}, Will: will})

	r := session.Retained{Owner: "ann", Topic: "first", Event: publication.Event{Data: will.Data}}
	for i := 0; j.CheckRetain(&r, 0) == nil; i++ {
		j.Retain(r)
		r.Topic = fmt.Sprint(i)
	}
	want(t, "ann's retained messages", j.Stats().Retained, session.MaxRetainedBytes/4>>20-1)
	want(t, "replacing one", j.CheckRetain(j.Retained("first"), 0), nil)
	r.Owner = "bob"
	want(t, "bob's first", j.CheckRetain(&r, 0), nil)
}
