// Package tidingstest gives a test a real Tidings broker of its own.
package tidingstest

import (
	"io"
	"log/slog"
	"sync"
	"testing"

	"github.com/tidings/tidings/embedded"
)

// Start returns an empty broker, which is closed and removed when the test ends.
// It serves HTTP and MQTT on free ports of 127.0.0.1, needs no token, and writes
// its warnings to the test's log.
func Start(t testing.TB) *embedded.Broker {
	t.Helper()
	log := &testLog{to: t.Output()}
	t.Cleanup(log.end)
	b, err := embedded.Start(t.Context(), embedded.Options{
		Dir: t.TempDir(), MQTTListen: "127.0.0.1:0", Logger: slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelWarn})),
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := b.Close(); err != nil {
			t.Errorf("the Tidings broker failed: %v", err)
		}
	})
	return b
}

// A testLog drops what comes after the end of a test, for which package testing would panic.
type testLog struct {
	mu sync.Mutex
	to io.Writer
}

func (l *testLog) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.to.Write(line)
}

func (l *testLog) end() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.to = io.Discard
}
