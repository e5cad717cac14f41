package deliver

import (
	"sync"
	"time"

	"github.com/tidings/tidings/internal/mqtt/packet"
)

// ackDelay is how long an acknowledgement waits for an entry that it can share. A crash in that time repeats a QoS 1 message.
const ackDelay = 50 * time.Millisecond

// A flight is the packet identifiers that are in use. It has a lock of its own, so
// that acknowledgements never wait for a write or an fsync.
type flight struct {
	// window is how many messages may be unacknowledged.
	window int
	// save is nil unless the journal is to hear of acknowledgements. It is called a little after one.
	save func()

	mu      sync.Mutex
	entries map[uint16]flightEntry
	// leases has those of the entries that came from an inbox.
	leases map[uint16]leasedMessage
	lastID uint16
	// unsent counts the entries that an earlier connection left, and this one has yet to send.
	unsent int
	// received and completed are the PUBRECs, and the ends of deliveries, since takeAcks.
	received, completed []uint16
	// starved: something waits for room. opened is closed when there is some, if it is not nil.
	starved bool
	opened  chan struct{}
}

type flightEntry struct {
	awaits packet.Type
	unsent bool
}

func firstAck(qos uint8) packet.Type {
	if qos == 2 {
		return packet.TypePubrec
	}
	return packet.TypePuback
}

// room returns how many more messages may be sent. After 0, the next acknowledgement asks for a step.
func (f *flight) room() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.roomLocked()
}

func (f *flight) roomLocked() int {
	room := max(f.window-len(f.entries)+f.unsent, 0)
	f.starved = f.starved || room == 0
	return room
}

// roomOrWait is room, or else a channel that is closed when there may be some.
func (f *flight) roomOrWait() (int, <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	room := f.roomLocked()
	if room == 0 && f.opened == nil {
		f.opened = make(chan struct{})
	}
	return room, f.opened
}

// nextID returns an identifier that is not in use.
func (f *flight) nextID() uint16 {
	f.mu.Lock()
	defer f.mu.Unlock()
	for used := true; used || f.lastID == 0; {
		f.lastID++
		_, used = f.entries[f.lastID]
	}
	return f.lastID
}

// add puts an identifier in use. from is zero unless its message came from an inbox.
func (f *flight) add(id uint16, qos uint8, from leasedMessage) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.put(id, flightEntry{awaits: firstAck(qos)})
	if from.lease != nil {
		if f.leases == nil {
			f.leases = map[uint16]leasedMessage{}
		}
		f.leases[id] = from
	}
}

func (f *flight) put(id uint16, e flightEntry) {
	if f.entries == nil {
		f.entries = map[uint16]flightEntry{}
	}
	f.entries[id] = e
}

// inherit takes over an identifier from the session's last connection. It is for Open.
func (f *flight) inherit(id uint16, awaits packet.Type) {
	f.put(id, flightEntry{awaits: awaits, unsent: true})
	f.lastID, f.unsent = id, f.unsent+1
}

// markResent returns what an inherited entry awaits, or false if the client has answered it meanwhile.
func (f *flight) markResent(id uint16) (awaits packet.Type, due bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	e := f.entries[id]
	if e.unsent {
		f.entries[id], f.unsent = flightEntry{awaits: e.awaits}, f.unsent-1
	}
	return e.awaits, e.unsent
}

// acknowledge applies a PUBACK, PUBREC or PUBCOMP. known is false if the identifier
// is not in use, and urgent says that there is something to send as a result.
func (f *flight) acknowledge(a *packet.Ack) (known, urgent bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	e, known := f.entries[a.ID]
	if !known || e.awaits != a.Type {
		return known, false
	}
	if e.unsent {
		f.unsent--
	}
	if a.Type == packet.TypePubrec && !a.Code.Failed() {
		f.entries[a.ID], f.received = flightEntry{awaits: packet.TypePubcomp}, append(f.received, a.ID)
		return true, true
	}
	delete(f.entries, a.ID)
	if from, leased := f.leases[a.ID]; leased {
		delete(f.leases, a.ID)
		from.answer(a)
	} else if f.save != nil {
		if f.completed = append(f.completed, a.ID); len(f.completed) == 1 {
			time.AfterFunc(ackDelay, f.save)
		}
	}
	if f.opened != nil {
		close(f.opened)
		f.opened = nil
	}
	urgent, f.starved = f.starved, false
	return true, urgent
}

// takeAcks returns the identifiers that need a PUBREL, and if all is set or there
// are any of those, the ones whose delivery is over.
func (f *flight) takeAcks(all bool) (received, completed []uint16) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if received, f.received = f.received, nil; all || len(received) > 0 {
		completed, f.completed = f.completed, nil
	}
	return received, completed
}
