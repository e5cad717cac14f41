package federation

import (
	"errors"
	"fmt"
	"strconv"
)

// Meet begins a connection, whose Hello it has. It leaves the link Pending, Admitted or Refused.
type Meet struct {
	// Fence has the link's id and, at the dialler, its Session when it dialled.
	Fence
	Peer        Site
	Incarnation uint64
	Behind      []Member

	// The rest is for the end that was dialled, which may not know the link yet.
	Accepts   bool
	Owner     string
	Direction Direction
	Start     uint64
	// Replaces is a link that the dialler has lost or given up.
	Replaces uint64
}

var errEnded = errors.New("the link was deleted at the end that it dials")

func (e *Meet) apply(a *applying) (err error) {
	var k *Link
	if e.Accepts {
		k, err = e.accept(a)
	} else {
		k, err = a.fenced(e.Fence)
	}
	if err != nil {
		return err
	}
	if k.Peer.ID != 0 && k.Peer != e.Peer {
		if k.Peer.Name != e.Peer.Name {
			k.Start, k.startLosses = a.head, a.lossCount
		}
		k.leave(Refused, "") // nothing that was known of the old peer holds
		k.Cursor, k.Read = Cursor{}, 0
	} else if k.Peer.ID != 0 && k.PeerIncarnation != e.Incarnation {
		k.waves = [waveKinds]linkWave{} // its counts have gone back
		if k.joined && k.Direction.Receives() {
			a.lose(k, Loss{e.Peer.Name, Restored})
		}
	}
	a.sessions++
	k.Peer, k.PeerIncarnation, k.Session = e.Peer, e.Incarnation, a.sessions
	if k.State != Admitted {
		k.State, k.Reason, k.Unheard, k.probe = Pending, "", false, a.raise(probes)
	}
	a.setBehind(k, e.Behind)
	a.effects.Link, a.effects.Session = k.ID, k.Session
	return nil
}

// accept finds or makes the link at the end that was dialled.
func (e *Meet) accept(a *applying) (*Link, error) {
	if a.wasEnded(e.Link) {
		return nil, errEnded
	}
	if k := a.Link(e.Link); k != nil {
		if k.Dials {
			return nil, errors.New(closesCycle(a.site.Name))
		}
		if k.Peer != e.Peer || k.Direction != e.Direction {
			return nil, errors.New("the link is known here with another site or direction")
		}
		k = a.edit(k)
		k.Owner = e.Owner
		return k, nil
	}
	if old := a.Link(e.Replaces); old != nil {
		a.remove(old)
	}
	if twin := a.acceptedFrom(e.Peer.Name); twin != nil && twin.Peer == e.Peer {
		return nil, errors.New(closesCycle(e.Peer.Name))
	} else if twin != nil {
		return nil, errors.New(nameTaken(e.Peer.Name))
	}
	if !a.makeRoom() {
		return nil, fmt.Errorf("the space that it dials has %d links, which is the limit", MaxLinks)
	}
	k := &Link{ID: e.Link, Name: e.Peer.Name, Settings: Settings{Direction: e.Direction}, Owner: e.Owner, Created: a.now, Start: min(e.Start, a.head)}
	k.startLosses = a.lossesBefore(k.Start)
	// No URL could name a link that is called "." or "..".
	for n := 2; a.Named(k.Name) != nil || k.Name == "." || k.Name == ".."; n++ {
		k.Name = e.Peer.Name + "-" + strconv.Itoa(n)
	}
	a.add(k)
	return k, nil
}

// makeRoom reports whether a link can be added, if need be in place of one that came and was turned away.
func (l *Ledger) makeRoom() bool {
	if len(l.links) >= MaxLinks {
		if unused := l.find(func(k *Link) bool { return !k.Dials && !k.counts() }); unused != nil {
			l.remove(unused)
		}
	}
	return len(l.links) < MaxLinks
}

// acceptedFrom returns the link that a site of some name made to this one. There is at most one.
func (l *Ledger) acceptedFrom(site string) *Link {
	return l.find(func(k *Link) bool { return !k.Dials && k.Peer.Name == site })
}
