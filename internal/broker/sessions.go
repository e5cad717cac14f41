package broker

import (
	"context"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/session"
	"github.com/tidings/tidings/internal/state"
)

// Sessions is what a space offers to MQTT. A token reaches only the sessions whose
// Owner is its name. The operator reaches all, to expire them and publish their wills.
type Sessions struct{ broker *Broker }

// Sessions returns the space's MQTT sessions and retained messages, which cost nothing until there is one.
func (b *Broker) Sessions() Sessions { return Sessions{b} }

// A SessionView is a space between two records.
type SessionView struct {
	// Ledger must be given no command. It holds every token's sessions and retained
	// messages, so the caller applies a reader's filter to what it passes on.
	Ledger *session.Ledger
	// Position is that of the latest publication, and Trimmed that of the last that retention took.
	Position, Trimmed uint64
}

// Look runs a short function under the broker's lock, with the space as this node has applied it.
func (s Sessions) Look(ctx context.Context, look func(SessionView)) error {
	if _, err := access.Require(ctx, access.Known); err != nil {
		return err
	}
	s.broker.locked(func(st *state.State) {
		trimmed, _ := st.Trimmed()
		look(SessionView{st.Sessions(), st.Position(), trimmed})
	})
	return nil
}

// Sync returns once Look shows every request that any node answered before the call.
func (s Sessions) Sync(ctx context.Context) error {
	if _, err := access.Require(ctx, access.Known); err != nil {
		return err
	}
	return s.broker.barrier(ctx)
}

// Reserve fails unless there is memory for a connection to keep so much more.
func (s Sessions) Reserve(memoryBytes int) error {
	return s.broker.reserve(growth{memoryBytes: memoryBytes})
}

// A SessionPending is an entry that has been submitted, or refused at once.
type SessionPending struct {
	broker   *Broker
	proposal *proposal
	refusal  error
}

// Refused returns the reason if the entry never reached the journal, and does not wait.
func (p SessionPending) Refused() error { return p.refusal }

// SharesRecord reports whether two entries were submitted for one record, and so become durable together.
func (p SessionPending) SharesRecord(other SessionPending) bool {
	return p.proposal != nil && other.proposal != nil && p.proposal.group == other.proposal.group
}

// Wait returns once the entry is durable and applied. After any failure but a refusal, it may yet take effect.
func (p SessionPending) Wait(ctx context.Context) (session.Effects, error) {
	if p.refusal != nil {
		return session.Effects{}, p.refusal
	}
	result, err := p.broker.await(ctx, p.proposal)
	if result.Session == nil {
		return session.Effects{}, err
	}
	return *result.Session, err
}

// Propose is Submit and Wait.
func (s Sessions) Propose(ctx context.Context, command session.Command) (session.Effects, error) {
	return s.Submit(ctx, command).Wait(ctx)
}

// Submit proposes a command, after all that was submitted before. It keeps no part of the command.
func (s Sessions) Submit(ctx context.Context, command session.Command) SessionPending {
	caller, e, err := s.newEntry(ctx, command)
	if err != nil {
		return SessionPending{refusal: err}
	}
	switch c := command.(type) {
	case *session.Open:
		open := *c
		open.Scope, command = caller.Filter().String(), &open
		err = s.checkWill(ctx, c.Will)
	case *session.Subscribe:
		_, err = access.Require(ctx, access.Subscribe)
	case *session.PublishWill:
		err = s.addWill(caller, c.Fence, e)
	}
	if e.Command = session.Encode(command); err == nil {
		err = s.reserve(command, len(e.Command))
	}
	if err != nil {
		return SessionPending{refusal: err}
	}
	return SessionPending{broker: s.broker, proposal: s.broker.submit(newProposal(e))}
}

// newEntry checks that the caller may reach the session of a command, which may be nil.
func (s Sessions) newEntry(ctx context.Context, command session.Command) (*access.Principal, *entry.Session, error) {
	caller, err := access.Require(ctx, access.Known)
	if err != nil {
		return nil, nil, err
	}
	if command != nil && command.Target().Owner != caller.Name() && !caller.IsOperator() {
		return nil, nil, problem.New(problem.Forbidden, "the session belongs to another token")
	}
	tenant := entry.Tenant{Name: caller.Name(), MaxSubscriptions: caller.Limits().Subscriptions}
	if stored := caller.Stored(); stored != "" {
		tenant.Token = entry.DigestOf(stored)
	}
	return caller, &entry.Session{Tenant: tenant}, s.broker.requireLevel(level.Rules, "MQTT")
}

// reserve asks for no room to resume a session as it was, so that a backlog can be read from a
// full broker. A large entry needs disk even so, or repeating it would use up the disk's reserve.
func (s Sessions) reserve(command session.Command, encodedBytes int) error {
	const smallBytes = 16 << 10
	var needs growth
	switch command.(type) {
	case *session.Open, *session.Subscribe:
		s.broker.locked(func(st *state.State) { needs.memoryBytes = st.Sessions().Growth(command) })
		if needs.memoryBytes > 0 || encodedBytes > smallBytes {
			needs.diskBytes = encodedBytes
		}
	}
	return s.broker.reserve(needs)
}
