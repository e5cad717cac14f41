package store

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidings/tidings/internal/testkit"
	"github.com/tidings/tidings/internal/testkit/process"
)

const testStream = "test"

func createStream(t *testing.T, s *Store, replicas int) {
	t.Helper()
	testkit.Eventually(t, "the stream", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := s.js.CreateStream(ctx, jetstream.StreamConfig{Name: testStream, Replicas: replicas})
		return err == nil
	})
}

// checkUntilPatienceEnds does at once what watchHealth does in half a minute.
func checkUntilPatienceEnds(s *Store) {
	for range troubledChecks {
		s.checkStreams()
	}
}

func TestEveryComplaintOfGivingUpFailsTheStore(t *testing.T) {
	for _, text := range []string{
		"Filestore [journal-default] Critical write error: input/output error",
		"RAFT [a - S-R3F-x] Critical write error: no space left on device",
		"JetStream stream '$G > journal-default' critical write error: file too large",
		"JetStream cluster meta group critical write error: read-only file system",
		"JetStream out of File resources, will be DISABLED",
		"JetStream out of space, will be DISABLED",
		"JetStream being DISABLED, our server was removed from the cluster",
		"File system permission denied while writing, disabling JetStream",
		"File system permission denied when flushing stream state, disabling JetStream: open index.db",
		"Filesystem permission denied while writing msg, disabling JetStream: open 2.blk",
	} {
		var failure error
		newServerLog(quiet, func(err error) { failure = err }).Warnf("%s", text)
		wantError(t, failure, text)
	}
}

// The log is silenced, so that these rest on the server's API alone.
func TestAServerThatGivesUpFailsTheStore(t *testing.T) {
	for words, harm := range map[string]func(*testing.T, *Store){
		"JetStream has shut down": func(t *testing.T, s *Store) { check(t, s.server.ShutdownJetStream()) },
		"not found": func(t *testing.T, s *Store) {
			check(t, s.js.DeleteStream(t.Context(), testStream))
			checkUntilPatienceEnds(s)
		},
		"write error": func(t *testing.T, s *Store) {
			// The second message needs a second block, and a folder has its name.
			check(t, os.Mkdir(filepath.Join(s.dir, streamsFolder, testStream, "msgs", "2.blk"), 0o700))
			for range 2 {
				check(t, s.conn.Publish(testStream, make([]byte, 5<<20)))
			}
		},
	} {
		t.Run(words, func(t *testing.T) {
			t.Parallel()
			s := mustOpen(t, t.TempDir())
			s.server.SetLogger(newServerLog(quiet, func(error) {}), false, false)
			createStream(t, s, 1)
			s.Watch(testStream, s.fail)
			checkUntilPatienceEnds(s)
			check(t, s.Err())

			harm(t, s)
			testkit.Eventually(t, "the store to fail", func() bool { return s.Working().Err() != nil })
			wantError(t, s.Err(), words)
		})
	}
}

func TestAMemberThatLosesItsReplicaFails(t *testing.T) {
	t.Parallel()
	var peers []string
	for range ClusterSize {
		peers = append(peers, process.FreeAddress())
	}
	var members []*Store
	for i, address := range peers {
		o := options(t.TempDir())
		o.Cluster = &Cluster{Node: fmt.Sprint("n", i), Listen: address, Peers: peers, Secret: "s"}
		s, err := Open(o)
		check(t, err)
		defer s.Close()
		members = append(members, s)
	}
	createStream(t, members[0], ClusterSize)
	for _, s := range members {
		testkit.Eventually(t, "a sound replica", func() bool { return s.Replica(testStream).Term > 0 && s.replicaTrouble(testStream) == nil })
		s.Watch(testStream, s.fail)
	}

	// Stopping JetStream stops its Raft groups, as a failed write does.
	check(t, members[2].server.ShutdownJetStream())
	wantError(t, members[2].groupTrouble(server.DEFAULT_SYSTEM_ACCOUNT, metaGroup), "has stopped")
	checkUntilPatienceEnds(members[0])
	check(t, members[0].Err())

	if got, want := MemberID("n0"), members[0].server.Node(); got != want {
		t.Errorf("the member's id is given as %s, and is %s", got, want)
	}

	space, fail := context.WithCancelCause(t.Context())
	members[0].Watch(JournalPrefix+"never-made", fail)
	testkit.Eventually(t, "the space to fail", func() bool {
		members[0].checkStreams()
		return errors.Is(context.Cause(space), ErrGone)
	})
	check(t, members[0].Err())
}

func TestAFailedWriteStopsOnlyItsStream(t *testing.T) {
	s := mustOpen(t, t.TempDir())
	s.copies.details = map[string]*server.StreamDetail{"journal-eu": {RaftGroup: "S-R3F-x1"}}
	s.Watch("journal-e", s.fail)
	for _, text := range []string{
		"Filestore [journal-eu] Critical write error: input/output error",
		"RAFT [a - S-R3F-x1] Critical write error: input/output error",
		"JetStream stream '$G > journal-eu' critical write error: file too large",
	} {
		var failure error
		s.Watch("journal-eu", func(err error) { failure = err })
		s.gaveUp(errors.New(text))
		wantError(t, failure, text)
		check(t, s.Err())
	}
	s.gaveUp(errors.New("RAFT [a - _meta_] Critical write error: input/output error"))
	wantError(t, s.Err(), "_meta_")
}

func TestATakenPortIsABadSetting(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer taken.Close()
	o := options(t.TempDir())
	peers := []string{taken.Addr().String(), process.FreeAddress(), process.FreeAddress()}
	o.Cluster = &Cluster{Node: "a", Listen: peers[0], Peers: peers, Secret: "s"}
	_, err = Open(o)
	if bad, ok := errors.AsType[*SettingError](err); !ok || bad.Setting != "Listen" {
		t.Fatalf("got %v", err)
	}
}
