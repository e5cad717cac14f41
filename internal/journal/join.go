package journal

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/tidings/tidings/internal/membership"
	"github.com/tidings/tidings/internal/store"
	"github.com/tidings/tidings/internal/timing"
)

// A refusal is an error that waiting will not mend.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

// join waits until the cluster has a journal, and makes one if that falls to this node.
func (r *Replica) join(ctx context.Context) error {
	s := r.journal.store
	var seedName string
	if r.journal.names.space == store.DefaultSpace {
		var err error
		if seedName, err = r.seed.name(); err != nil {
			return fmt.Errorf("read %s: %w", r.seed, err)
		}
	}
	for nextReport := time.Second; ; {
		err := r.tryToJoin(ctx, seedName)
		if broken := r.journal.Err(); broken != nil {
			return broken
		}
		if _, refused := errors.AsType[refusal](err); refused || err == nil {
			return err
		}
		if _, damaged := errors.AsType[*Damage](err); damaged {
			return err
		}
		if r.now() > nextReport {
			s.Logger().Info("waiting for the cluster", "node", s.Node(), "space", r.journal.names.space,
				"answering", len(r.roll.Live()), "members", s.ExpectedMembers(), "reason", err)
			nextReport = r.now() + 10*time.Second
		}
		if !timing.Pause(ctx, retryPause) {
			return ctx.Err()
		}
	}
}

func (r *Replica) tryToJoin(ctx context.Context, seedName string) error {
	j, members := r.journal, r.roll.Live()
	if j.names.space == store.DefaultSpace && j.store.DefaultIsElsewhere() || j.names.id != "" && !j.store.HasStream(j.names.stream) {
		return refusal{ErrGone}
	}
	isFounder := len(members) >= store.ClusterSize && founderOf(members) == j.store.Node()
	if !slices.ContainsFunc(members, func(a membership.Answer) bool { return a.Exists }) {
		switch mark := j.mark.get(); {
		case j.names.space != store.DefaultSpace:
			return errors.New("no member that answers has the space")
		case len(members) < j.store.ExpectedMembers():
			return errors.New("no member that answers has a journal, and a new one needs them all")
		case mark > 0 && r.now() > 2*store.Patience: // by now a replica would have shown itself
			return &Damage{First: 1, Last: mark, What: "no member has them"}
		case mark > 0 || !isFounder:
			return errors.New("no member has a journal yet")
		}
		if err := r.found(ctx, seedName); err != nil {
			return err
		}
	}
	leader, err := r.roll.Confirm(ctx)
	if err != nil {
		return err
	}
	if seedName != "" && seedName != leader.Seed {
		return refusal{fmt.Errorf("%s was restored from a backup, but the cluster has another journal already; "+
			"to restore, stop all members and start the others on empty folders; to join, empty this one", j.store.Dir())}
	}
	var seededThrough uint64
	_, _ = fmt.Sscan(leader.Seed, &seededThrough) // without a seed it stays 0
	if leader.Last < seededThrough {
		if seedName == "" || !isFounder {
			return fmt.Errorf("a backup is being loaded, and is at record %d of %d", leader.Last, seededThrough)
		}
		if err := r.loadSeed(ctx, leader.Last); err != nil {
			return err
		}
	}
	if !j.store.Replica(j.names.stream).Exists {
		return errors.New("this member has no copy yet")
	}
	// The stream of snapshots has a leader of its own, and while it has none there is no answer.
	probe, cancel := context.WithTimeout(ctx, store.Patience/2)
	defer cancel()
	if _, err := j.js.Stream(probe, j.names.snapshotStream); err != nil {
		return err
	}
	if err := r.checkForHoles(ctx); err != nil || seedName == "" {
		return err
	}
	r.seeded.Store(false)
	return os.Remove(string(r.seed))
}

// founderOf names the member that makes a new journal: the first with a seed, or else the first.
func founderOf(members []membership.Answer) string {
	return members[max(0, slices.IndexFunc(members, func(a membership.Answer) bool { return a.Seeded }))].Node
}

// found makes the default space of a new cluster.
func (r *Replica) found(ctx context.Context, seedName string) error {
	j := r.journal
	// Until the members have elected a leader, a request gets no answer at all.
	probe, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if streams, err := j.store.AllStreams(probe); err != nil {
		return fmt.Errorf("the members have no leader yet: %w", err)
	} else if slices.Contains(streams, j.names.stream) {
		return errors.New("the members that hold the journal do not answer")
	}
	if seedName == "" {
		return createStreams(ctx, j.store, j.names, origin{first: 1})
	}
	return r.seed.read(func(backup *Backup) error {
		load := func(j *Journal) error { return j.loadBackupSnapshot(ctx, backup) }
		return createStreams(ctx, j.store, j.names, origin{first: backup.First, seedName: seedName, loadSnapshot: load})
	})
}

// loadSeed appends the seed's records after a number.
func (r *Replica) loadSeed(ctx context.Context, after uint64) error {
	j := r.journal
	return r.seed.read(func(backup *Backup) error {
		j.store.Logger().Info("loading a backup into the cluster", "from_record", after+1, "to_record", backup.Last)
		return appendSeed(ctx, j.js, j.names, backup, after)
	})
}

// checkForHoles looks for records missing from this node's copy, which the
// others would never fill in.
func (r *Replica) checkForHoles(ctx context.Context) error {
	local := r.journal.store.Replica(r.journal.names.stream)
	if local.Count == 0 || local.Count == local.Last+1-local.First {
		return nil
	}
	err := r.journal.Read(ctx, local.First, local.Last, func(uint64, []byte) error { return nil })
	if damage, ok := errors.AsType[*Damage](err); ok && damage.Leading {
		return errors.New("the replica is catching up")
	}
	return err
}
