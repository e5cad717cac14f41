package spaces

import (
	"crypto/rand"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/broker"
)

// A slowService does not stop until it may, like one with a request under way.
type slowService struct {
	broker            *broker.Broker
	stopping, mayStop chan struct{}
}

func (s *slowService) Stop(finishRequests func()) {
	s.broker.Drain()
	close(s.stopping)
	<-s.mayStop
	finishRequests()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// failWrites publishes until the journal needs a new block, whose name a folder has taken.
func failWrites(t *testing.T, b *broker.Broker, dir string) {
	t.Helper()
	blocks, err := filepath.Glob(filepath.Join(dir, "jetstream", "*", "streams", "journal-default", "msgs", "*.blk"))
	check(t, err)
	folder, name := filepath.Split(blocks[len(blocks)-1])
	last, err := strconv.Atoi(strings.TrimSuffix(name, ".blk"))
	check(t, err)
	check(t, os.Mkdir(fmt.Sprint(folder, last+1, ".blk"), 0o700))
	for range 1000 {
		var noise strings.Builder
		for noise.Len() < 256<<10 {
			noise.WriteString(rand.Text())
		}
		batch := new(broker.Batch)
		check(t, batch.Add([]byte(`{"noise":"`+noise.String()+`"}`)))
		if _, err := b.Publish(access.AsOperator(t.Context()), batch, broker.RequestID{}); err != nil {
			return
		}
	}
	t.Fatal("nothing was refused")
}

func TestNotReadyWhileTheOnlySpaceWindsDown(t *testing.T) {
	dir, quiet := t.TempDir(), slog.New(slog.DiscardHandler)
	host, err := broker.OpenHost(broker.Options{Dir: dir, Logger: quiet})
	check(t, err)
	defer host.Close()
	service := &slowService{stopping: make(chan struct{}), mayStop: make(chan struct{})}
	s := Start(Options{Host: host, Logger: quiet, Serve: func(b *broker.Broker) Service {
		service.broker = b
		return service
	}})
	defer s.Close(func() {})
	defer close(service.mayStop)
	check(t, s.AwaitStart(t.Context()))
	check(t, s.Ready(t.Context()))

	failWrites(t, service.broker, dir)
	<-service.stopping
	if err := s.Ready(t.Context()); err == nil || !strings.Contains(err.Error(), "write error") {
		t.Errorf("while its requests finish, the reason not to be ready is: %v", err)
	}
	service.mayStop <- struct{}{}
	<-s.Failed()
}
