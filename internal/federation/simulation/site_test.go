package simulation

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sort"

	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/federation"
	"github.com/tidings/tidings/internal/interest"
	"github.com/tidings/tidings/internal/publication"
)

// A site does for a Ledger what a broker does.
type site struct {
	w      *world
	number int
	name   string
	stored
	// The ledger can be made again from snapshot by redo.
	snapshot []byte
	redo     []func(*federation.Ledger)
	backups  []stored
	// strays were proposed before a crash, and are journaled some time after the next start.
	strays []federation.Entry
	// Until unreadableUntil, reads of history fail.
	unreadableUntil int64

	// A crash loses the rest. life counts crashes.
	life      int
	down      bool
	startedAt int64
	writes    []write
	ends      []*end
	dialling  map[uint64]bool
	monitor   federation.Monitor
	marking   int
	own       *interest.Set
}

// stored is what a backup holds.
type stored struct {
	ledger  federation.Ledger
	events  []publication.Event
	trimmed uint64
	subs    []*subscription
	// up has the links that were up when the backup was taken.
	up []*link
}

// A write waits for the next fsync. entry is set if it is a link's.
type write struct {
	apply func()
	entry federation.Entry
}

func (s *site) String() string { return fmt.Sprintf("%s#%d", s.name, s.number) }
func (s *site) head() uint64   { return uint64(len(s.events)) }

func (w *world) addSite(name string) *site {
	s := &site{w: w, number: len(w.sites), name: name}
	w.sites = append(w.sites, s)
	s.format()
	s.start()
	return s
}

// format leaves the site with a new journal.
func (s *site) format() {
	s.stored, s.backups = stored{}, nil
	s.w.must(s.ledger.Apply(&federation.Name{Site: federation.Site{Name: s.name, ID: s.w.newID()}}, 0, s.w.now).Err)
	s.takeSnapshot()
}

func encode(l *federation.Ledger) []byte {
	var w codec.Writer
	l.Write(&w)
	return w
}

func (s *site) takeSnapshot() { s.snapshot, s.redo = encode(&s.ledger), nil }

// later does something unless the site crashes first.
func (s *site) later(delay int64, do func()) {
	life := s.life
	s.w.after(delay, func() {
		if s.life == life {
			do()
		}
	})
}

// journal applies a write after those before it.
func (s *site) journal(next write) {
	if s.down {
		return
	}
	if s.writes = append(s.writes, next); len(s.writes) > 1 {
		return
	}
	s.later(s.w.fsync+s.w.upTo(s.w.jitter), func() {
		record := s.writes
		s.writes = nil
		for _, each := range record {
			s.w.now++
			each.apply()
		}
		for _, e := range s.ends {
			e.wakeSoon()
		}
	})
}

// propose journals an entry in its stored form. done may be nil.
func (s *site) propose(e federation.Entry, done func(federation.Effects)) {
	s.journal(write{entry: e, apply: func() {
		if effects := s.apply(e); done != nil {
			done(effects)
		}
	}})
}

func (s *site) apply(e federation.Entry) federation.Effects {
	w, data, head, now := s.w, federation.AppendEntry(nil, e), s.head(), s.w.now
	read, err := federation.ReadEntry(data)
	w.must(err)
	w.traffic.entries++
	w.traffic.entryBytes += len(data)
	before := s.ledger
	effects := s.ledger.Apply(read, head, now)
	if w.tell {
		w.say("applies", s, describe(read), effects)
	}
	if w.model != nil {
		s.redo = append(s.redo, func(l *federation.Ledger) { l.Apply(read, head, now) })
		w.model.applied(s, &before, effects)
	}
	store, isStore := e.(*federation.Store)
	switch {
	case errors.Is(effects.Err, federation.ErrFenced):
		w.note("fenced entry")
	case isStore && effects.Err != nil:
		w.note("refused store")
	case isStore:
		r := codec.NewReader(store.Body)
		for range store.Count {
			s.events = append(s.events, publication.Event{Position: s.head() + 1, Time: now, Data: r.Bytes(), Origin: r.Bytes()})
			if w.model != nil {
				w.model.arrived(s, w.byID[store.Link], s.events[s.head()-1])
			}
		}
		w.must(r.Close())
	}
	return effects
}

func (s *site) publish(c content, padding int) {
	s.journal(write{apply: func() {
		data := c.json(0, padding)
		if s.w.model != nil {
			data = s.w.model.accepted(s, c, padding)
		}
		s.events = append(s.events, publication.Event{Position: s.head() + 1, Time: s.w.now, Data: data})
	}})
}

// subscribe makes a subscription if sub is nil, and otherwise changes it.
func (s *site) subscribe(sub *subscription, f *filter) {
	s.journal(write{apply: func() {
		if sub == nil {
			sub = &subscription{site: s}
			s.subs = append(s.subs, sub)
		} else if !slices.Contains(s.subs, sub) {
			return
		}
		next := &version{filter: f, asOf: s.w.now}
		if len(s.ledger.Links()) > 0 {
			next.widening = s.ledger.Widen()
			s.redo = append(s.redo, func(l *federation.Ledger) { l.Widen() })
		}
		sub.versions, s.own = append(sub.versions, next), nil
		s.w.say("subscribes", s, slices.Index(s.subs, sub), f.text, next.widening)
	}})
}

func (s *site) unsubscribe(sub *subscription) {
	s.journal(write{apply: func() {
		s.w.say("unsubscribes", s, slices.Index(s.subs, sub))
		s.subs, s.own = slices.DeleteFunc(s.subs, func(other *subscription) bool { return other == sub }), nil
	}})
}

func (s *site) view() *federation.View {
	if s.own == nil {
		var b interest.Builder
		for _, sub := range s.subs {
			b.Add(sub.current().pattern)
		}
		s.own = new(b.Set())
	}
	return &federation.View{Ledger: s.ledger, Head: s.head(), Trimmed: s.trimmed, Own: *s.own, Read: s.read}
}

func (s *site) read(after uint64) []publication.Event {
	if after < s.trimmed {
		s.w.failf("%v reads after %d, and retention took all through %d", s, after, s.trimmed)
	}
	if s.w.now < s.unreadableUntil || s.w.model != nil && s.w.chance(2) {
		return nil
	}
	return s.events[after:min(s.head(), after+pick[uint64](s.w, 1, 3, 1000))]
}

func (s *site) positionAt(time int64) uint64 {
	return uint64(sort.Search(len(s.events), func(i int) bool { return s.events[i].Time >= time }))
}

// crash returns the entries of links that were under way.
func (s *site) crash() (strays []federation.Entry) {
	for _, lost := range s.writes {
		switch lost.entry.(type) {
		case nil, *federation.Put, *federation.Delete:
		default:
			strays = append(strays, lost.entry)
		}
	}
	for _, e := range slices.Clone(s.ends) {
		e.close(s.w.chance(70))
	}
	s.life++
	s.down, s.writes = true, nil
	return strays
}

// start makes the ledger again from the snapshot and the entries since.
func (s *site) start() {
	r := codec.NewReader(s.snapshot)
	replayed := federation.ReadLedger(r)
	s.w.must(r.Close())
	for _, redo := range s.redo {
		redo(&replayed)
	}
	if !bytes.Equal(encode(&replayed), encode(&s.ledger)) {
		s.w.failf("a replay gives %v another ledger", s)
	}
	s.ledger, s.down, s.startedAt, s.own = replayed, false, s.w.now, nil
	s.dialling, s.monitor, s.marking = map[uint64]bool{}, federation.Monitor{}, 0
	s.supervise()
	if strays := s.strays; len(strays) > 0 {
		s.strays = nil
		s.later(s.w.upTo(second), func() {
			s.w.note("entry of an old leader", s)
			for _, e := range strays {
				s.propose(e, nil)
			}
		})
	}
}

func (s *site) supervise() {
	s.dialAll()
	if s.marking == 0 {
		marks, _ := s.monitor.Step(&s.ledger, s.w.now)
		for _, mark := range marks {
			s.marking++
			s.propose(mark, func(federation.Effects) { s.marking-- })
		}
	}
	s.later(250*millisecond, s.supervise)
}

// copyFor gives each subscription only its current version, which is not known to hold anywhere.
func (from stored) copyFor(s *site) stored {
	to := stored{ledger: from.ledger, events: slices.Clone(from.events), trimmed: from.trimmed, up: from.up}
	for _, sub := range from.subs {
		v := sub.current()
		to.subs = append(to.subs, &subscription{site: s, versions: []*version{{filter: v.filter, widening: v.widening, asOf: s.w.now}}})
	}
	return to
}

func (s *site) backUp() {
	backup := s.copyFor(s)
	backup.up = slices.DeleteFunc(slices.Clone(s.w.links), func(k *link) bool { return k.upSince == 0 })
	s.backups = append(s.backups, backup)
}
