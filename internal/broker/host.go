package broker

import (
	"cmp"
	"context"
	"errors"
	"log/slog"

	"github.com/tidings/tidings/internal/journal"
	"github.com/tidings/tidings/internal/store"
)

// DefaultSpace is the space that every host has.
const DefaultSpace = store.DefaultSpace

// A Host is what the brokers of one process share. Each serves one space.
type Host struct {
	options  Options
	store    *store.Store
	budgets  *budgets
	siteStem siteStem
}

// OpenHost locks o.Dir, and starts the store in it. A member does not wait for the others.
func OpenHost(o Options) (*Host, error) {
	o.Logger = cmp.Or(o.Logger, slog.Default())
	s, err := store.Open(store.Options{Dir: o.Dir, Logger: o.Logger, Cluster: o.Cluster, MemoryBytes: o.MemoryBytes})
	if err != nil {
		return nil, err
	}
	if err := store.CheckRestored(o.Dir); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return &Host{options: o, store: s, budgets: newBudgets(&o)}, nil
}

// Store returns the store that holds every space's journal.
func (h *Host) Store() *store.Store { return h.store }

// LoadSeeds gives the cluster the spaces, other than default, that were restored into this member's folder.
func (h *Host) LoadSeeds(ctx context.Context) error { return journal.LoadSeeds(ctx, h.store) }

// Close releases the folder. Its brokers must have been closed.
func (h *Host) Close() error { return h.store.Close() }

// Space returns the name of the broker's space.
func (b *Broker) Space() string { return b.space }
