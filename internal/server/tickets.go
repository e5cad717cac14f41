package server

import (
	"context"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/problem"
)

var ticketKeyKind = broker.ResourceKind{Prefix: "/tickets/", Scope: access.Admin, Noun: "ticket key", MaxBytes: 256, MaxCount: 1}

const ticketKeyName = "key"

// A ticketKeyStore keeps the key of tickets in the journal. The key is the
// broker's own, whoever asks for a ticket.
type ticketKeyStore struct{ broker *broker.Broker }

func (s ticketKeyStore) Key(ctx context.Context) (string, error) {
	key, _, err := s.broker.Resource(access.AsOperator(ctx), ticketKeyKind, ticketKeyName)
	return key.Value, err
}

func (s ticketKeyStore) OfferKey(ctx context.Context, key string) error {
	err := s.broker.SwapResource(access.AsOperator(ctx), ticketKeyKind, ticketKeyName, "", broker.Resource{Value: key})
	if problem.Is(err, problem.VersionMismatch) {
		return nil
	}
	return err
}
