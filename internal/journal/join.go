package journal

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/tidings/tidings/internal/timing"
)

// A seed is a backup that waits in a member's folder for a new cluster to load it.
const (
	seedFile = "seed.backup"
	// seedKey names it in the journal's metadata, as "last checksum".
	seedKey = "tidings.seed"
)

// A refusal is an error that waiting will not mend.
type refusal struct{ error }

// join waits until the cluster has a journal, and makes one if that falls to this node.
func (m *Member) join(ctx context.Context) error {
	seed, err := m.journal.folder.seedName()
	if err != nil {
		return fmt.Errorf("read %s: %w", filepath.Join(m.journal.folder.dir, seedFile), err)
	}
	for nextReport := time.Second; ; {
		err := m.tryToJoin(ctx, seed)
		if broken := context.Cause(m.journal.writable); broken != nil {
			return broken
		}
		if _, refused := errors.AsType[refusal](err); refused || err == nil {
			return err
		}
		if _, damaged := errors.AsType[*Damage](err); damaged {
			return err
		}
		if m.now() > nextReport {
			m.logger.Info("waiting for the cluster", "node", m.node, "answering", len(m.heard(liveFor)), "members", clusterSize, "reason", err)
			nextReport = m.now() + 10*time.Second
		}
		if !timing.Pause(ctx, retryPause) {
			return ctx.Err()
		}
	}
}

func (m *Member) tryToJoin(ctx context.Context, seed string) error {
	members := m.heard(liveFor)
	// The founder is the first member with a seed, or else the first.
	founds := len(members) == clusterSize && members[max(0, slices.IndexFunc(members, func(a answer) bool { return a.Seeded }))].Node == m.node
	if !slices.ContainsFunc(members, func(a answer) bool { return a.Exists }) {
		switch mark := m.journal.folder.highWater(); {
		case len(members) < clusterSize:
			return errors.New("no member that answers has a journal, and a new one needs them all")
		case mark > 0 && m.now() > 2*Patience: // by now a replica would have shown itself
			return &Damage{First: 1, Last: mark, What: "no member has them"}
		case mark > 0 || !founds:
			return errors.New("no member has a journal yet")
		}
		if err := m.found(ctx, seed); err != nil {
			return err
		}
	}
	leader, err := m.confirm(ctx)
	if err != nil {
		return err
	}
	if seed != "" && seed != leader.Seed {
		return refusal{fmt.Errorf("%s was restored from a backup, but the cluster has another journal already; "+
			"to restore, stop all members and start the others on empty folders; to join, empty this one", m.journal.folder.dir)}
	}
	var seededThrough uint64
	_, _ = fmt.Sscan(leader.Seed, &seededThrough) // without a seed it stays 0
	if leader.Last < seededThrough {
		if seed == "" || !founds {
			return fmt.Errorf("a backup is being loaded, and is at record %d of %d", leader.Last, seededThrough)
		}
		if err := m.loadSeed(ctx, leader.Last); err != nil {
			return err
		}
	}
	// The bucket has a leader of its own, and while it has none there is no answer.
	probe, cancel := context.WithTimeout(ctx, Patience/2)
	defer cancel()
	if m.journal.snapshots, err = m.journal.js.ObjectStore(probe, bucketName); err != nil {
		return err
	}
	if err := m.checkReplica(ctx); err != nil || seed == "" {
		return err
	}
	m.seeded.Store(false)
	return os.Remove(filepath.Join(m.journal.folder.dir, seedFile))
}

// found makes the journal last, so that where it exists a seed's snapshot does.
func (m *Member) found(ctx context.Context, seed string) (err error) {
	j := m.journal
	// Until the members have elected a leader, a request gets no answer at all.
	probe, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if _, err := j.js.AccountInfo(probe); err != nil {
		return fmt.Errorf("the members have no leader yet: %w", err)
	}
	if err := j.createSharedBucket(ctx); err != nil {
		return err
	}
	config := streamConfig(1)
	config.Replicas, config.Duplicates = clusterSize, duplicateWindow
	config.RePublish = &jetstream.RePublish{Source: subject, Destination: storedSubject}
	if seed != "" {
		err = j.folder.withSeed(func(backup *Backup) error {
			config.FirstSeq, config.Metadata = backup.First, map[string]string{seedKey: seed}
			if backup.SnapshotNumber == 0 {
				return nil
			}
			return j.SaveSnapshot(ctx, backup.SnapshotNumber, backup.Snapshot)
		})
	}
	if err == nil {
		_, err = j.js.CreateStream(ctx, config)
	}
	return err
}

// loadSeed appends the seed's records after a number.
func (m *Member) loadSeed(ctx context.Context, after uint64) error {
	return m.journal.folder.withSeed(func(backup *Backup) error {
		m.logger.Info("loading a backup into the cluster", "from_record", after+1, "to_record", backup.Last)
		return backup.Records(func(number uint64, record []byte) error {
			if number <= after {
				return nil
			}
			// Here a repeat would renumber the rest, so an error starts over from the journal's end.
			ack, err := m.journal.js.Publish(ctx, subject, seal(record), jetstream.WithMsgID(fmt.Sprint("seed.", number)))
			if err == nil && ack.Sequence != number {
				err = refusal{fmt.Errorf("the backup's record %d was stored as %d; empty all the folders, and restore again", number, ack.Sequence)}
			}
			return err
		})
	})
}

// checkReplica looks for a hole in this node's copy, which the others would never fill.
func (m *Member) checkReplica(ctx context.Context) error {
	r := m.replica()
	if r.Count == 0 || r.Count == r.Last+1-r.First {
		return nil
	}
	err := m.journal.Read(ctx, r.First, r.Last, func(uint64, []byte) error { return nil })
	if damage, ok := errors.AsType[*Damage](err); ok && damage.Leading {
		return errors.New("the replica is catching up")
	}
	return err
}

func (f *folder) hasSeed() bool {
	_, err := os.Stat(filepath.Join(f.dir, seedFile))
	return err == nil
}

func (f *folder) withSeed(use func(*Backup) error) error {
	file, err := os.Open(filepath.Join(f.dir, seedFile))
	if err != nil {
		return err
	}
	defer file.Close()
	backup, err := OpenBackup(file)
	if err != nil {
		return err
	}
	return use(backup)
}

// seedName checks the whole seed, and returns "" if there is none.
func (f *folder) seedName() (name string, err error) {
	if !f.hasSeed() {
		return "", nil
	}
	err = f.withSeed(func(backup *Backup) error {
		sum, err := backup.checksum()
		name = fmt.Sprintf("%d %08x", backup.Last, sum)
		return err
	})
	return name, err
}

// Seed makes a member's folder, in one that is empty or absent, from a backup.
// A new cluster that has this member starts with the backup's journal.
func Seed(dir, node string, backup io.Reader) error {
	if err := errors.Join(checkNodeName(node), checkEmpty(dir)); err != nil {
		return err
	}
	f, err := openFolder(dir, identityOf(&Cluster{Node: node}))
	if err != nil {
		return err
	}
	// Written in place, a seed that is cut short stops the node; absent, it would not.
	if err = writeSynced(filepath.Join(dir, seedFile), backup); err == nil {
		_, err = f.seedName()
	}
	if err = errors.Join(err, syncFolder(dir), f.close()); err != nil {
		return errors.Join(err, empty(dir))
	}
	return nil
}
