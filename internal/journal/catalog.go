package journal

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidings/tidings/internal/membership"
	"github.com/tidings/tidings/internal/placement"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/store"
)

// A space exists when its stream of records does. That stream is made last and
// deleted first, and its metadata has the id that tells the space from earlier
// ones of the same name.
const (
	idKey   = "tidings.id"
	noteKey = "tidings.note"
)

// The most spaces, default included, that a standalone store and a cluster take.
const (
	MaxSpaces        = 1024
	MaxClusterSpaces = 100
)

var (
	// ErrExists is Create's answer for a name that is taken.
	ErrExists = problem.New(problem.AlreadyExists, "the space exists already")
	// ErrNoSpace is the answer of Open and Remove for a name that is not.
	ErrNoSpace = problem.New(problem.NotFound, "there is no such space")

	// ErrGone stops the journal of a member whose copy has moved away, or been
	// deleted. It is no fault: if Held names the space, it can be opened again.
	ErrGone = store.ErrGone

	spaceName = regexp.MustCompile(`^[a-z0-9-]{1,63}$`)
)

// CheckSpaceName fails unless a space could have this name.
func CheckSpaceName(space string) error {
	if !spaceName.MatchString(space) {
		return problem.New(problem.InvalidRequest, "a space's name is 1 to 63 of a-z, 0-9 and '-', not %.80q", space)
	}
	return nil
}

// Create makes an empty space, whose journal has a note, which may be "", from the start.
func Create(ctx context.Context, s *store.Store, space, note string) error {
	if !s.MayGrow() && space != store.DefaultSpace {
		return placement.ErrUpgradePending
	}
	return create(ctx, s, space, origin{first: 1, note: note})
}

// An origin is what a new journal begins with.
type origin struct {
	// first is the number of its first record.
	first uint64
	note  string
	// seedName and loadSnapshot are set if a cluster is to load a backup. Members
	// do not open the journal until it has all of that backup's records.
	seedName     string
	loadSnapshot func(*Journal) error
}

func create(ctx context.Context, s *store.Store, space string, o origin) error {
	if err := CheckSpaceName(space); err != nil {
		return err
	}
	defer s.LockCatalog()()
	spaces, err := Spaces(ctx, s)
	if err != nil {
		return err
	} else if slices.Contains(spaces, space) {
		return ErrExists
	}
	limit := MaxSpaces
	if s.Node() != "" {
		limit = MaxClusterSpaces
	}
	if len(spaces) >= limit {
		return problem.New(problem.LimitReached, "there are %d spaces, which is the most that this broker takes; delete one first", len(spaces))
	}
	n := namesWithID(space, strings.ToLower(rand.Text()[:10]))
	err = createStreams(ctx, s, n, o)
	if errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) { // another member was quicker
		_ = s.JetStream().DeleteStream(ctx, n.snapshotStream) // it is empty, and Remove would find it
		return ErrExists
	}
	return catalogError(s, "make the space", err)
}

// createStreams makes the stream of records last, so that a member that sees it
// can rely on the seed's snapshot being stored.
func createStreams(ctx context.Context, s *store.Store, n names, o origin) error {
	j := &Journal{store: s, js: s.JetStream(), names: n}
	records := jetstream.StreamConfig{
		Name: n.stream, Subjects: []string{n.records}, Storage: jetstream.FileStorage,
		FirstSeq: o.first, AllowDirect: true, DenyDelete: true, Metadata: map[string]string{},
	}
	snapshots := snapshotConfig(n)
	if n.id != "" {
		records.Metadata[idKey] = n.id
	}
	if o.note != "" {
		records.Metadata[noteKey] = o.note
	}
	if o.seedName != "" {
		records.Metadata[seedKey] = o.seedName
	}
	var site placement.Site
	if s.Node() != "" {
		var err error
		if site, err = placement.Choose(ctx, s, n.space); err != nil {
			return err
		}
		records.Placement, snapshots.Placement = site.Placement, site.Placement
		records.Replicas, snapshots.Replicas, records.Duplicates = store.ClusterSize, store.ClusterSize, duplicateWindow
		records.RePublish = &jetstream.RePublish{Source: n.records, Destination: n.stored}
	}
	_, err := j.js.CreateStream(ctx, snapshots)
	if errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) { // an earlier try at default made it
		err = nil
	}
	if err == nil && o.loadSnapshot != nil {
		err = o.loadSnapshot(j)
	}
	if err == nil {
		_, err = j.js.CreateStream(ctx, records)
	}
	if err == nil {
		site.SeatLeader(ctx, s, n.stream)
	}
	return err
}

// snapshotConfig is that of an object store, but allows no direct gets, so only
// the leader answers reads.
func snapshotConfig(n names) jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name: n.snapshotStream, Subjects: []string{n.chunkPrefix + ">", n.descriptionPrefix + ">"},
		Storage: jetstream.FileStorage, Discard: jetstream.DiscardNew, AllowRollup: true,
	}
}

// Remove deletes a space, with its files on this node, where it should be
// closed first. Other members delete theirs by themselves.
func Remove(ctx context.Context, s *store.Store, space string) error {
	if space == store.DefaultSpace {
		return problem.New(problem.InvalidRequest, "the space %s cannot be deleted", space)
	} else if !spaceName.MatchString(space) {
		return ErrNoSpace
	}
	defer s.LockCatalog()()
	streams, err := streamNames(ctx, s)
	if err != nil {
		return err
	}
	n := namesOf(space)
	existed := slices.Contains(streams, n.stream) || s.Node() == "" && isHeld(s, space)
	// The files go first: without its stream, they would say that the store had lost it.
	if s.Node() == "" {
		if err := s.RemoveSpaceFiles(space); err != nil {
			return err
		}
	}
	// A removal that was cut short may have left snapshots under an earlier id.
	streams = slices.DeleteFunc(streams, func(name string) bool { return !strings.HasPrefix(name, n.snapshotStream+store.IDSeparator) })
	for _, name := range slices.Insert(streams, 0, n.stream) {
		if err := s.JetStream().DeleteStream(ctx, name); err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
			return catalogError(s, "delete the space", err)
		}
	}
	if !existed {
		return ErrNoSpace
	}
	return s.RemoveSpaceFiles(space)
}

// Spaces names all that exist, in order. In a cluster it asks the others.
func Spaces(ctx context.Context, s *store.Store) ([]string, error) {
	if s.Node() == "" {
		return Held(s), nil
	}
	streams, err := streamNames(ctx, s)
	if err != nil {
		return nil, err
	}
	return sorted(append(spacesOf(streams), store.DefaultSpace)), nil
}

// A Placement names the members that hold a space, and the one that leads it.
type Placement = placement.Location

// Locate asks a space's leader where it is. A standalone store has no members.
func Locate(ctx context.Context, s *store.Store, space string) (Placement, error) {
	if s.Node() == "" {
		return Placement{}, nil
	} else if !spaceName.MatchString(space) {
		return Placement{}, ErrNoSpace
	}
	found, err := placement.Locate(ctx, s, store.JournalPrefix+space)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return found, ErrNoSpace
	}
	return found, catalogError(s, "find the space", err)
}

// Exists reports whether Spaces would name a space.
func Exists(ctx context.Context, s *store.Store, space string) (bool, error) {
	switch {
	case space == store.DefaultSpace:
		return true, nil
	case !spaceName.MatchString(space):
		return false, nil
	case s.Node() == "":
		return isHeld(s, space), nil
	}
	spaces, err := Spaces(ctx, s)
	return slices.Contains(spaces, space), err
}

// Held names the spaces that have a copy on this node, in order, and asks
// nobody. It includes default unless that is known to be on other members, and
// a space whose stream a standalone store has lost, so that opening it tells.
func Held(s *store.Store) []string {
	spaces := spacesOf(s.Streams())
	if s.Node() == "" {
		spaces = append(spaces, s.ClaimedSpaces()...)
	}
	if !s.DefaultIsElsewhere() {
		spaces = append(spaces, store.DefaultSpace)
	}
	return sorted(spaces)
}

func isHeld(s *store.Store, space string) bool {
	return s.HasStream(store.JournalPrefix+space) || s.HasClaim(space)
}

func spacesOf(streams []string) (spaces []string) {
	for _, stream := range streams {
		if space, ok := strings.CutPrefix(stream, store.JournalPrefix); ok && spaceName.MatchString(space) {
			spaces = append(spaces, space)
		}
	}
	return spaces
}

func sorted(names []string) []string {
	slices.Sort(names)
	return slices.Compact(names)
}

func streamNames(ctx context.Context, s *store.Store) ([]string, error) {
	names, err := s.AllStreams(ctx)
	return names, catalogError(s, "list the spaces", err)
}

// catalogError tells a member's caller to try again, since most of what fails
// there does so for want of a leader.
func catalogError(s *store.Store, act string, err error) error {
	switch {
	case err == nil:
		return nil
	case s.Node() == "":
		return fmt.Errorf("%s: %w", act, err)
	case errors.Is(err, context.DeadlineExceeded):
		err = membership.ErrNoMajority
	}
	return problem.New(problem.Unavailable, "%s: %w", act, err)
}
