package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/tidings/tidings/internal/timing"
)

// The server outlives its own storage, and says little about it. It gives up
// in these ways, and each of them fails the store:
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
	// metaGroup is the Raft group that assigns streams to members.
	metaGroup = "_meta_"
)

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

// watched holds the streams that must stay writable, each with the number of
// checks in a row that it has failed.
type watched struct {
	mu       sync.Mutex
	failures map[string]int
}

// Watch fails the store if the server gives up on a stream, until Unwatch.
func (s *Store) Watch(stream string) {
	s.watched.mu.Lock()
	defer s.watched.mu.Unlock()
	s.watched.failures[stream] = 0
}

// Unwatch undoes Watch.
func (s *Store) Unwatch(stream string) {
	s.watched.mu.Lock()
	defer s.watched.mu.Unlock()
	delete(s.watched.failures, stream)
}

func (s *Store) watchHealth(ctx context.Context) {
	for timing.Pause(ctx, healthInterval) && s.Err() == nil {
		s.checkStreams()
	}
}

func (s *Store) checkStreams() {
	troubleOf := s.streamTrouble
	if s.node != "" {
		troubleOf = s.replicaTrouble
	}
	s.watched.mu.Lock()
	defer s.watched.mu.Unlock()
	for stream := range s.watched.failures {
		err := troubleOf(stream)
		if err == nil {
			s.watched.failures[stream] = 0
			continue
		}
		s.watched.failures[stream]++
		if s.watched.failures[stream] >= troubledChecks || strings.Contains(err.Error(), "write error") {
			s.fail(errCannotWrite(err))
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
	if err := s.groupTrouble(server.DEFAULT_SYSTEM_ACCOUNT, metaGroup); err != nil {
		return err
	}
	if !s.server.JetStreamIsCurrent() { // it may not have heard of the stream yet
		return nil
	}
	group := s.streamDetail(stream).RaftGroup
	if group == "" {
		return fmt.Errorf("this node has no running copy of the stream %s", stream)
	}
	return s.groupTrouble(account, group)
}

func (s *Store) groupTrouble(account, name string) error {
	var group server.RaftzGroup
	if groups := s.server.Raftz(&server.RaftzOptions{AccountFilter: account, GroupFilter: name}); groups != nil {
		group = (*groups)[account][name]
	}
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
