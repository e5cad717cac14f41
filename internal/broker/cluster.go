package broker

import (
	"context"
	"errors"

	"github.com/tidings/tidings/internal/journal"
)

// A Cluster says how a node finds the others.
type Cluster = journal.Cluster

// ErrLeftBehind is in the chain of Err when the cluster has purged records that
// this node still needed. Opening the broker again loads a later snapshot.
var ErrLeftBehind = errors.New("this node fell behind the cluster's retention")

// servingNow returns a context that ends, with the reason as its cause, when a
// wait that begins now must be given up.
func (b *Broker) servingNow() context.Context { return b.serving }
