// Package session is the ledger of MQTT: the sessions that outlast a connection or hold
// a will, and the retained messages. Entries decide all of it, so it is the same on every
// node, and it does no I/O.
//
// A session holds no messages. Its backlog is the history after its cursor, so one whose
// client is away costs no work.
package session

import (
	"math"
	"slices"
	"time"

	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/subscription"
)

// NeverExpires is the Expiry of a session that is kept until its client ends it.
const NeverExpires = math.MaxUint32

// A Key names a session. Owner is the name of its token, which is "" for the operator.
type Key struct{ Owner, Client string }

// A Fence names a session as one connection holds it. A command with an older Epoch is refused.
type Fence struct {
	Key
	// Epoch is the log time of the Open.
	Epoch int64
}

// A Session is what is stored of one client.
type Session struct {
	Fence
	// Expiry is how many seconds it is kept after its connection.
	Expiry uint32
	// Closed is the log time of its Close. It is 0 while it is connected, and stays so if the broker dies.
	Closed int64
	// Scope is its token's filter at the latest Open.
	Scope string
	// Will is nil if it has none.
	Will *Will
	// Subscriptions holds the versions in the order of their making.
	Subscriptions []Subscription
	// Cursor is the position through which publications have been handed out or passed over.
	Cursor uint64
	// InFlight holds what has been handed out and not acknowledged, oldest first.
	InFlight []Delivery
	// Received holds the packet ids of the client's QoS 2 messages that are stored and not released, in ascending order.
	Received []uint16

	// bytes is what it counts against the limits.
	bytes int
	// generation is the ledger's when this copy was made. One from before may be in a reader's hands.
	generation uint64
}

// A Will is a publication that waits for its client to vanish. It never changes.
type Will struct {
	// Data and Origin are as in a publication.Event.
	Data, Origin []byte
	// Delay is in seconds.
	Delay uint32
}

// A Subscription is one version of a session's subscription.
type Subscription struct {
	// Filter is as the client wrote it, and names the subscription. Where is the user property of that name.
	Filter, Where string
	// Match is a plain filter in the subscription language that covers what it takes from history.
	// It is "" for one that takes from an inbox.
	Match string
	// Group names the broker's subscription that a shared one takes from.
	Group string

	QoS                        byte
	NoLocal, RetainAsPublished bool
	// ID is the subscription identifier, or 0.
	ID uint32
	// It holds for the positions above After. Through is the last, once it has been replaced,
	// and 0 until then. The ledger sets both.
	After, Through uint64
}

// A Delivery is a message on its way to the client.
type Delivery struct {
	ID     uint16
	QoS    byte
	Retain bool
	// Released is set once the client's PUBREC is stored. All that is sent again then is PUBREL.
	Released bool
	Position uint64
	// Topic is set for a retained message that was sent because of a SUBSCRIBE.
	Topic string
	// SubscriptionIDs never changes.
	SubscriptionIDs []uint32
}

// Clone returns a copy that later commands leave alone.
func (s *Session) Clone() *Session {
	c := *s
	c.Subscriptions, c.InFlight, c.Received = slices.Clone(s.Subscriptions), slices.Clone(s.InFlight), slices.Clone(s.Received)
	return &c
}

// ResumableAt reports whether a client that connects at a log time can go on with the session.
func (s *Session) ResumableAt(now int64) bool {
	return s.Expiry > 0 && (s.Closed == 0 || s.Expiry == NeverExpires || now-s.Closed < int64(s.Expiry)*int64(time.Second))
}

// AppendWanted appends the filters that the space must ask its links for, for this session's sake.
func (s *Session) AppendWanted(filters []subscription.Filter) []subscription.Filter {
	for i := range s.Subscriptions {
		filters = s.appendWanted(filters, &s.Subscriptions[i])
	}
	return filters
}

func (s *Session) appendWanted(filters []subscription.Filter, sub *Subscription) []subscription.Filter {
	if sub.Match == "" || sub.Through != 0 {
		return filters
	}
	return append(filters, subscription.Filter{Text: sub.Match, Level: level.Rules, Scope: s.Scope, ScopeLevel: level.Rules})
}

// current returns the place of the version of a subscription that is in force, or -1.
func (s *Session) current(filter string) int {
	return slices.IndexFunc(s.Subscriptions, func(sub Subscription) bool { return sub.Through == 0 && sub.Filter == filter })
}

func (s *Session) countCurrent() (count int) {
	for i := range s.Subscriptions {
		if s.Subscriptions[i].Through == 0 {
			count++
		}
	}
	return count
}

// has reports whether a subscription is in force with just these settings.
func (s *Session) has(sub Subscription) bool {
	place := s.current(sub.Filter)
	if place < 0 {
		return false
	}
	sub.After, sub.Through = s.Subscriptions[place].After, 0
	return sub == s.Subscriptions[place]
}
