package state

import (
	"slices"

	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/federation"
	"github.com/tidings/tidings/internal/feed"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/problem"
)

// links is what entries decide about other sites. A copy of it is a snapshot.
type links struct {
	ledger federation.Ledger
	// silences is also in the feeds' Config, for those that run outside the lock.
	silences *feed.Silences
	// widened is the latest widening that a filter of this site caused.
	widened uint64
	// losses holds the latest, for the watches that were away at the time.
	losses []datedLoss
}

// Links returns the ledger of links. A copy of it may be kept, and it must not be changed.
func (s *State) Links() *federation.Ledger { return &s.links.ledger }

// Linked reports whether the space has any link.
func (s *State) Linked() bool { return len(s.links.ledger.Links()) > 0 }

// Widenings returns a count that rises whenever the space may have come to want more.
func (s *State) Widenings() uint64 { return s.links.ledger.Widenings() }

// widen notes that a filter was made or changed, and returns what its propagation is
// judged by. That is 0 for a filter that is older than every link.
func (s *State) widen() uint64 {
	if !s.Linked() {
		return 0
	}
	s.links.widened, s.wakeups.Ledger = s.links.ledger.Widen(), true
	return s.links.widened
}

// LatestWidening returns what the propagation of all filters so far is judged by.
func (s *State) LatestWidening() uint64 { return s.links.widened }

func (s *State) applyLink(e *entry.Link, result *Result) error {
	if err := s.level.Require(level.Rules, "a link"); err != nil {
		return err
	}
	command, err := federation.ReadEntry(e.Command)
	if err != nil {
		return problem.New(problem.InvalidRequest, "%w", err)
	}
	if _, meets := command.(*federation.Meet); meets && !s.links.stored() {
		return problem.New(problem.Unavailable, "the site has no name yet")
	}
	effects := s.links.ledger.Apply(command, s.head.Position, s.now)
	if result.Link = &effects; effects.Err != nil {
		return effects.Err
	}
	switch s.wakeups.Ledger = true; command.(type) {
	case *federation.Store, *federation.Progress:
	default:
		s.wakeups.Links = true
	}
	if effects.Marked {
		s.noteUnheard()
	}
	if len(effects.Gaps) > 0 {
		s.reportLosses(effects.Gaps)
	}
	return s.publishAndRetain(&e.Publications, LinksOwner, result)
}

// restoreLinks tells the ledger that an incarnation begins here.
func (s *State) restoreLinks(incarnation uint64) {
	s.links.ledger.Restore(incarnation, s.head.Position)
	s.noteUnheard()
}

func (s *State) noteUnheard() { s.setSilences(s.links.silences.With(s.links.ledger.Unheard(), s.now)) }

func (s *State) setSilences(next *feed.Silences) {
	s.links.silences = next
	s.feeds.Silences.Store(next)
}

// noteDowntime precedes the timers of a Restart. What fell due while the broker was down
// is completed by that entry, before any link could have been marked.
func (s *State) noteDowntime(since int64) {
	if !s.Linked() || s.now-since <= federation.UnheardAfter {
		return
	}
	var sites []string
	for _, k := range s.inflows() {
		sites = append(sites, k.Peer.Name)
		for _, m := range k.Behind {
			if !m.Mute && m.Claim == 0 {
				sites = append(sites, m.Name)
			}
		}
	}
	slices.Sort(sites)
	s.setSilences(s.links.silences.WithDowntime(slices.Compact(sites), since, s.now))
}

// inflows returns the links by which publications come, or will once the other end is back.
func (s *State) inflows() []*federation.Link {
	return slices.DeleteFunc(slices.Clone(s.links.ledger.Links()), func(k *federation.Link) bool {
		return !k.Direction.Receives() || k.Peer.Name == "" || k.State >= federation.Refused
	})
}

// stored reports whether a snapshot needs l. The first entry for links is a name.
func (l *links) stored() bool { return l.ledger.Site().ID != 0 }

func (l *links) write(w *codec.Writer) {
	l.ledger.Write(w)
	w.Uint(l.widened)
	l.silences.Write(w)
	codec.WriteList(w, l.losses, datedLoss.write)
}

func (s *State) readLinks(r *codec.Reader) {
	s.links.ledger, s.links.widened = federation.ReadLedger(r), r.Uint()
	s.setSilences(feed.ReadSilences(r))
	s.links.losses = codec.ReadList(r, readDatedLoss)
}
