package client

import (
	"bytes"
	"encoding/json"
	"time"
)

// A Kind tells a match from the notices. Ignore kinds that you do not know.
type Kind string

// The kinds.
const (
	// Match carries publications that satisfy the filter.
	Match Kind = "match"
	// Gap stands for notifications that were lost, and says why.
	Gap Kind = "gap"
	// End says that the range is over.
	End Kind = "end"
	// CaughtUp says, on a watch, that what follows is live.
	CaughtUp Kind = "caught-up"
	// Progress says, on a watch that asked, how much history has been read.
	Progress Kind = "progress"
)

// A Notification is a match or a notice. SubscriptionID and Seq together
// always name the same one.
type Notification struct {
	Subscription   string `json:"subscription,omitempty"`
	SubscriptionID string `json:"subscription_id,omitempty"`
	Kind           Kind   `json:"kind"`
	Seq            uint64 `json:"seq,omitempty"`
	Version        uint32 `json:"version,omitempty"`
	// Labels are those of the subscription at that version.
	Labels Labels `json:"labels,omitzero"`
	// Position is the last publication seen when the match completed, and Time
	// the log time then.
	Position uint64    `json:"position"`
	Time     time.Time `json:"time"`
	// MatchTime is set if the match's own time differs from Time.
	MatchTime    time.Time     `json:"match_time,omitzero"`
	Publications []Publication `json:"publications,omitempty"`
	// Variables is a JSON object.
	Variables json.RawMessage `json:"variables,omitempty"`
	// Values is set for a filter with "having". It is a JSON object of the
	// aggregates when the condition turned true, such as {"sum($B)":1500}.
	Values json.RawMessage `json:"values,omitempty"`
	// Unheard names the linked sites that were out of reach during the window of an
	// absence or an aggregate, so that it may have missed some of their publications.
	Unheard []string `json:"unheard,omitempty"`

	// A gap stands for FirstSeq to Seq, and for the positions it names.
	Reason        string `json:"reason,omitempty"`
	FirstSeq      uint64 `json:"first_seq,omitempty"`
	FirstPosition uint64 `json:"first_position,omitempty"`
	LastPosition  uint64 `json:"last_position,omitempty"`
	// Site is set in a gap for what another site could not pass on.
	Site string `json:"site,omitempty"`

	// An end counts the publications that were left out for their event time, and
	// a gap that reports some of them counts those.
	Late       uint64 `json:"late,omitempty"`
	Unreadable uint64 `json:"unreadable,omitempty"`
	Future     uint64 `json:"future,omitempty"`

	Attempt int `json:"attempt,omitempty"`
	// RedriveOf is the seq that the notification had as a dead letter.
	RedriveOf uint64 `json:"redrive_of,omitempty"`
	// Replay is set on what a replay has found, and Test on a test event, which has no seq.
	Replay bool `json:"replay,omitempty"`
	Test   bool `json:"test,omitempty"`
	// Error is why a dead letter's last attempt failed.
	Error string `json:"error,omitempty"`
	// Cursor resumes a watch after this notification.
	Cursor string `json:"cursor,omitempty"`

	// Done and Total count publications of history, in a progress notice.
	Done  uint64 `json:"done,omitempty"`
	Total uint64 `json:"total,omitempty"`

	// Raw is the notification as the broker sent it.
	Raw json.RawMessage `json:"-"`
}

// A Publication is a JSON object, as it was published, at its place in the journal.
type Publication struct {
	Position uint64          `json:"position"`
	Time     time.Time       `json:"time"`
	Data     json.RawMessage `json:"data"`
	// Origin is nil unless the publication came over a link.
	Origin *Origin `json:"origin,omitempty"`
}

// An Origin is the site that first stored a forwarded publication, and its place in that journal.
type Origin struct {
	Site     string    `json:"site"`
	Position uint64    `json:"position"`
	Time     time.Time `json:"time"`
}

// UnmarshalJSON implements json.Unmarshaler, and fills in Raw.
func (n *Notification) UnmarshalJSON(text []byte) error {
	if string(text) == "null" {
		return nil
	}
	var d decoder
	return d.one(bytes.Clone(text), n)
}
