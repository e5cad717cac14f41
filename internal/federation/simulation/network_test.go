package simulation

import (
	"fmt"
	"slices"

	"github.com/tidings/tidings/internal/federation"
)

// A link is what an admin asked for, and the line that it runs over.
type link struct {
	id        uint64
	from, to  *site
	direction federation.Direction
	// These may be nil.
	send, always, token *filter

	// Until cutUntil no connection can be made, and until stalledUntil nothing arrives.
	cutUntil, stalledUntil int64
	// releasedAt is when a message that a stall had held up last arrived.
	releasedAt int64
	// upSince is when the model saw both ends admit it, or 0 if one has left since.
	upSince int64
}

func (k *link) String() string { return fmt.Sprintf("%v>%v(%d)", k.from, k.to, k.id) }

func (k *link) other(s *site) *site {
	if s == k.from {
		return k.to
	}
	return k.from
}

func (k *link) sendsFrom(s *site) bool {
	return s == k.from && k.direction.Sends() || s == k.to && k.direction.Receives()
}

func (k *link) permits(sender *site, c content) bool {
	return k.sendsFrom(sender) && (k.token == nil || k.token.selects(c)) && (sender != k.from || k.send == nil || k.send.selects(c))
}

func (k *link) insistsOn(sender *site, c content) bool {
	return sender == k.from && k.always != nil && k.always.selects(c)
}

func (w *world) put(k *link) {
	k.id = w.newID()
	w.links, w.byID[k.id] = append(w.links, k), k
	settings := federation.Settings{URL: k.to.String(), Direction: k.direction, Send: k.send.String(), Always: k.always.String()}
	k.from.propose(&federation.Put{Name: fmt.Sprint("link", len(w.links)), ID: k.id, Settings: settings}, func(e federation.Effects) {
		w.must(e.Err)
		k.from.dialAll()
	})
}

// An end drives one Session, as the package link does.
type end struct {
	site    *site
	link    *link
	peer    *end
	session *federation.Session // nil until a Hello comes, at the end that was dialled
	closed  bool
	// severed loses all that is still to arrive here.
	severed            bool
	heardBye           bool
	wakeAt, lastAnswer int64
	lastArrival        int64
	// everything says that the peer last asked for that.
	everything bool
}

func (s *site) dialAll() {
	for _, k := range s.ledger.Links() {
		if k.Dials && k.State != federation.Ended && !s.dialling[k.ID] {
			s.dial(s.w.byID[k.ID])
		}
	}
}

func (s *site) dial(k *link) {
	s.dialling[k.id] = true
	if k.to.down || s.w.now < k.cutUntil {
		s.pauseDialling(k)
		return
	}
	near, far := &end{site: s, link: k, session: federation.Dial(k.id)}, &end{site: k.to, link: k}
	near.peer, far.peer = far, near
	s.ends, k.to.ends = append(s.ends, near), append(k.to.ends, far)
	near.wakeSoon()
	s.w.after(10*second, func() {
		if far.session == nil {
			far.close(true)
		}
	})
}

func (s *site) pauseDialling(k *link) {
	longest := pick(s.w, 50*millisecond, 2*second)
	if own := s.ledger.Link(k.id); own != nil && own.State == federation.Refused {
		longest = 5 * second
	}
	s.later(longest/2+s.w.upTo(longest/2), func() { delete(s.dialling, k.id) })
}

// close ends the connection here. Unless the peer is told, it has to notice the silence.
func (e *end) close(tell bool) {
	if e.closed {
		return
	}
	e.closed = true
	e.site.ends = slices.DeleteFunc(e.site.ends, func(other *end) bool { return other == e })
	if e.site == e.link.from {
		e.site.pauseDialling(e.link)
	}
	if peer := e.peer; tell {
		peer.deliver(func() {
			if !peer.heardBye {
				peer.close(false)
			}
		})
	}
}

// deliver does something at this end, after all that was sent to it before.
func (e *end) deliver(do func()) {
	w := e.site.w
	held := max(e.lastArrival, e.link.stalledUntil) > w.now+w.latency+w.jitter
	e.lastArrival = max(e.lastArrival, e.link.stalledUntil, w.now+w.latency+w.upTo(w.jitter))
	w.at(e.lastArrival, func() {
		if e.closed || e.severed {
			return
		}
		if held {
			e.link.releasedAt = w.now
		}
		do()
	})
}

func (e *end) send(m federation.Message) {
	w, data := e.site.w, federation.AppendMessage(nil, m)
	if _, beats := m.(*federation.Heartbeat); beats {
		w.traffic.heartbeats++
		w.traffic.heartbeatBytes += len(data)
	} else {
		w.traffic.messages++
		w.traffic.bytes += len(data)
	}
	if w.model != nil {
		w.model.sent(e, m)
	}
	e.peer.deliver(func() { e.peer.receive(data) })
}

func (e *end) receive(data []byte) {
	s, w := e.site, e.site.w
	m, err := federation.ReadMessage(data)
	w.must(err)
	switch m := m.(type) {
	case *federation.Bye:
		e.heardBye = true
	case *federation.Report:
		e.everything = m.Everything
	}
	if e.wakeSoon(); e.session != nil {
		e.session.Receive(m, w.now)
		return
	}
	hello, greets := m.(*federation.Hello)
	if !greets {
		e.close(true)
		return
	}
	guest := federation.Guest{Owner: e.link.from.String(), Filter: e.link.token.String(), Start: s.positionAt(w.now - hello.Age)}
	for _, other := range s.ends {
		if other.session != nil {
			guest.Connected = append(guest.Connected, other.link.id)
		}
	}
	e.session = federation.Accept(hello, guest)
}

func (e *end) wakeSoon() { e.wakeBy(e.site.w.now + e.site.w.upTo(e.site.w.jitter/4)) }

func (e *end) wakeBy(at int64) {
	if e.wakeAt != 0 && e.wakeAt <= at {
		return
	}
	e.wakeAt = at
	e.site.w.at(at, func() {
		if e.wakeAt == at {
			e.wakeAt = 0
			e.step()
		}
	})
}

func (e *end) step() {
	if e.closed || e.session == nil {
		return
	}
	s, w := e.site, e.site.w
	out := e.session.Step(s.view(), w.now)
	for _, m := range out.Send {
		e.send(m)
	}
	for _, entry := range out.Propose {
		s.propose(entry, e.answer)
	}
	s.monitor.Heard(e.link.id, e.session.HeardAt())
	if out.Close != nil {
		e.close(true)
	} else {
		e.wakeBy(max(out.Wake, w.now+millisecond/100))
	}
}

// answer tells the Session of an entry's fate a little after its View has shown it.
func (e *end) answer(effects federation.Effects) {
	w := e.site.w
	e.lastAnswer = max(e.lastAnswer, w.now+w.upTo(w.jitter/4))
	w.at(e.lastAnswer, func() {
		if !e.closed {
			e.session.Applied(effects)
			e.wakeSoon()
		}
	})
}

func (k *link) connectedAt(s *site) bool {
	return slices.ContainsFunc(s.ends, func(e *end) bool {
		return e.link == k && !e.severed && !e.peer.closed && e.session != nil && e.session.Connected()
	})
}

func (k *link) connected() bool { return k.connectedAt(k.from) && k.connectedAt(k.to) }

// cut breaks the link's connections. Each end may or may not notice.
func (w *world) cut(k *link, duration int64) {
	k.cutUntil = w.now + duration
	for _, e := range slices.Concat(k.from.ends, k.to.ends) {
		if e.link == k {
			if e.severed = true; w.chance(60) {
				e.close(false)
			}
		}
	}
}
