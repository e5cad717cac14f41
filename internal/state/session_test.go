package state_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/mqtt/message"
	"github.com/tidings/tidings/internal/session"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/testkit"
)

// A sessionStory makes up entries for a few clients. Some are stale, or otherwise refused.
type sessionStory struct {
	*rand.Rand
	live *state.State
}

func (s sessionStory) of(items ...string) string { return items[s.IntN(len(items))] }

func (s sessionStory) ids() (ids []uint16) {
	for range s.IntN(3) {
		ids = append(ids, uint16(1+s.IntN(8)))
	}
	return ids
}

func (s sessionStory) command(key session.Key) session.Command {
	f := session.Fence{Key: key}
	if found := s.live.Sessions().Session(key); found != nil && s.IntN(10) > 0 {
		f = found.Fence
	}
	switch s.IntN(16) {
	case 0, 1:
		return &session.Open{Key: key, Clean: s.IntN(5) == 0, Expiry: s.Uint32N(60), Scope: s.of("", "[a, eq, 1]")}
	case 2:
		return &session.Open{Key: key, Expiry: s.Uint32N(2), Will: &session.Will{Data: []byte("{}"), Delay: s.Uint32N(3)}}
	case 3:
		return &session.Close{Fence: f, Expiry: s.Uint32N(20), KeepWill: s.IntN(2) == 0}
	case 4:
		return []session.Command{&session.End{Fence: f}, &session.PublishWill{Fence: f}}[s.IntN(2)]
	case 5:
		return &session.Unsubscribe{Fence: f, Filters: []string{s.of("a", "b", "c")}}
	case 6, 7, 8, 9:
		sub := session.Subscription{Filter: s.of("a", "b", "c"), Match: s.of("", "[a, eq, 1]", "[a, eq, 2]"), Group: s.of("", "g")}
		return &session.Subscribe{Fence: f, Subscriptions: []session.Subscription{sub}}
	case 10, 11, 12:
		c := &session.Deliver{Fence: f, Released: s.ids(), Acknowledged: s.ids(), Cursor: s.Uint64N(s.live.Position() + 9)}
		for _, id := range s.ids() {
			c.HandedOut = append(c.HandedOut, session.Delivery{ID: id, QoS: 2, Position: s.live.Position()})
		}
		return c
	}
	return &session.Receive{Fence: f, Released: s.ids(), Received: s.ids()}
}

func (s sessionStory) entry() entry.Entry {
	key := session.Key{Owner: s.of("", "ann", "bob"), Client: s.of("pump", "valve")}
	switch s.IntN(60) {
	case 0:
		return &entry.Token{Name: "ann", Value: s.of("", "stored"), Expires: s.live.Now() + int64(time.Minute)}
	case 1:
		return &entry.Trim{Position: s.live.Position(), Time: s.live.Now()}
	}
	e := &entry.Session{Tenant: entry.Tenant{Name: key.Owner, MaxSubscriptions: 4 * s.IntN(2)}, Command: session.Encode(s.command(key))}
	for range s.IntN(3) {
		data, o, err := message.Encode(&message.Message{Topic: s.of("a", "a/b", "c"), Payload: []byte(s.of("", "1", "on")), Retain: s.IntN(2) == 0})
		must(err)
		e.Publications.Add(data, o.Append(nil))
	}
	return e
}

// describeSessions includes the counts, which a snapshot does not store.
func describeSessions(s *state.State) string {
	var w codec.Writer
	l := s.Sessions()
	l.Snapshot().Write(&w, func() {})
	return fmt.Sprintf("%d %+v %d %d %q", s.Position(), l.Stats(), l.SubscriptionsOf("ann"), l.GroupMembers("g"), w)
}

func TestSessionsAreTheSameLiveReplayedAndFromASnapshot(t *testing.T) {
	t.Parallel()
	const stretch = 50
	live, replayed, restored := state.New(state.Options{}), state.New(state.Options{}), state.New(state.Options{})
	story, header := sessionStory{testkit.Rand(t), live}, entry.Header{Writer: 1, Time: 1}
	replay := func(s *state.State, record []byte) state.Result {
		h, sealed, err := entry.Split(record)
		must(err)
		e, err := sealed[0].Open()
		must(err)
		return s.Apply(h, e)
	}
	for _, s := range []*state.State{live, replayed, restored} {
		s.Apply(header, &entry.Raise{Level: level.Latest})
	}
	var accepted, sessions, retained int
	for range 60 {
		// The snapshot is written after the entries that follow it.
		live.BeginSnapshot()
		piece, _ := live.ContinueSnapshot(1 << 20)
		var tail [][]byte
		for range stretch {
			e := story.entry()
			header.Time += story.Int64N(int64(time.Second))
			record := append(header.Start(nil), entry.Encode(e)...)
			result := live.Apply(header, e)
			for _, s := range []*state.State{replayed, restored} {
				other := replay(s, record)
				if fmt.Sprint(other.Err, other.Last) != fmt.Sprint(result.Err, result.Last) || !reflect.DeepEqual(decidedOf(other.Session), decidedOf(result.Session)) {
					t.Fatalf("%+v gives %+v live, and %+v elsewhere", e, result, other)
				}
			}
			if tail = append(tail, record); result.Err == nil {
				accepted++
			}
		}
		var snapshot bytes.Buffer
		_, err := piece.WriteTo(&snapshot)
		must(err)
		restored, err = state.Restore(state.Options{}, &snapshot)
		must(err)
		for _, record := range tail {
			replay(restored, record)
		}
		if a, b, c := describeSessions(live), describeSessions(replayed), describeSessions(restored); a != b || a != c {
			t.Fatalf("live, replayed and restored:\n%s\n%s\n%s", a, b, c)
		}
		sessions, retained = sessions+live.Sessions().Stats().Sessions, retained+live.Sessions().Stats().Retained
	}
	if accepted < 1000 || sessions == 0 || retained == 0 {
		t.Errorf("the story says little: %d entries were accepted, with %d sessions and %d retained messages", accepted, sessions, retained)
	}
}

func TestARetainedMessageNeedsItsLevelAndOutlivesRetention(t *testing.T) {
	t.Parallel()
	s, header, e := state.New(state.Options{}), entry.Header{Writer: 1, Time: 1}, new(entry.Session)
	data, o, err := message.Encode(&message.Message{Topic: "a", Payload: []byte("on"), Retain: true})
	must(err)
	e.Publications.Add(data, o.Append(nil))
	s.Apply(header, &entry.Raise{Level: level.Isolation})
	if s.Apply(header, e).Err == nil || s.Position() != 0 || s.Sessions().Retained("a") != nil {
		t.Fatal("it was stored at a level that has no MQTT")
	}
	s.Apply(header, &entry.Raise{Level: level.Rules})
	must(s.Apply(header, e).Err)
	s.Apply(header, &entry.Trim{Position: 1, Time: s.Now()})
	clear(e.Publications.Body) // as history lets go of it
	if r := s.Sessions().Retained("a"); r == nil || !bytes.Equal(r.Event.Data, data) || s.Stats().FirstRetained != 2 {
		t.Errorf("after the trim, %+v is retained", r)
	}
}

// decidedOf leaves out the session's copy, which describeSessions covers.
func decidedOf(effects *session.Effects) session.Effects {
	if effects == nil {
		return session.Effects{}
	}
	decided := *effects
	decided.Session = nil
	return decided
}
