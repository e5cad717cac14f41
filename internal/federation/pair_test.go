package federation

import (
	"testing"

	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/interest"
	"github.com/tidings/tidings/internal/publication"
)

// A space is a Ledger with a history, which wants everything.
type space struct {
	ledger    Ledger
	events    []publication.Event
	gaps      []Loss
	holdUntil int64
}

func newSpace(name string, id uint64) *space {
	s := new(space)
	s.apply(&Name{Site{name, id}})
	return s
}

func (s *space) publish(data string, origin []byte) {
	s.events = append(s.events, publication.Event{Position: uint64(len(s.events) + 1), Data: []byte(data), Origin: origin})
}

func (s *space) apply(e Entry) Effects {
	effects := s.ledger.Apply(e, uint64(len(s.events)), 0)
	s.gaps = append(s.gaps, effects.Gaps...)
	if store, ok := e.(*Store); ok && effects.Err == nil {
		for r := codec.NewReader(store.Body); r.More(); {
			s.publish(r.Text(), r.Bytes())
		}
	}
	return effects
}

func (s *space) view() *View {
	return &View{
		Ledger: s.ledger, Head: uint64(len(s.events)), Own: interest.Everything(), HoldUntil: s.holdUntil,
		Read: func(after uint64) []publication.Event { return s.events[after:] },
	}
}

// An end is a space's side of a connection. What it sends goes through the encoding.
type end struct {
	*space
	session *Session
	inbox   [][]byte
	closed  error
}

// A pair is one connection. It keeps all that was sent and proposed, encoded.
type pair struct {
	t                 testing.TB
	dialler, acceptor end
	guest             Guest
	now               int64
	messages, entries [][]byte
}

// connect makes a link, whose id is the dialler's, and runs it until nothing more happens.
func connect(t testing.TB, from, to *space, settings Settings, guest Guest) *pair {
	id := from.ledger.Site().ID
	from.apply(&Put{Name: "up", ID: id, Settings: settings})
	p := &pair{t: t, dialler: end{space: from, session: Dial(id)}, acceptor: end{space: to}, guest: guest, now: 1}
	p.settle()
	// The acceptor's other links stand still, so its probe has to time out.
	for ; p.acceptor.closed == nil && p.acceptor.link().State == Pending; p.settle() {
		p.now += heartbeatEvery
	}
	return p
}

func (p *pair) settle() {
	for range 1000 {
		if dialled, accepted := p.step(&p.dialler, &p.acceptor), p.step(&p.acceptor, &p.dialler); !dialled && !accepted {
			return
		}
	}
	p.t.Fatal("the two ends never come to rest")
}

func (p *pair) step(e, other *end) (busy bool) {
	for _, data := range e.inbox {
		m, err := ReadMessage(data)
		if hello, ok := m.(*Hello); ok && e.session == nil {
			e.session = Accept(hello, p.guest)
		} else if e.session.Fail(err); err == nil {
			e.session.Receive(m, p.now)
		}
	}
	if e.inbox = nil; e.session == nil || e.closed != nil {
		return false
	}
	out := e.session.Step(e.view(), p.now)
	for _, m := range out.Send {
		other.inbox = append(other.inbox, AppendMessage(nil, m))
		p.messages = append(p.messages, AppendMessage(nil, m))
	}
	for _, entry := range out.Propose {
		p.entries = append(p.entries, AppendEntry(nil, entry))
		if _, err := ReadEntry(AppendEntry(nil, entry)); err != nil {
			p.t.Fatalf("%T cannot be read back: %v", entry, err)
		}
		e.session.Applied(e.apply(entry))
	}
	e.closed = out.Close
	return len(out.Send)+len(out.Propose) > 0 || out.Wake <= p.now
}

// forge gives the acceptor messages that the dialler's Session would not send, all before one Step.
func (p *pair) forge(messages ...Message) {
	for _, m := range messages {
		p.acceptor.inbox = append(p.acceptor.inbox, AppendMessage(nil, m))
	}
	p.settle()
}

func (e *end) link() *Link { return e.ledger.Link(e.session.Link()) }
