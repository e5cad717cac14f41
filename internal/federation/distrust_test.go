package federation

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/origin"
)

const publicOnly = "[class, eq, public]"

// claim is a batch of one publication, in the first round.
func claim(site, data string) *Batch {
	source := origin.Source{Site: site, Incarnation: 1, Position: 1}
	return &Batch{Round: 1, Everything: true, Publications: []Publication{{Source: source, Data: []byte(data)}}}
}

func putSite(m Member) *Report { return &Report{Admitted: true, Sites: SiteChanges{Put: []Member{m}}} }

func (s *space) data() (texts []string) {
	for _, event := range s.events {
		texts = append(texts, string(event.Data))
	}
	return texts
}

func TestABadMessageStopsItsLinkAlone(t *testing.T) {
	t.Parallel()
	const public = `{"class":"public"}`
	for name, c := range map[string]struct {
		direction Direction
		messages  []Message
		reason    string
	}{
		"an unknown origin":       {Both, []Message{claim("nowhere", public)}, "not behind the link"},
		"the receiver as origin":  {Both, []Message{claim("hub", public)}, "not behind the link"},
		"another link's origin":   {Both, []Message{claim("good", public)}, "not behind the link"},
		"an origin not admitted":  {Both, []Message{putSite(Member{Site: Site{"new", 9}, Claim: 1}), claim("new", public)}, "not behind the link"},
		"another link's site":     {Both, []Message{putSite(Member{Site: Site{"good", 2}}), claim("good", public)}, "close a cycle"},
		"another link's name":     {Both, []Message{putSite(Member{Site: Site{"good", 9}})}, "two sites the name"},
		"a name with an escape":   {Both, []Message{putSite(Member{Site: Site{"\x1b[2J", 9}})}, "a site's name"},
		"outside the token":       {Both, []Message{claim("bad", `{"class":"secret"}`)}, "outside the token's filter"},
		"not an object":           {Both, []Message{claim("bad", `[1]`)}, "not a compact JSON object"},
		"not compact":             {Both, []Message{claim("bad", "{\"class\":\n\"public\"}")}, "not a compact JSON object"},
		"a batch against the way": {In, []Message{claim("bad", public)}, "not asked for"},
		"a read against the way":  {Out, []Message{&Resume{Round: 9}}, "out of place"},
		"a read beyond the head":  {Both, []Message{&Resume{9, Cursor{1, 99, 0}}}, "more than the other's journal holds"},
		"an ack of nothing":       {Both, []Message{&Ack{Round: 1, Bytes: 1 << 40}}, "what was not sent"},
		"a second greeting":       {Both, []Message{&Hello{Link: 3, Site: Site{"bad", 3}, Incarnation: 3}}, "out of place"},
		"beyond the window":       {Both, slices.Repeat([]Message{&Batch{Round: 1}}, windowBytes/1024+1), "beyond the window"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			hub := newSpace("hub", 1)
			good := connect(t, newSpace("good", 2), hub, Settings{}, Guest{})
			bad := connect(t, newSpace("bad", 3), hub, Settings{Direction: c.direction}, Guest{Filter: publicOnly})
			if !bad.acceptor.session.Connected() {
				t.Fatal("the link is not connected to begin with")
			}
			bad.forge(c.messages...)
			for _, e := range []end{bad.acceptor, bad.dialler} {
				if k := e.link(); k.State != Refused || !strings.Contains(k.Reason, c.reason) || e.closed == nil {
					t.Errorf("%s has state %d and the reason %q, and closed with %v", e.ledger.Site().Name, k.State, k.Reason, e.closed)
				}
			}
			good.dialler.publish(`{"n":1}`, nil)
			if good.settle(); !slices.Equal(hub.data(), []string{`{"n":1}`}) {
				t.Errorf("the hub has %q", hub.data())
			}
		})
	}
}

func TestANameThatIsWithdrawnAtOnceStoresNothing(t *testing.T) {
	t.Parallel()
	hub := newSpace("hub", 1)
	connect(t, newSpace("good", 2), hub, Settings{}, Guest{})
	bad := connect(t, newSpace("bad", 3), hub, Settings{}, Guest{})
	withdrawal := &Report{Admitted: true, Sites: SiteChanges{Drop: []string{"good"}}}
	if bad.forge(putSite(Member{Site: Site{"good", 2}}), claim("good", `{}`), withdrawal); len(hub.events) > 0 {
		t.Errorf("the hub has %q", hub.data())
	}
}

func TestATokenBoundsWhatCrossesBothWays(t *testing.T) {
	t.Parallel()
	hub, leaf := newSpace("hub", 1), newSpace("leaf", 2)
	p := connect(t, leaf, hub, Settings{Always: "[class, eq, secret]"}, Guest{Filter: publicOnly})
	for _, s := range []*space{hub, leaf} {
		s.publish(`{"class":"secret"}`, nil)
		s.publish(`{"class":"public"}`, nil)
	}
	p.settle()
	p.forge(&Report{Admitted: true, Everything: true, Serial: 99}, &Resume{Round: 9})
	for _, data := range p.messages {
		if strings.Contains(string(data), "secret") {
			t.Errorf("this crossed: %q", data)
		}
	}
	if len(hub.events) != 3 || len(leaf.events) != 3 {
		t.Errorf("the hub has %q, and the leaf %q", hub.data(), leaf.data())
	}
}

func TestAnotherVersionIsNamed(t *testing.T) {
	t.Parallel()
	if _, err := ReadMessage([]byte{kindHello, Version + 1, 0xff}); err == nil || !strings.Contains(err.Error(), "version 2") {
		t.Errorf("got %v", err)
	}
}

func TestSitesThatWaitToJoinAreBounded(t *testing.T) {
	t.Parallel()
	var waiting []Member
	for i := range MaxSites - 10 {
		waiting = append(waiting, Member{Site: Site{fmt.Sprintf("w%04d", i), 9}, Claim: math.MaxUint64})
	}
	hub := newSpace("hub", 1)
	for i, want := range []State{Admitted, Admitted, Refused} {
		p := connect(t, newSpace(fmt.Sprint("leaf", i), uint64(2+i)), hub, Settings{}, Guest{})
		if p.forge(&Report{Admitted: true, Sites: SiteChanges{Put: waiting}}); p.acceptor.link().State != want {
			t.Errorf("link %d has state %d: %s", i, p.acceptor.link().State, p.acceptor.link().Reason)
		}
	}
}

func TestGapsAndBatchesArePaced(t *testing.T) {
	t.Parallel()
	hub := newSpace("hub", 1)
	p := connect(t, newSpace("leaf", 2), hub, Settings{}, Guest{})
	hub.holdUntil = p.now + 1
	p.dialler.publish(`{}`, nil)
	for want := range 2 {
		if p.settle(); len(hub.events) != want {
			t.Fatalf("at %d the hub has %q", p.now, hub.data())
		}
		p.now++
	}
	p.dialler.closed = ErrFenced // it would refuse the acks of what it did not send
	p.forge(slices.Repeat([]Message{&Batch{Round: 1, Everything: true, Losses: []Loss{{"leaf", Trimmed}}}}, 100)...)
	for want := gapBurst + 1; want < gapBurst+3; want++ {
		if p.settle(); len(hub.gaps) != want {
			t.Fatalf("%d gaps, want %d", len(hub.gaps), want)
		}
		p.now += gapEvery
	}
}

func TestFactsCrossTwoLinks(t *testing.T) {
	t.Parallel()
	first, hub, last := newSpace("first", 1), newSpace("hub", 2), newSpace("last", 3)
	pairs := []*pair{connect(t, first, hub, Settings{}, Guest{}), connect(t, last, hub, Settings{}, Guest{})}
	front, local := origin.Origin{Kind: origin.SOAP + 1, Body: []byte("\x00as sent")}, origin.Origin{Kind: origin.SOAP, Body: []byte("local")}
	first.publish(`{}`, front.Append(origin.Facts{Depth: 3, Trail: []origin.Hop{{Subscription: 1, Seq: 1}}}.Append(nil)))
	first.publish(`{}`, local.Append(nil))
	for _, p := range pairs {
		for _, s := range []*Session{p.dialler.session, p.acceptor.session} {
			s.Portable = func(o origin.Origin, _ []byte) origin.Origin {
				if o.Kind == local.Kind {
					return origin.Origin{}
				}
				return o
			}
		}
		p.settle()
	}
	if len(last.events) != 2 {
		t.Fatalf("the last site has %q", last.data())
	}
	want := origin.Facts{Depth: 3, Source: origin.Source{Site: "first", Incarnation: 1, Position: 1}, Link: 3}
	if stored := last.events[0].Origin; !reflect.DeepEqual(origin.FactsOf(stored), want) || !reflect.DeepEqual(origin.Parse(stored), front) {
		t.Errorf("got %+v and %q", origin.FactsOf(stored), origin.Parse(stored).Body)
	}
	if o := origin.Parse(last.events[1].Origin); o.Kind != origin.None {
		t.Errorf("%q crossed", o.Body)
	}
}

func TestAPeerCannotWriteTheFactsOfThisSite(t *testing.T) {
	t.Parallel()
	hub := newSpace("hub", 1)
	p := connect(t, newSpace("leaf", 2), hub, Settings{}, Guest{})
	b := claim("leaf", `{}`)
	b.Publications[0].Facts = origin.Facts{Depth: math.MaxInt, Trail: []origin.Hop{{Seq: 1}}, Source: origin.Source{Site: "hub"}, Link: 9}.Append(nil)
	p.forge(b)
	want := origin.Facts{Depth: 255, Source: b.Publications[0].Source, Link: 2}
	if len(hub.events) != 1 || !reflect.DeepEqual(origin.FactsOf(hub.events[0].Origin), want) {
		t.Errorf("got %+v", hub.events)
	}
}
