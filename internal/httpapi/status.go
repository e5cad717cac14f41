package httpapi

import (
	"net/http"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/subscription"
)

func (a *api) replyStatus(w http.ResponseWriter, code int, status *subscription.Status, warnings []client.Warning) error {
	wire := wireStatus(status)
	w.Header().Set("ETag", wire.ETag())
	return a.reply(w, code, struct {
		*client.Subscription
		Warnings []client.Warning `json:"warnings,omitempty"`
	}{&wire, warnings})
}

func wireStatus(s *subscription.Status) client.Subscription {
	wire := client.Subscription{
		Name: s.Name, ID: s.ID, Owner: s.Owner, Created: wireTime(s.Created),
		Filter: s.Filter.Text, Guard: s.Filter.Guard, Bound: s.Filter.Bound, From: s.From.String(),
		Consumer: wireConsumer(s.Consumer), Policy: wirePolicy(s.Policy),
		Version: s.Version, Position: s.Position, State: string(s.State), PauseReason: s.PauseReason, Propagated: s.Propagated,
		Acknowledged: s.Acknowledged, Delivered: s.Delivered, Backlog: s.Backlog, Scanning: s.Scanning, InDoubt: s.InDoubt,
		Attempts: s.Attempts, LastError: s.LastError, NextAttempt: wireTime(s.NextAttempt),
		DeadLetters: s.DeadLetters, DeadLettersDropped: s.DeadLettersDropped, Replays: s.Replays, FailingSince: wireTime(s.FailingSince),
		Holding: s.Holding, Late: s.Late, Unreadable: s.Unreadable, Future: s.Future,
		Lag: s.Lag, CPUSeconds: s.CPU.Seconds(), HoldingBytes: s.HoldingBytes,
	}
	if n := s.Notes; n != nil {
		wire.Description, wire.Labels, wire.Set = n.Description, client.NewLabels(n.Labels.Map()), n.Set
	}
	if until := s.Until.String(); until != "" {
		wire.Until = &until
	}
	if p := s.Pending; p != nil {
		wire.Pending = &client.PendingChange{
			Filter: p.Filter.Text, Consumer: wireConsumer(p.Consumer), Policy: wirePolicy(p.Policy), Deadline: wireTime(p.Deadline),
		}
	}
	return wire
}

func wirePolicy(p subscription.Policy) client.Policy {
	levels := p.Continuity.WithDefaults()
	wire := client.Policy{
		Continuity:  client.Continuity{Filter: wireLevel(levels.Filter), Consumer: wireLevel(levels.Consumer), Policy: wireLevel(levels.Policy)},
		MaxAttempts: int(p.MaxAttempts), MaxHolding: p.MaxHolding, OrderBy: p.OrderBy,
	}
	if p.Unordered {
		wire.Ordered = client.No
	}
	if p.PauseAfter != 0 {
		wire.PauseAfter = publication.FormatDuration(p.PauseAfter)
	}
	if p.Expires != 0 {
		wire.Expires = wireTime(p.Expires).Format(time.RFC3339Nano)
	}
	return wire
}

func wireLevel(level subscription.Level) client.Level { return client.Level(level.String()) }

func wireTime(nanos int64) time.Time {
	if nanos == 0 {
		return time.Time{}
	}
	return time.Unix(0, nanos).UTC()
}
