package store

import (
	"context"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/timing"
)

// JournalPrefix and a space's name make the name of its stream of records.
const JournalPrefix = "journal-"

// SnapshotPrefix begins the names of a space's streams of snapshots. The space's name
// follows, and for any but default IDSeparator and the space's id.
const SnapshotPrefix = "OBJ_" + BucketPrefix

// BucketPrefix is SnapshotPrefix for the object store that such a stream holds.
const BucketPrefix = "snapshots-"

// IDSeparator stands between a space's name and its id. No name has it.
const IDSeparator = "_"

// DefaultStream is the default space's stream of records.
const DefaultStream = JournalPrefix + DefaultSpace

// LockCatalog keeps this process from making or deleting two spaces at once.
func (s *Store) LockCatalog() (unlock func()) {
	s.catalog.Lock()
	return s.catalog.Unlock
}

// AllStreams names every stream, wherever its copies are.
func (s *Store) AllStreams(ctx context.Context) (names []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, s.js.Options().DefaultTimeout)
	defer cancel()
	list := s.js.StreamNames(ctx)
	for name := range list.Name() {
		names = append(names, name)
	}
	return names, list.Err()
}

// DefaultIsElsewhere reports whether the default space is known to exist, and to
// be placed on other members than this.
func (s *Store) DefaultIsElsewhere() bool {
	return s.defaultElsewhere.Load() && !s.HasStream(DefaultStream)
}

// followPlacement keeps DefaultIsElsewhere true to its name, and deletes the
// files of spaces that have left this member, perhaps while it was down.
func (s *Store) followPlacement(ctx context.Context) {
	var idleLeads []string
	for timing.Pause(ctx, healthInterval/2) {
		idleLeads = s.giveUpIdleLeads(idleLeads)
		if !s.server.JetStreamIsCurrent() {
			continue
		}
		hasLeft := func(space string) bool {
			return !s.server.JetStreamIsStreamAssigned(account, JournalPrefix+space) && !s.HasStream(JournalPrefix+space)
		}
		left := slices.DeleteFunc(s.ClaimedSpaces(), func(space string) bool { return !hasLeft(space) })
		// A member with a seed has to open default, to find out whether that is its backup.
		if !hasLeft(DefaultSpace) || len(s.Members()) <= ClusterSize || s.has(SeedFile) {
			s.defaultElsewhere.Store(false)
		} else if !s.defaultElsewhere.Load() {
			streams, _ := s.AllStreams(ctx) // it is asked again
			s.defaultElsewhere.Store(slices.Contains(streams, DefaultStream) && hasLeft(DefaultSpace))
		} else if s.has(HighWaterFile) {
			left = append(left, DefaultSpace)
		}
		for _, space := range left {
			if _, open := s.attended.Load(JournalPrefix + space); open {
				continue
			}
			if err := s.RemoveSpaceFiles(space); err != nil {
				s.logger.Warn("the files of a space that has left could not be deleted", "space", space, "error", err)
			}
		}
	}
}

// Attend says that this member answers the roll calls of a stream's space, until leave is called.
func (s *Store) Attend(stream string) (leave func()) {
	s.attended.Store(stream, true)
	return func() { s.attended.Delete(stream) }
}

// giveUpIdleLeads steps down from leading a space that has stopped on this
// member, since the others cannot serve it unless its leader answers their roll
// calls. It takes and returns the streams that were first seen so, last time.
func (s *Store) giveUpIdleLeads(before []string) (now []string) {
	for _, stream := range s.Streams() {
		_, attended := s.attended.Load(stream)
		if attended || !strings.HasPrefix(stream, JournalPrefix) || !s.server.JetStreamIsStreamLeader(account, stream) {
			continue
		}
		if slices.Contains(before, stream) {
			_ = s.server.JetStreamStepdownStream(account, stream) // it is tried again
		} else {
			now = append(now, stream)
		}
	}
	return now
}
