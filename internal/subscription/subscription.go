// Package subscription says what a subscription is: the terms in which the
// front ends describe one, and in which the broker reports on it.
package subscription

import (
	"time"

	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/publication"
)

// A Definition is a request for a subscription.
type Definition struct {
	// Name is made up by the broker if it is empty.
	Name        string
	From, Until Bound
	// Owner is the name of a token. In a request, "" is whoever asks. Write leaves it out.
	Owner string
	Spec
}

// A Spec holds the three properties that may change, and notes. Each change
// makes a version.
type Spec struct {
	Filter   Filter
	Consumer Consumer
	Policy   Policy
	// Notes is nil if there are none.
	Notes *Notes
}

// A Filter selects publications.
type Filter struct {
	// Text is in the subscription language.
	Text string
	// Guard is a further condition on every publication, in a form that only
	// the front end that wrote it can compile. It runs after the index.
	Guard string
	// Scope is a plain filter that bounds what the subscription's owner may
	// see. The broker sets it.
	Scope string
	// Level is the journal's level when Text or Guard last changed, whose rules
	// judge them for good. It is 0 for level.First. ScopeLevel is the same for
	// Scope, and is 0 before level.Rules. The broker sets both.
	Level, ScopeLevel level.Level
	// Bound is a second plain filter like Scope, which an admin has set. It needs
	// level.Rules, and BoundLevel is to it what ScopeLevel is to Scope.
	BoundLevel level.Level
	Bound      string
}

// A Guard is a Filter's Guard as compiled.
type Guard struct {
	// Passes depends on the event alone, and is safe for concurrent use. It also
	// returns what it spent on a search whose length is bounded, but not known ahead.
	Passes func(publication.Event) (passes bool, work int)
	// Work, and WorkPerByte of the event, estimate the rest, in nanoseconds.
	Work, WorkPerByte int
	// RegexpBytes is the memory of its unusually large regular expressions.
	RegexpBytes int
}

// A GuardCompiler compiles a Filter's Guard by the rules of its Level.
type GuardCompiler func(guard string, at level.Level) (Guard, error)

// A Consumer is an inbox or a webhook. With neither, it is the inbox that has
// the subscription's name.
type Consumer struct {
	Inbox   string
	Webhook *Webhook
}

// The formats of a webhook's body.
const (
	FormatJSON        = "json"
	FormatCloudEvents = "cloudevents"
	FormatSOAP        = "soap"
	FormatData        = "data"
)

// ChainURL stands for the broker's own journal. A consumer that publishes is a
// Webhook with this URL, so it is claimed and handed over like any other.
const ChainURL = "tidings:publish"

// A Webhook is an endpoint that the broker posts to. It is immutable once the
// broker has it: a change replaces it.
type Webhook struct {
	URL    string
	Secret string
	// Batch is the most notifications in one request; 0 means 1.
	Batch int
	// Format is FormatJSON if it is empty.
	Format string
	// Reference is the rest of the address, for a format whose addresses are
	// more than a URL.
	Reference string

	// The rest needs level.Rules.

	// Template is the compact JSON from which a body is made, in place of a Format.
	Template string
	Headers  Headers
	// Rate is the most requests a second to this URL for this owner; 0 is no limit.
	Rate float64
	// SecretOverlap is how long a replaced secret goes on signing. 0 is the
	// default, and NoOverlap is none.
	SecretOverlap time.Duration
	// OldSecret signs too, up to the time OldSecretUntil. The broker sets both.
	OldSecret      string
	OldSecretUntil int64
}

// NoOverlap is the SecretOverlap that retires a secret at once.
const NoOverlap time.Duration = -1

// Chained reports whether a webhook, which may be nil, publishes its matches.
func (w *Webhook) Chained() bool { return w != nil && w.URL == ChainURL }

// Same reports whether two consumers have one address. Secret, batch size and
// format are settings, and change with no handover.
func (c Consumer) Same(other Consumer) bool {
	if c.Webhook == nil || other.Webhook == nil {
		return c == other
	}
	return c.Webhook.URL == other.Webhook.URL && c.Webhook.Reference == other.Webhook.Reference
}

// A Policy says how a subscription is delivered and changed.
type Policy struct {
	Continuity Continuity
	// Unordered keeps no order among matches. It needs level.Rules, as do OrderBy and PauseAfter.
	Unordered bool
	// MaxAttempts is 0 for no limit. It is small, to share a word with Continuity.
	MaxAttempts int32
	// Expires is the log time at which the subscription is deleted; 0 is never.
	Expires int64
	// MaxHolding bounds the bytes that a pattern holds; 0 leaves that to the
	// broker. It needs level.Isolation.
	MaxHolding int64
	// Details holds the policies of a front end, which the core never reads.
	Details string
	// OrderBy is a name or a variable. Order is kept only among matches that agree on it.
	OrderBy string
	// PauseAfter pauses a subscription that has been failing for so long; 0 is never.
	PauseAfter time.Duration
}

// A State is a stage in a subscription's life.
type State string

// The states.
const (
	Active State = "active"
	Paused State = "paused"
	Ended  State = "ended"
)

// A Status is a subscription as it stands. Times are Unix nanoseconds.
type Status struct {
	// From and Until are resolved: neither is relative.
	Definition
	ID      string
	Created int64
	Version uint32
	// Position is the last publication before this version.
	Position uint64
	State    State
	// PauseReason is set if the broker, not a user, paused the subscription.
	PauseReason string
	// Propagated says that the filter holds at every linked site, which it does once they have acknowledged Widening.
	Propagated bool
	Widening   uint64

	// Acknowledged is the seq up to which all is settled.
	Acknowledged uint64
	// Delivered counts the seqs that the consumer has acknowledged.
	Delivered uint64
	// Backlog counts what is not acknowledged. While Scanning it is a lower bound.
	Backlog  uint64
	Scanning bool
	InDoubt  uint64
	// Lag counts the publications that its feed has yet to see, and CPU is what
	// that feed has used. Both are this node's, and CPU starts with its process.
	Lag uint64
	CPU time.Duration

	// Attempts counts the failed tries of the next notification.
	Attempts           int
	LastError          string
	NextAttempt        int64
	DeadLetters        int
	DeadLettersDropped uint64
	// FailingSince is the first failure since the last success, or 0.
	FailingSince int64

	// Stored has LastError and PauseReason with the answer of an address that is
	// not public, which those two hold only for an admin.
	Stored struct{ LastError, PauseReason string }
	// Replays counts those that have yet to finish.
	Replays int

	// Holding counts the publications that wait for partners. The others count
	// those left out for their event time.
	Holding                  int
	Late, Unreadable, Future uint64
	// HoldingBytes is what those that wait count against the allowance.
	HoldingBytes int64

	Pending *Pending
}

// Pending is a change of consumer that waits for notifications in doubt.
type Pending struct {
	Spec
	Deadline int64
}
