package simulation

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/federation"
	"github.com/tidings/tidings/internal/origin"
	"github.com/tidings/tidings/internal/publication"
)

// A model watches all sites, and fails the world when one breaks a promise.
type model struct {
	w            *world
	publications []*published
	debts        []*debt
	records      map[*site]*record
	// blind says that, since the last calm, a site may have had a wrong idea of the tree: a link
	// was unheard, or a journal was lost. A cycle may then be found only after it has closed.
	blind bool
	// exact says that interests are at rest, so that nothing unwanted may cross.
	exact bool
	// rearranged is when a link last came up or went down.
	rearranged int64
	// mayRearrange says that paths may change in this world.
	mayRearrange bool
}

// A record is what the model knows of a site.
type record struct {
	has  map[*published]bool
	last map[uint64]uint64 // position, by the origin's incarnation
	gaps []gap
	// unheardUntil is, by name, when a site was last listed as unheard here.
	unheardUntil map[string]int64
	// These are when it last happened to the site, or 0.
	trimmed, restored, emptied int64
}

type gap struct {
	federation.Loss
	at int64
}

type published struct {
	content
	id     int
	site   *site
	source origin.Source
	data   []byte
}

func (p *published) String() string {
	return fmt.Sprintf("publication %d %v of %v at %s", p.id, p.content, p.site, clock(p.source.Time))
}

func (m *model) of(s *site) *record {
	if m.records[s] == nil {
		m.records[s] = &record{has: map[*published]bool{}, last: map[uint64]uint64{}, unheardUntil: map[string]int64{}}
	}
	return m.records[s]
}

func (m *model) identify(data []byte) *published {
	id := 0
	for _, digit := range data[len(`{"id":`):bytes.IndexByte(data, ',')] {
		id = id*10 + int(digit-'0')
	}
	return m.publications[id]
}

// accepted returns the data of a publication that a site is about to store.
func (m *model) accepted(s *site, c content, padding int) []byte {
	p := &published{content: c, id: len(m.publications), site: s, data: c.json(len(m.publications), padding)}
	p.source = origin.Source{Site: s.name, Incarnation: s.ledger.Incarnation(), Position: s.head() + 1, Time: m.w.now}
	m.publications = append(m.publications, p)
	m.of(s).hold(p)
	m.w.note("publication", p)
	m.incur(p)
	return p.data
}

func (r *record) hold(p *published) { r.has[p], r.last[p.source.Incarnation] = true, p.source.Position }

// arrived checks that a publication comes once, in its origin's order, and unchanged.
func (m *model) arrived(s *site, by *link, event publication.Event) {
	p, r := m.identify(event.Data), m.of(s)
	switch source, id := origin.SourceOf(event.Origin, origin.Source{}); {
	case r.has[p]:
		m.w.failf("%v has %v twice", s, p)
	case source != p.source || id != by.id || !bytes.Equal(event.Data, p.data):
		m.w.failf("%v has %v as from %+v, not %+v", s, p, source, p.source)
	case source.Position <= r.last[source.Incarnation]:
		m.w.failf("%v has %v out of order", s, p)
	}
	r.hold(p)
}

// sent checks what crosses a link.
func (m *model) sent(e *end, message federation.Message) {
	w, k := m.w, e.link
	if _, beats := message.(*federation.Heartbeat); w.tell && !beats {
		w.say("sends", e.site, k, describe(message))
	}
	switch message := message.(type) {
	case *federation.Bye:
		if strings.Contains(message.Reason, "protocol") || strings.Contains(message.Reason, "copied") {
			w.failf("%v ends %v: %s", e.site, k, message.Reason)
		}
	case *federation.Resume:
		if message.Round > 1 {
			w.note("batches chosen again")
		}
	case *federation.Batch:
		if stateAt(e.site, k) != federation.Admitted {
			w.failf("%v sends by %v, which is not admitted", e.site, k)
		}
		if message.Everything {
			w.note("batch of everything")
		}
		for _, crossing := range message.Publications {
			p := m.identify(crossing.Data)
			if !k.permits(e.site, p.content) {
				w.failf("%v leaves %v by %v, which does not permit it", p, e.site, k)
			}
			if m.exact && !k.insistsOn(e.site, p.content) && !m.wantedBehind(e.site, k, p.content, false) {
				w.failf("%v leaves %v by %v, and nobody there wants it", p, e.site, k)
			}
		}
	}
}

// stateAt gives Ended for a link that the site does not have.
func stateAt(s *site, k *link) federation.State {
	if own := s.ledger.Link(k.id); own != nil {
		return own.State
	}
	return federation.Ended
}

// admitted reports whether both ends have admitted each other, as they now are.
func (k *link) admitted() bool {
	return stateAt(k.from, k) == federation.Admitted && stateAt(k.to, k) == federation.Admitted &&
		k.from.ledger.Link(k.id).Peer == k.to.ledger.Site() && k.to.ledger.Link(k.id).Peer == k.from.ledger.Site()
}

// applied follows an entry.
func (m *model) applied(s *site, before *federation.Ledger, effects federation.Effects) {
	for _, loss := range effects.Gaps {
		m.noteGap(s, loss)
	}
	if effects.Marked == slices.Equal(before.Unheard(), s.ledger.Unheard()) {
		m.w.failf("an entry at %v takes the unheard from %v to %v, and Marked is %v", s, before.Unheard(), s.ledger.Unheard(), effects.Marked)
	}
	m.noteUnheard(s)
	for _, k := range m.w.links {
		if k.from == s || k.to == s {
			m.followLink(s, k)
		}
	}
	for _, sub := range s.subs {
		if v := sub.current(); s.ledger.Propagated(v.widening) {
			v.propagated = true
		}
	}
}

func (m *model) noteUnheard(s *site) {
	until := m.of(s).unheardUntil
	for name, at := range until {
		until[name] = min(at, m.w.now)
	}
	for _, name := range s.ledger.Unheard() {
		until[name] = math.MaxInt64
	}
	m.blind = m.blind || slices.ContainsFunc(s.ledger.Links(), func(k *federation.Link) bool { return k.Unheard })
}

func (m *model) followLink(s *site, k *link) {
	switch state := stateAt(s, k); {
	case k.upSince == 0 && k.admitted():
		if reason := m.obstacle(k); reason != "" && !m.blind {
			m.w.failf("%v is admitted, and makes %s", k, reason)
		} else if reason != "" {
			m.w.note("clash behind an unheard link", k)
		}
		k.upSince, m.rearranged = m.w.now, m.w.now
		m.w.note("link up", k)
	case k.upSince != 0 && state >= federation.Refused:
		if state == federation.Refused && !m.blind {
			m.w.failf("%v was part of the tree, and %v refuses it: %s", k, s, s.ledger.Link(k.id).Reason)
		}
		m.takeDown(k)
	}
}

func (m *model) takeDown(k *link) {
	k.upSince, m.rearranged = 0, m.w.now
	m.w.note("link down", k)
}

// noteGap checks that a gap has a true cause.
func (m *model) noteGap(s *site, loss federation.Loss) {
	m.of(s).gaps = append(m.of(s).gaps, gap{loss, m.w.now})
	causes := [...]string{"retention", "restore", "emptying", "new path", "overflow"}
	m.w.note("gap for "+causes[loss.Cause], s, loss.Site)
	named := 0
	for _, other := range m.w.sites {
		if r := m.of(other); other.name == loss.Site {
			named++
			if named > 1 || [...]int64{r.trimmed, r.restored, r.emptied, 0, 0}[loss.Cause] != 0 {
				return
			}
		}
	}
	if loss.Cause < federation.NewPath || !m.mayRearrange {
		m.w.failf("%v has a gap with no cause: %v", s, loss)
	}
}

// rewound follows a restore or an emptying.
func (m *model) rewound(s *site) {
	r := m.of(s)
	clear(r.has)
	clear(r.last)
	for _, event := range s.events {
		r.hold(m.identify(event.Data))
	}
	m.debts = slices.DeleteFunc(m.debts, func(d *debt) bool { return d.to == s })
	m.blind = true
	m.noteUnheard(s)
	for _, k := range m.w.links {
		if own := s.ledger.Link(k.id); k.upSince != 0 && (k.from == s || k.to == s) &&
			(!slices.Contains(s.up, k) || own == nil || own.State != federation.Idle || own.Peer != k.other(s).ledger.Site()) {
			m.takeDown(k)
		}
	}
}

// A route is the links that lead from a site to another.
type route struct {
	sites []*site // one more than links
	links []*link
}

func (r route) end() *site { return r.sites[len(r.sites)-1] }

// routes returns one for each site that links which are up lead to, and first that to the site itself.
func (m *model) routes(from *site, except *link) []route {
	found := []route{{sites: []*site{from}}}
	for i := 0; i < len(found); i++ {
		r := found[i]
		for _, k := range m.w.links {
			if k == except || k.upSince == 0 || k.from != r.end() && k.to != r.end() {
				continue
			}
			if next := k.other(r.end()); !slices.ContainsFunc(found, func(r route) bool { return r.end() == next }) {
				found = append(found, route{append(slices.Clip(r.sites), next), append(slices.Clip(r.links), k)})
			}
		}
	}
	return found
}

// flows reports whether every link sends the right way.
func (r route) flows() bool {
	for i, k := range r.links {
		if !k.sendsFrom(r.sites[i]) {
			return false
		}
	}
	return true
}

func (r route) permits(c content) bool {
	for i, k := range r.links {
		if !k.permits(r.sites[i], c) {
			return false
		}
	}
	return true
}

// formed returns when the newest of its links came up, or the far future if one is down.
func (r route) formed() (at int64) {
	for _, k := range r.links {
		if at = max(at, k.upSince); k.upSince == 0 {
			return math.MaxInt64
		}
	}
	return at
}

// obstacle says why a link cannot be in the tree with the others.
func (m *model) obstacle(k *link) (reason string) {
	far := m.routes(k.to, k)
	for _, here := range m.routes(k.from, k) {
		for _, there := range far {
			if here.end() == there.end() {
				return "a cycle"
			} else if here.end().name == there.end().name {
				reason = "two sites of one name"
			}
		}
	}
	return reason
}

// wantedBehind reports whether a subscription behind a link selects a content. With
// permitted, only those count that the filters of the links on the way let it reach.
func (m *model) wantedBehind(sender *site, k *link, c content, permitted bool) bool {
	if !k.sendsFrom(sender) || permitted && !k.permits(sender, c) {
		return false
	}
	return slices.ContainsFunc(m.routes(k.other(sender), k), func(r route) bool {
		return r.flows() && (!permitted || r.permits(c)) &&
			slices.ContainsFunc(r.end().subs, func(sub *subscription) bool { return sub.current().selects(c) })
	})
}
