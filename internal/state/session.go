package state

import (
	"math"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/session"
)

// LinksOwner answers for the retained messages that came over links. No token can have this name.
const LinksOwner = "/links"

// Sessions returns the ledger of MQTT, to which only entries may give commands.
func (s *State) Sessions() *session.Ledger { return &s.sessions }

func (s *State) applySession(e *entry.Session, result *Result) error {
	if err := s.level.Require(level.Rules, "MQTT"); err != nil {
		return err
	}
	if err := s.checkTenants([]entry.Tenant{e.Tenant}, nil); err != nil {
		return err
	}
	if len(e.Command) > 0 {
		command, err := session.Decode(e.Command)
		if err != nil {
			return problem.New(problem.InvalidRequest, "%w", err)
		}
		at := session.Moment{Position: s.head.Position, Time: s.now, MaxSubscriptions: math.MaxInt}
		if most := e.Tenant.MaxSubscriptions; most > 0 {
			at.MaxSubscriptions = most - s.countByOwner[e.Tenant.Name]
		}
		effects, err := s.sessions.Apply(command, at)
		if err != nil {
			return err
		}
		result.Session = &effects
		s.noteSessionInterest(&effects)
	}
	return s.publishAndRetain(&e.Publications, e.Tenant.Name, result)
}

func (s *State) noteSessionInterest(effects *session.Effects) {
	if len(effects.Wanted) > 0 {
		s.widen()
	}
	for _, filter := range effects.Wanted {
		s.noteWanted(filter)
	}
	if effects.Unwanted {
		s.noteUnwanted()
	}
}

// publishAndRetain is publish for the entries that can hold MQTT's messages. They may hold none.
func (s *State) publishAndRetain(e *entry.Publish, owner string, result *Result) error {
	if e.Count == 0 {
		return nil
	}
	if err := s.publish(e, result); err != nil || !result.Stored {
		return err
	}
	for event := range e.Events(result.First, s.now) {
		switch topic, clears, retains := session.RetainedTopic(event); {
		case retains && clears:
			s.sessions.ClearRetained(topic)
		case retains:
			s.sessions.Retain(session.Retained{Topic: topic, Event: event, Owner: owner})
		}
	}
	return nil
}

// endSessions removes those of a token that has ended.
func (s *State) endSessions(owner string) {
	effects := s.sessions.EndOwned(owner)
	s.noteSessionInterest(&effects)
}
