package session

import (
	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/subscription"
)

// A Command is a change to one session.
type Command interface {
	// Target names the session.
	Target() Fence
	kind() kind
	// write appends what follows the kind and the fence.
	write(w *codec.Writer)
}

// Target returns f, and so makes it part of a Command.
func (f Fence) Target() Fence { return f }

// An Open gives a session to a new connection, and fences off all earlier ones. It replaces
// the will, so one that is due must be published first. A new session with no
// Expiry and no Will is not stored, and then all that an Open does is end the old one.
type Open struct {
	Key
	// Clean ends any session that has the key.
	Clean  bool
	Expiry uint32
	Will   *Will
	// Scope is set by the broker.
	Scope string
}

// Target has no epoch.
func (c *Open) Target() Fence { return Fence{Key: c.Key} }

// A Close says that the connection has ended. The session goes too if it has no Expiry and no will is left.
type Close struct {
	Fence
	// Expiry replaces the session's.
	Expiry uint32
	// KeepWill leaves the will for a PublishWill.
	KeepWill bool
}

// A PublishWill takes the will from a session, and is refused if there is none. The broker
// puts the will into the same entry, so it is published once. A closed session with no Expiry goes with it.
type PublishWill struct{ Fence }

// An End removes a session, and any will that it still has.
type End struct{ Fence }

// A Subscribe adds subscriptions, or replaces those with the same Filter, from the next position on.
type Subscribe struct {
	Fence
	Subscriptions []Subscription
}

// An Unsubscribe removes every version of some subscriptions.
type Unsubscribe struct {
	Fence
	Filters []string
}

// A Deliver records the traffic to the client. Its parts apply in the order of the fields.
type Deliver struct {
	Fence
	// Released holds the ids that got a PUBREC, and Acknowledged those that are finished.
	// An id that is not in flight is passed over.
	Released, Acknowledged []uint16
	// HandedOut is about to be sent.
	HandedOut []Delivery
	// Cursor moves the session's, though never back.
	Cursor uint64
}

// A Receive records the client's QoS 2 packet ids, in the entry that stores their messages.
// Released applies first. So an id that was received and released since the last Receive belongs in Released alone.
type Receive struct {
	Fence
	Released, Received []uint16
}

// Effects are what a command did.
type Effects struct {
	// Position is that of the latest publication before the entry.
	Position uint64
	// Session is a copy of the session after an Open, and is nil if none is stored. Resumed says that it is the old one.
	Session *Session
	Resumed bool
	// Refusals has an item for each subscription of a Subscribe, which is nil if it was made.
	Refusals []error
	// Wanted holds new filters to ask links for, and Unwanted says that one may no longer be needed.
	Wanted   []subscription.Filter
	Unwanted bool
}
