package journal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidings/tidings/internal/membership"
)

// Snapshots are stored in the layout of a JetStream object store. Each has a
// random id, and exists once its description does:
//
//	chunkPrefix + id                  chunk chunk chunk …
//	descriptionPrefix + base64(name)                       {name, id, size, chunks, digest}
//
// They are written and read a message at a time, and not by the object store's
// client. That sends every chunk without waiting, and reads through a consumer,
// which may be placed on a member that is behind or dead, and waits for ever
// for a lost chunk.

// A snapshot is named after the last record that it covers.
func snapshotName(number uint64) string { return fmt.Sprintf("%020d", number) }

// A shelf is the stream of snapshots, as it was at one moment.
type shelf struct {
	names  *names
	stream jetstream.Stream
	state  jetstream.StreamState
	// snapshots are those with a description, oldest first.
	snapshots []description
}

// A description is the message that completes a snapshot.
type description struct {
	jetstream.ObjectInfo
	subject string
}

func (j *Journal) openShelf(ctx context.Context) (s shelf, err error) {
	// A sweep can delete a snapshot between its being listed and its being read.
	const attempts = 5
	for range attempts {
		if s, err = j.readShelf(ctx); !errors.Is(err, jetstream.ErrMsgNotFound) {
			break
		}
	}
	return s, err
}

func (j *Journal) readShelf(ctx context.Context) (s shelf, err error) {
	s.names = &j.names
	if s.stream, err = j.js.Stream(ctx, j.names.snapshotStream); err != nil {
		return s, err
	}
	info, err := s.stream.Info(ctx, jetstream.WithSubjectFilter(">"))
	if err != nil {
		return s, err
	}
	s.state = info.State
	for subject := range s.state.Subjects {
		if !strings.HasPrefix(subject, j.names.descriptionPrefix) {
			continue
		}
		d := description{subject: subject}
		message, err := s.stream.GetLastMsgForSubject(ctx, subject)
		if err == nil {
			err = json.Unmarshal(message.Data, &d.ObjectInfo)
		}
		if err != nil {
			return s, fmt.Errorf("read the description of a snapshot: %w", err)
		}
		s.snapshots = append(s.snapshots, d)
	}
	slices.SortFunc(s.snapshots, func(a, b description) int { return strings.Compare(a.Name, b.Name) })
	return s, nil
}

// chunkCount returns how many chunks are stored under an id.
func (s *shelf) chunkCount(id string) uint64 { return s.state.Subjects[s.names.chunkPrefix+id] }

func (s *shelf) isWhole(d description) bool { return s.chunkCount(d.NUID) == uint64(d.Chunks) }

// latest returns the snapshot that a restart would load, or nil.
//
// A description can arrive after its writer has given up and its chunks have
// been freed. One with no chunks is passed over, if a whole snapshot precedes it.
func (s *shelf) latest() *description {
	for i, d := range slices.Backward(s.snapshots) {
		if s.chunkCount(d.NUID) > 0 || d.Chunks == 0 || !slices.ContainsFunc(s.snapshots[:i], s.isWhole) {
			return &s.snapshots[i]
		}
	}
	return nil
}

// IsLatestSnapshot reports whether the snapshot after a record is the one that a restart would load.
func (j *Journal) IsLatestSnapshot(ctx context.Context, number uint64) (bool, error) {
	s, err := j.openShelf(ctx)
	if err != nil {
		return false, err
	}
	latest := s.latest()
	return latest != nil && latest.Name == snapshotName(number), nil
}

// asNoMajority explains a member's request that got no answer, which says
// nothing about the snapshot that it was for.
func (j *Journal) asNoMajority(err error) error {
	if j.replica != nil && errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%w: %w", membership.ErrNoMajority, err)
	}
	return err
}

// snapshotsInUse holds the ids that this process is writing or reading, which a
// sweep must leave alone.
type snapshotsInUse struct {
	mu  sync.Mutex
	ids []string
}

// hold returns a function that may be called more than once.
func (u *snapshotsInUse) hold(id string) (release func()) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.ids = append(u.ids, id)
	return sync.OnceFunc(func() {
		u.mu.Lock()
		defer u.mu.Unlock()
		i := slices.Index(u.ids, id)
		u.ids = slices.Delete(u.ids, i, i+1)
	})
}

func (u *snapshotsInUse) list() []string {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.Clone(u.ids)
}
