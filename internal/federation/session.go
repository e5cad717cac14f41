package federation

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/tidings/tidings/internal/interest"
	"github.com/tidings/tidings/internal/origin"
	"github.com/tidings/tidings/internal/publication"
)

// A View is a space at one moment. It must include every entry that the Session was told is Applied.
type View struct {
	Ledger Ledger
	// Head is the position of the last publication, and Trimmed that of the last that retention took.
	Head, Trimmed uint64
	// Own is the interest of the space's own subscriptions and watches. It must cover every filter
	// that Ledger has counted with Widen, so take it after Ledger.
	Own interest.Set
	// Read returns the publications that follow a position, as many as is convenient. It returns
	// none if they cannot be had just now, and is then tried again shortly.
	Read func(after uint64) []publication.Event
	// HoldUntil is a time before which no batch is proposed, so that a token keeps to its rate.
	HoldUntil int64
}

// Output is the work that a Step leaves to its caller.
type Output struct {
	Send []Message
	// Propose is to be journaled in order, with a call of Applied for each.
	Propose []Entry
	// Wake is when to Step again if nothing else happens. It is now if there is more to read.
	Wake int64
	// Close ends the Session, once Send is sent, and says why. Propose is then empty.
	Close error
}

func (o *Output) wakeBy(at int64) { o.Wake = min(o.Wake, at) }

// A Guest is what the end that was dialled knows of a connection.
type Guest struct {
	// Owner names the token, and Filter is the token's, or empty.
	Owner, Filter string
	// Start is the position of the last publication before the Hello's Age ago.
	Start uint64
	// Connected has the links for which other connections are open. A site with the name of
	// another is taken for that one, emptied, only if its link is not among them.
	Connected []uint64
}

// A Session is one end of one connection, for one goroutine at a time. Call Step at first, after any
// calls of Receive, Fail or Applied, when the space has changed, and at Output.Wake. Times are Unix
// nanoseconds. When the connection breaks, drop the Session.
type Session struct {
	// Portable returns what may cross a link of the front end's part of an origin. It is applied to
	// what leaves and to what arrives. If it is nil, nothing of that part crosses.
	Portable func(front origin.Origin, data []byte) origin.Origin
	// MayPublish is the token's rule for publishing, which is stricter than its filter. The dialler
	// sends nothing that fails it, and the other end refuses the link for that. Nil allows all.
	MayPublish func(data []byte) bool

	fence Fence
	guest *Guest // nil at the dialler
	// hello is the peer's, greeted says that ours is sent, and met that the Meet is applied.
	hello        *Hello
	greeted, met bool
	direction    Direction
	filters      filters
	proposed     []Entry
	ending       *ending

	peer peerState
	told toldState
	in   receiver
	out  sender

	lastMessage, nextHeartbeat int64
	connected                  bool
	// gapsPaidAt is when the entries that gave gaps will have been paid for, at gapEvery each.
	gapsPaidAt int64
}

// An ending is why a Session is closing.
type ending struct {
	Bye
	// theirs says that the peer sent the Bye, and settled that the Ledger needs no entry for it.
	theirs, settled bool
}

// Dial begins the Session of a link that this end has just dialled.
func Dial(link uint64) *Session { return &Session{fence: Fence{Link: link}} }

// Accept begins the Session of a connection whose first message was hello.
func Accept(hello *Hello, guest Guest) *Session {
	s := &Session{fence: Fence{Link: hello.Link}, guest: &guest, direction: hello.Direction.reversed()}
	s.Fail(s.receiveHello(hello))
	return s
}

// Link returns the id of the link.
func (s *Session) Link() uint64 { return s.fence.Link }

// IsCurrent reports whether this is the connection that k knows as its own.
func (s *Session) IsCurrent(k *Link) bool { return s.met && k.Session == s.fence.Session }

// Connected reports whether, at the latest Step, both ends had admitted the link and journaled each other's interest.
func (s *Session) Connected() bool { return s.connected && s.ending == nil }

// HeardAt returns the latest time as of which this end has all that the peer had for it, or 0.
func (s *Session) HeardAt() int64 { return s.in.heardAt }

// Progress returns a link's Read and Sent as the peer last acknowledged them. ok is false until it has.
func (s *Session) Progress() (read, sent uint64, ok bool) {
	return s.out.acked.Position, s.out.acked.Received, s.out.acked.Round != 0
}

// Receive takes the peer's next message, and may keep its memory.
func (s *Session) Receive(m Message, now int64) {
	if s.ending == nil {
		s.lastMessage = now
		s.Fail(s.receive(m, now))
	}
}

func (s *Session) receive(m Message, now int64) error {
	switch m := m.(type) {
	case *Bye:
		s.ending = &ending{Bye: *m, theirs: true, settled: m.State < Refused}
		return nil
	case *Hello:
		return s.receiveHello(m)
	}
	if s.hello == nil || !s.greeted {
		return errors.New("a message came before the greetings were over")
	}
	switch m := m.(type) {
	case *Report:
		return s.receiveReport(m)
	case *Resume:
		return s.receiveResume(m)
	case *Batch:
		return s.receiveBatch(m)
	case *Ack:
		return s.out.receiveAck(m)
	case *Heartbeat:
		s.in.heartbeats = appendBounded(s.in.heartbeats, heartbeat{now, m.Head}, maxHeartbeats)
	}
	return nil
}

// Fail refuses the link because the peer broke the protocol, such as by a message that cannot be
// read. A nil error does nothing.
func (s *Session) Fail(err error) {
	if err != nil {
		s.end(Refused, "the protocol was broken: "+err.Error(), false)
	}
}

func (s *Session) end(state State, reason string, settled bool) {
	if s.ending != nil {
		return
	}
	reason = strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, reason)
	reason = strings.ToValidUTF8(reason[:min(len(reason), maxReasonBytes)], "")
	s.ending = &ending{Bye: Bye{state, reason}, settled: settled}
}

// Applied gives the effects of the oldest entry that was proposed and not yet reported. If it could
// not be journaled, or its fate is unknown, give that error as Err.
func (s *Session) Applied(effects Effects) {
	e := s.proposed[0]
	s.proposed = s.proposed[1:]
	if len(effects.Gaps) > 0 {
		s.gapsPaidAt = max(s.gapsPaidAt, s.lastMessage) + gapEvery
	}
	_, isMeet := e.(*Meet)
	_, isStore := e.(*Store)
	switch stale := errors.Is(effects.Err, ErrStale); {
	case isStore && (stale || effects.Err == nil):
		s.in.stored(!stale)
	case stale, errors.Is(effects.Err, ErrFenced) && !isMeet: // the next Step sees why
	case effects.Err != nil:
		s.end(Idle, effects.Err.Error(), true)
	case isMeet:
		s.met, s.fence.Session = true, effects.Session
	}
}

// Step returns what there is to do.
func (s *Session) Step(v *View, now int64) Output {
	out := Output{Wake: now + heartbeatEvery}
	if s.lastMessage = cmp.Or(s.lastMessage, now); now-s.lastMessage >= closeAfter {
		s.end(Idle, "the connection has gone silent", true)
	}
	if s.ending == nil && !s.met {
		s.greet(v, now, &out)
	}
	if s.ending == nil && s.met {
		if k := s.current(&v.Ledger); k != nil {
			s.run(v, k, now, &out)
		}
	}
	if s.ending != nil {
		out.Propose = nil
		s.close(&v.Ledger, &out)
	}
	s.proposed = append(s.proposed, out.Propose...)
	return out
}

// current returns the link, or ends the Session if it is no longer the link's.
func (s *Session) current(l *Ledger) *Link {
	switch k := l.Link(s.fence.Link); {
	case k == nil && s.guest == nil:
		s.end(Ended, "the link was deleted at the end that made it", true)
	case k == nil && l.wasEnded(s.fence.Link):
		s.end(Ended, errEnded.Error(), true)
	case k != nil && s.met && k.State >= Refused:
		s.end(k.State, k.Reason, true)
	case k == nil || k.Session != s.fence.Session || s.met && !k.inTree():
		s.end(Idle, ErrFenced.Error(), true)
	default:
		return k
	}
	return nil
}

func (s *Session) run(v *View, k *Link, now int64, out *Output) {
	s.told.lookAtTree(&v.Ledger, k)
	if !s.greeted {
		out.Send = append(out.Send, s.makeHello(&v.Ledger, k, now))
	}
	idle := len(s.proposed) == 0
	if rested := s.gapsPaidAt - gapBurst*gapEvery; now < rested {
		idle = false
		out.wakeBy(rested)
	}
	if idle {
		s.learn(&v.Ledger, k, out)
		s.judge(&v.Ledger, k, now, out)
	}
	s.in.pace(&v.Ledger, k, now, out)
	s.report(v, k, now, out)
	if k.State == Admitted && s.direction.Receives() {
		s.take(v, k, idle, now, out)
	}
	if k.State == Admitted && s.direction.Sends() {
		s.send(v, k, now, out)
		if idle {
			s.noteProgress(k, now, out)
		}
	}
	s.in.listen(k)
	if now >= s.nextHeartbeat {
		out.Send, s.nextHeartbeat = append(out.Send, &Heartbeat{v.Head}), now+heartbeatEvery
	}
	out.wakeBy(s.nextHeartbeat)
	s.connected = s.told.last.Ready && s.peer.Ready
}

// close journals a refusal before it says so, so that whoever sees one end refused finds the other so too.
func (s *Session) close(l *Ledger, out *Output) {
	if len(s.proposed) > 0 {
		return
	}
	e := s.ending
	// A connection that has not met its link has no say over it at the end that was dialled.
	if k := l.Link(s.fence.Link); !e.settled && k != nil && (s.met || s.guest == nil) && (k.State != e.State || k.Reason != e.Reason) {
		e.settled = true
		out.Propose = []Entry{&Refuse{s.fence, e.Reason, e.State == Ended}}
		return
	}
	out.Close = errors.New(e.Reason)
	if !e.theirs {
		out.Send = append(out.Send, &e.Bye)
	} else if e.State < Refused {
		out.Close = fmt.Errorf("the other end closed the connection: %s", e.Reason)
	}
}
