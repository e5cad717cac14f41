package federation

import (
	"crypto/sha256"
	"encoding/binary"

	"github.com/tidings/tidings/internal/interest"
)

// A Site is a space as others know it. One that is emptied keeps its Name and gets a new ID.
type Site struct {
	Name string
	ID   uint64
}

// A Direction says which way publications cross, as one end sees it. The numbers are stored.
type Direction uint8

// The directions.
const (
	Both Direction = iota
	Out
	In
)

// Sends reports whether publications leave this end.
func (d Direction) Sends() bool { return d != In }

// Receives reports whether publications reach this end.
func (d Direction) Receives() bool { return d != Out }

func (d Direction) reversed() Direction { return [...]Direction{Both, In, Out}[d] }

// Settings are what an admin gives a link. The end that was dialled has only a Direction.
type Settings struct {
	URL, Token string
	Direction  Direction
	// Send and Always are filters, or empty.
	Send, Always string
}

// A State is a link's standing in the tree. The numbers are stored.
type State uint8

// The states.
const (
	// Idle has yet to meet its peer, or to meet it again after a restore here.
	Idle State = iota
	// Pending is not yet known to close no cycle, and carries nothing.
	Pending
	// Admitted is part of the tree, connected or not.
	Admitted
	// Refused counts for nothing. A later connection may still admit it.
	Refused
	// Ended was deleted at the end that was dialled. There is no use in dialling again.
	Ended
)

// A Cursor is how far a receiver has had a sender's history. The zero Cursor is the link's start.
type Cursor struct {
	// Incarnation is that of the sender whose numbers these are.
	Incarnation uint64
	Position    uint64
	// Losses is the number of the last of the sender's losses that was dealt with.
	Losses uint64
}

// A Link is one end of a link. Those of a Ledger must not be changed.
type Link struct {
	ID   uint64
	Name string
	Settings
	// Dials is set at the end that made the link. At the other, Owner names the token that it came with.
	Dials bool
	Owner string
	// Created is a log time. The link carries what was published here after the position Start.
	Created int64
	Start   uint64

	State State
	// Reason says why it is Refused or Ended.
	Reason string
	// Session is the number of the only connection whose entries count.
	Session uint64
	Unheard bool

	Peer            Site
	PeerIncarnation uint64
	// Behind is the sites at and beyond the other end, in order of name.
	Behind []Member
	// Interest is the other end's. It counts while that end is cut off.
	Interest interest.Set

	// Cursor is how far this end has had the other's history, and Read how far that has had this one's.
	Cursor Cursor
	Read   uint64
	// Sent and Received count publications. Sent and Read may be a second old.
	Sent, Received uint64

	// startLosses is the count of losses here when it was made.
	startLosses uint64
	// joined says that it was admitted, and has not been refused since.
	joined bool
	// probe is the count whose return admits it.
	probe uint64
	waves [waveKinds]linkWave
}

// Lag counts the publications through head that the other end has neither stored nor passed over.
func (k *Link) Lag(head uint64) uint64 {
	if !k.Direction.Sends() || k.State >= Refused {
		return 0
	}
	return head - min(head, max(k.Read, k.Start))
}

func (k *Link) inTree() bool { return k.State == Pending || k.State == Admitted }

// counts also holds for a link that is expected back after a restore.
func (k *Link) counts() bool { return k.inTree() || k.joined }

// leave takes the link out of the tree, and fences its connection.
func (k *Link) leave(to State, reason string) {
	k.State, k.Reason, k.Session, k.Behind, k.waves = to, reason, 0, nil, [waveKinds]linkWave{}
	if to != Idle {
		k.joined, k.Unheard, k.Interest = false, false, interest.Set{}
	}
}

// rankOf orders pending links, and names a link to others than its ends: whoever knows the id can
// take the link over. It is never 0.
func rankOf(id uint64) uint64 {
	sum := sha256.Sum256(binary.BigEndian.AppendUint64(nil, id))
	return binary.BigEndian.Uint64(sum[:]) | 1
}
