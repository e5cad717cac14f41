//go:build linux

package isolation

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/testkit"
)

// A bystander is another client, which publishes throughout and has a plain subscription.
type bystander struct {
	b        *broker
	stop     func()
	answered atomic.Int64
	failed   atomic.Pointer[error]
	// longestWait is that of any one publish, and mostCPU what the broker used during one.
	longestWait, mostCPU time.Duration
}

func (b *broker) startBystander() *bystander {
	b.subscribe("bystander", 1, "[class,eq,bystander]")
	var running sync.WaitGroup
	stopped := make(chan struct{})
	s := &bystander{b: b, stop: sync.OnceFunc(func() {
		close(stopped)
		running.Wait()
	})}
	b.t.Cleanup(s.stop)
	running.Go(func() {
		for pace := time.Tick(10 * time.Millisecond); s.publish(); {
			select {
			case <-pace:
			case <-stopped:
				return
			}
		}
	})
	return s
}

func (s *bystander) publish() (answered bool) {
	began, used := time.Now(), cpuUsed(s.b.PID())
	if _, err := s.b.tryPublish([]byte(`{"class":"bystander"}`)); err != nil {
		s.failed.Store(&err)
		return false
	}
	s.longestWait, s.mostCPU = max(s.longestWait, time.Since(began)), max(s.mostCPU, cpuUsed(s.b.PID())-used)
	s.answered.Add(1)
	return true
}

// wantServed wants more publishes answered, stops, and wants all of them delivered.
func (s *bystander) wantServed() {
	t := s.b.t
	t.Helper()
	wanted := s.answered.Load() + int64(sized(10, 500))
	testkit.Eventually(t, "another client's publishes", func() bool { return s.answered.Load() >= wanted || s.failed.Load() != nil })
	s.stop()
	if err := s.failed.Load(); err != nil {
		t.Fatalf("another client's publish: %v", *err)
	}
	var matches int64
	for _, n := range s.b.drain("bystander") {
		if n.Kind == client.Match {
			matches++
		}
	}
	if matches != s.answered.Load() {
		t.Errorf("another client's subscription got %d matches of %d", matches, s.answered.Load())
	}
	t.Logf("the longest wait of another client's publish: %v, of %d; the most CPU used during one: %v", s.longestWait, matches, s.mostCPU)
}
