// Package notification holds what consumers receive, and its JSON form.
package notification

import "github.com/tidings/tidings/internal/publication"

// A Kind tells a match from the notices.
type Kind string

// The kinds.
const (
	Match    Kind = "match"
	Gap      Kind = "gap"
	End      Kind = "end"
	CaughtUp Kind = "caught-up"
)

// A Notification is a match or a notice. Times are Unix nanoseconds. The
// slices belong to the broker and must not be changed.
type Notification struct {
	Subscription   string
	SubscriptionID string
	Kind           Kind
	Seq            uint64
	Version        uint32
	// Labels is a JSON object of those that the version had, or empty.
	Labels string
	// Position is the last publication seen when the match completed, and Time
	// the log time then.
	Position uint64
	Time     int64
	// MatchTime is the match's own time; 0 if that is Time.
	MatchTime int64
	Events    []publication.Event
	// Variables is a JSON object, or nil.
	Variables []byte
	// Values is a JSON object of an aggregate's measures, and otherwise nil.
	Values []byte
	// Unheard names, in order, the sites that were out of reach during the window
	// of an absence or an aggregate that the clock completed.
	Unheard []string

	// A gap stands for FirstSeq to Seq, and for the positions it names.
	Reason                      string
	FirstSeq                    uint64
	FirstPosition, LastPosition uint64
	// Site is set in a gap for what another site could not pass on.
	Site string

	// An end, and a gap that "by" caused, count the publications that were left out for their event time.
	Late, Unreadable, Future uint64

	Attempt int
	// RedriveOf is the seq that the notification had as a dead letter.
	RedriveOf uint64
	// Replay: a replay found it in the past. Test: it was made up to try an endpoint, and has no seq.
	Replay, Test bool
	// Numbering is set for a webhook, and is 0 unless a restore or a cut may have
	// given this seq to another notification too. It then tells the two apart.
	Numbering uint64
	// Error is why a dead letter's last attempt failed.
	Error string
	// Cursor resumes a watch after this notification.
	Cursor string
}

// Resent reports whether an entry queued n, and not the publication at its position.
func (n *Notification) Resent() bool { return n.RedriveOf != 0 || n.Replay }

// Size estimates the length of the JSON form.
func (n *Notification) Size() int {
	size := envelopeBytes + len(n.Subscription) + len(n.Labels) + len(n.Variables) + len(n.Values)
	for _, site := range n.Unheard {
		size += len(site) + 3
	}
	for i := range n.Events {
		size += eventSize(&n.Events[i])
	}
	return size
}

const envelopeBytes = 256

func eventSize(e *publication.Event) int { return 80 + len(e.Data) + len(e.Origin) }
