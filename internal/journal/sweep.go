package journal

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/membership"
	"github.com/tidings/tidings/internal/store"
)

// While some member cannot say what it is writing, chunks that have no
// description are presumed to be its, until the last of them is this old.
const orphanAge = 10 * time.Minute

// SweepSnapshots frees the snapshots that a later one has replaced, and the
// orphans: the chunks of one that failed, or died with its process. It leaves
// what any member is writing or reading. With nothing to free, it writes nothing.
func (j *Journal) SweepSnapshots(ctx context.Context) error {
	if err := j.sweep(ctx); err != nil {
		return fmt.Errorf("delete unused snapshots: %w", err)
	}
	return nil
}

func (j *Journal) sweep(ctx context.Context) error {
	before, err := j.openShelf(ctx)
	if err != nil {
		return err
	}
	candidates := before.unneeded()
	if len(candidates) == 0 {
		return nil
	}
	// The shelf is read again after asking who is writing. A writer that began
	// before the first look, and was not writing when asked, has either failed or
	// left a description for the second look to find.
	inUse, allAnswered := j.askWhatIsInUse(ctx)
	s, err := j.openShelf(ctx)
	if err != nil {
		return err
	}
	var unused []string
	for _, id := range s.unneeded() {
		if !slices.Contains(candidates, id) || slices.Contains(inUse, id) {
			continue
		}
		if !allAnswered && !slices.ContainsFunc(s.snapshots, func(d description) bool { return d.NUID == id }) {
			last, err := s.stream.GetLastMsgForSubject(ctx, j.names.chunkPrefix+id)
			if err != nil {
				return err
			}
			if time.Since(last.Time) < orphanAge {
				continue
			}
		}
		unused = append(unused, id)
	}
	return s.delete(ctx, unused)
}

// askWhatIsInUse returns the ids of the snapshots that are being written or
// read, and whether every process that might be writing one has told.
func (j *Journal) askWhatIsInUse(ctx context.Context) (ids []string, allAnswered bool) {
	if j.replica == nil {
		return j.inUse.list(), true
	}
	var answers []membership.Answer
	if roll := j.replica.roll; roll.AllAreLive() {
		answers = roll.CallAll(ctx)
	}
	for _, member := range slices.Concat(answers, j.replica.roll.Heard(store.Patience)) {
		ids = append(ids, member.Snapshots...)
	}
	// A member of the first release does not tell.
	return append(ids, j.inUse.list()...), membership.LowestLevel(answers) > level.First
}

// unneeded returns the ids on the shelf that no restart would load. Nothing
// with a description is among them unless the latest snapshot is whole.
func (s *shelf) unneeded() (ids []string) {
	latest := s.latest()
	for _, d := range s.snapshots {
		if d.NUID != latest.NUID && s.isWhole(*latest) {
			ids = append(ids, d.NUID)
		}
	}
	for subject := range s.state.Subjects {
		id, isChunk := strings.CutPrefix(subject, s.names.chunkPrefix)
		if isChunk && !slices.ContainsFunc(s.snapshots, func(d description) bool { return d.NUID == id }) {
			ids = append(ids, id)
		}
	}
	return ids
}

// delete purges snapshots from the stream. The object store's own Delete would
// leave a marker for good. No message that is newer than the shelf is touched.
func (s *shelf) delete(ctx context.Context, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	// Descriptions come first, so that none outlives its chunks.
	var subjects []string
	for _, d := range s.snapshots {
		if slices.Contains(ids, d.NUID) {
			subjects = append(subjects, d.subject)
		}
	}
	for _, id := range ids {
		subjects = append(subjects, s.names.chunkPrefix+id)
	}

	// Cutting off the start of the stream unlinks whole files, which is quick and
	// needs next to no room. Purging a subject reads them, and leaves the first
	// for the store to compact a few seconds later.
	end := s.state.LastSeq + 1
	keepFrom := end
	for subject := range s.state.Subjects {
		if slices.Contains(subjects, subject) {
			continue
		}
		first, err := s.stream.GetMsg(ctx, 1, jetstream.WithGetMsgSubject(subject))
		if err != nil {
			return err
		}
		keepFrom = min(keepFrom, first.Sequence)
	}
	// To empty a stream the store first makes a new file, so on a disk that is
	// quite full the last message has to go separately.
	for _, before := range slices.Compact([]uint64{min(keepFrom, end-1), keepFrom}) {
		if before <= max(s.state.FirstSeq, 1) {
			continue
		}
		if err := s.stream.Purge(ctx, jetstream.WithPurgeSequence(before)); err != nil {
			return err
		}
	}
	for _, subject := range subjects {
		if err := s.stream.Purge(ctx, jetstream.WithPurgeSubject(subject), jetstream.WithPurgeSequence(end)); err != nil {
			return err
		}
	}
	return nil
}
