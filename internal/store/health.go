package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/tidings/tidings/internal/timing"
)

// The server outlives its own storage, and says little about it. It gives up
// in these ways. The first fails the store, and the others only the stream, unless
// it is the group that assigns streams:
//
//	what it does                             when                        seen by
//	shuts JetStream down                     a full disk, no permission, Err; the log has the reason
//	                                         removal from the cluster
//	ignores a standalone stream's writes     any other failed write      the log; streamTrouble
//	stops a Raft group, or only observes it  the same, on a member       the log; replicaTrouble
//	drops or fails to make a stream          a reset or a start fails    streamTrouble, replicaTrouble
//
// The log is the quickest, and its API is the check on the log's wording.

const (
	healthInterval = time.Second
	// A replica that is being reset looks broken for a while, so trouble must
	// show in this many checks in a row. Counting checks, not time, allows for a
	// process that was frozen.
	troubledChecks = 30
	// Looking at a standalone stream costs more the more there are, so one check
	// looks at only this many of those that were sound.
	soundPerCheck = 4
	// metaGroup is the Raft group that assigns streams to members.
	metaGroup = "_meta_"
)

// ErrGone is why a member's stream fails when it has moved to other members, or been deleted.
var ErrGone = errors.New("the space has left this member")

func errCannotWrite(reason error) error {
	return fmt.Errorf("the store cannot write, and must be restarted once it can: %w", reason)
}

// Working ends, with Err as its cause, when the store can no longer write.
func (s *Store) Working() context.Context { return s.working }

// Err returns why the store can no longer write, or nil. It is cheap.
func (s *Store) Err() error {
	if s.working.Err() == nil && !s.server.JetStreamEnabled() {
		s.fail(errCannotWrite(errors.New("JetStream has shut down")))
	}
	return context.Cause(s.working)
}

// watched holds the streams that must stay writable. The server's log takes mu
// under the server's own locks, so the server is never called with it held.
type watched struct {
	mu                   sync.Mutex
	streams              map[string]*watch
	checks, metaFailures int
}

type watch struct {
	stream string
	fail   func(error)
	// failures counts the checks in a row that it has failed, and checked numbers the last that looked at it.
	failures, checked int
}

// Watch calls fail, which must not block, if the server gives up on a stream, until Unwatch.
func (s *Store) Watch(stream string, fail func(error)) {
	s.watched.mu.Lock()
	defer s.watched.mu.Unlock()
	s.watched.streams[stream] = &watch{stream: stream, fail: fail}
}

// Unwatch undoes Watch.
func (s *Store) Unwatch(stream string) {
	s.watched.mu.Lock()
	defer s.watched.mu.Unlock()
	delete(s.watched.streams, stream)
}

func (w *watched) find(stream string) *watch {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.streams[stream]
}

// ofOneStream finds the stream, or its Raft group, in the server's report of a failed write.
var ofOneStream = regexp.MustCompile(`[\[ ](` + JournalPrefix + `[a-z0-9-]+|OBJ_[a-z0-9_-]+|S-R\d+F-\w+)[\]'] [Cc]ritical write error`)

// gaveUp fails what the server has said that it will write no more.
func (s *Store) gaveUp(reason error) {
	if strings.Contains(reason.Error(), "removed from the cluster") {
		// Started again, it would be taken back in after five minutes.
		s.fail(errors.Join(ErrRemoved, WriteFile(filepath.Join(s.dir, removedFile), strings.NewReader(""))))
		return
	}
	found := ofOneStream.FindStringSubmatch(reason.Error())
	if found == nil {
		s.fail(reason)
		return
	}
	stream := s.copies.streamOf(found[1])
	if w := s.watched.find(stream); w != nil {
		w.fail(reason)
	} else if len(s.Streams()) <= 2 { // no other space would be spared
		s.fail(reason)
	}
}

func (s *Store) watchHealth(ctx context.Context) {
	for timing.Pause(ctx, healthInterval) && s.Err() == nil {
		s.checkStreams()
	}
}

// due returns the streams in trouble, and up to a number of those that have waited longest.
func (w *watched) due(sound int) (due []*watch) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.checks++
	for _, next := range slices.SortedFunc(maps.Values(w.streams), func(a, b *watch) int { return a.checked - b.checked }) {
		if next.failures == 0 {
			if sound--; sound < 0 {
				continue
			}
		}
		next.checked, due = w.checks, append(due, next)
	}
	return due
}

// count records a check's result, and reports whether the trouble has lasted.
func (w *watched) count(failures *int, trouble error) (lasting bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if trouble == nil {
		*failures = 0
		return false
	}
	*failures++
	return *failures >= troubledChecks || strings.Contains(trouble.Error(), "write error")
}

func (s *Store) checkStreams() {
	troubleOf, sound := s.streamTrouble, soundPerCheck
	if s.node != "" {
		troubleOf, sound = s.replicaTrouble, math.MaxInt
		if err := s.groupTrouble(server.DEFAULT_SYSTEM_ACCOUNT, metaGroup); s.watched.count(&s.watched.metaFailures, err) {
			s.fail(errCannotWrite(err))
		}
	}
	for _, w := range s.watched.due(sound) {
		if err := troubleOf(w.stream); errors.Is(err, ErrGone) {
			w.fail(err)
		} else if s.watched.count(&w.failures, err) {
			w.fail(errCannotWrite(err))
		}
	}
}

func (s *Store) streamTrouble(stream string) error {
	if health := s.server.Healthz(&server.HealthzOptions{Account: account, Stream: stream}); health.Error != "" {
		return errors.New(health.Error)
	}
	return nil
}

// replicaTrouble cannot use Healthz, which calls any server that does not listen
// for clients unhealthy. Being cut off from the others is no trouble.
func (s *Store) replicaTrouble(stream string) error {
	if !s.server.JetStreamIsCurrent() { // it may not have heard of the stream yet
		return nil
	}
	if !s.server.JetStreamIsStreamAssigned(account, stream) {
		// A member can lead or follow a space whose snapshots have moved ahead of it.
		if strings.HasPrefix(stream, JournalPrefix) && !s.HasStream(stream) {
			return ErrGone
		}
		return nil
	}
	group, _ := s.groupOf(stream)
	if group == "" {
		return fmt.Errorf("this node has no running copy of the stream %s", stream)
	}
	return s.groupTrouble(account, group)
}

func (s *Store) groupTrouble(account, name string) error {
	group := s.raftGroup(account, name)
	switch {
	case group.WALError != nil:
		return fmt.Errorf("the Raft group %s has a write error: %w", name, group.WALError)
	case group.ID == "" || group.State == server.Closed.String():
		return fmt.Errorf("the Raft group %s has stopped", name)
	case group.Observer && !group.Paused: // a paused one is catching up
		return fmt.Errorf("this node has withdrawn from the Raft group %s", name)
	}
	return nil
}
