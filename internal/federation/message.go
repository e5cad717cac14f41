package federation

import (
	"github.com/tidings/tidings/internal/interest"
	"github.com/tidings/tidings/internal/origin"
)

// A Message is what one end of a link sends to the other. A connection keeps them in order.
type Message interface {
	encodable
	messageKind() byte
}

// Hello is each end's first message.
type Hello struct {
	Link        uint64
	Site        Site
	Incarnation uint64
	// Sites is those on the sender's side, itself included.
	Sites []Member
	// Offer is a filter that all it sends will match, or empty. That of the end that was dialled is
	// the token's, which also bounds what it takes.
	Offer string

	// The rest is the dialler's. Age is the nanoseconds since the link was made.
	Direction Direction
	Age       int64
	// Others has the ranks of the other links that it dials, to tell a second link from a successor.
	Others []uint64
}

// Report says what has changed at the sender since its Hello or its previous Report.
type Report struct {
	Sites SiteChanges
	// Admitted says that the link is admitted there, and so that the interest is complete. Ready
	// says that it has also journaled the other end's.
	Admitted, Ready bool
	Interest        interest.Difference
	// Everything asks for all that may be sent, whatever the interest. It goes no further than this link.
	Everything bool
	// Serial labels the batches that are chosen from here on.
	Serial uint64
	Waves  [waveKinds]Echo
}

// Resume asks for batches from a cursor on. Those of earlier rounds are void.
type Resume struct {
	Round  uint64
	Cursor Cursor
}

// Batch is what the sender chose from the end of the previous one through a cursor.
type Batch struct {
	Round, Serial uint64
	Everything    bool
	Through       Cursor
	// Losses come before the publications.
	Losses       []Loss
	Publications []Publication
}

// A Publication is one as it crosses a link.
type Publication struct {
	Source origin.Source
	Data   []byte
	// Facts is the stored form of its portable origin.Facts.
	Facts []byte
	Front origin.Origin
}

// The window counts these sizes, which are near what a message takes in memory.
func (p *Publication) size() int {
	return 128 + len(p.Source.Site) + len(p.Data) + len(p.Facts) + len(p.Front.Body)
}

func (b *Batch) size() int {
	size := 1024 + len(b.Losses)*MaxNameBytes
	for i := range b.Publications {
		size += b.Publications[i].size()
	}
	return size
}

// Ack says that batches are in the receiver's journal.
type Ack struct {
	// Bytes is the size of all the batches of the Round that are.
	Round, Bytes uint64
	// Position is that of its cursor, and Received its count of publications.
	Position, Received uint64
}

// Heartbeat shows that the sender is there, and the position of its last publication.
type Heartbeat struct{ Head uint64 }

// Bye is the last message of a connection.
type Bye struct {
	// State is Refused or Ended if the link is, and otherwise Idle.
	State  State
	Reason string
}
