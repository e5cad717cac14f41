package journal

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/time/rate"
)

const (
	maxPayloadBytes = MaxRecordBytes + 1<<20
	// Recovering a large store after a crash can take this long.
	startTimeout   = 30 * time.Minute
	requestTimeout = time.Minute
)

// startServer runs NATS in this process, with no port open to its clients.
func (j *Journal) startServer(o Options) (err error) {
	options := &server.Options{
		ServerName: "tidings", DontListen: true, NoSigs: true, DisableJetStreamBanner: true,
		JetStream: true, StoreDir: o.Dir, SyncAlways: true,
		// The broker watches the disk itself; the store's own limit would refuse
		// acknowledgements and trims as well.
		JetStreamMaxStore: 1 << 62, JetStreamMaxMemory: 1 << 20,
		MaxPayload: maxPayloadBytes, MaxPending: 1 << 30, WriteDeadline: requestTimeout,
		// A snapshot's chunks are sent without waiting.
		StreamMaxBufferedSize: 1 << 30,
	}
	timeout := requestTimeout
	if o.Cluster != nil {
		timeout = Patience // a request to a leader that has died gets no answer
		if err := o.Cluster.configure(options); err != nil {
			return err
		}
	}
	if j.server, err = server.NewServer(options); err != nil {
		return fmt.Errorf("configure the store: %w", err)
	}
	log := &storeLog{Logger: o.Logger.With("component", "store")}
	log.aboutPeer.Interval, log.aboutLink.Interval = time.Minute, time.Minute
	j.writable, log.writeFailed = context.WithCancelCause(context.Background())
	j.server.SetLogger(log, false, false)
	j.server.Start()
	for o.Cluster != nil && log.fatal.Load() == nil && j.server.ClusterAddr() == nil {
		time.Sleep(time.Millisecond) // the routes start in the background, and either listen or fail
	}
	if fatal := log.fatal.Load(); fatal != nil {
		return fmt.Errorf("start the store: %s", strings.Replace(*fatal, "router port", "the --cluster-listen port", 1))
	}
	if o.Cluster == nil && !j.server.ReadyForConnections(startTimeout) {
		return errors.New("the store did not start")
	}
	j.conn, err = nats.Connect("", nats.InProcessServer(j.server), nats.Timeout(requestTimeout), nats.MaxReconnects(-1),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Debug(err.Error()) }))
	if err != nil {
		return fmt.Errorf("connect to the store: %w", err)
	}
	j.js, err = jetstream.New(j.conn, jetstream.WithDefaultTimeout(timeout))
	return err
}

// storeLog passes on what the store has to complain of.
type storeLog struct {
	*slog.Logger
	// fatal is set by a failure to start.
	fatal       atomic.Pointer[string]
	writeFailed context.CancelCauseFunc
	// The store dials a peer every second.
	aboutPeer, aboutLink rate.Sometimes
}

// routine holds parts of the store's complaints that tell an operator nothing:
// what it was configured to do, and what it does at every start.
var routine = []string{
	strconv.Itoa(noPort) + ": invalid port", "Maximum payloads over", "Waiting for routing", "Metalayer blocking snapshot",
	"resetting first sequence", "Stream state outdated", "errored: prior state file",
}

func isRoutine(text string) bool {
	return slices.ContainsFunc(routine, func(part string) bool { return strings.Contains(text, part) })
}

func (l *storeLog) Noticef(format string, v ...any) { l.Debug(fmt.Sprintf(format, v...)) }
func (l *storeLog) Warnf(format string, v ...any) {
	l.complain(slog.LevelWarn, fmt.Sprintf(format, v...))
}
func (l *storeLog) Errorf(format string, v ...any) {
	l.complain(slog.LevelError, fmt.Sprintf(format, v...))
}
func (l *storeLog) Debugf(string, ...any) {}
func (l *storeLog) Tracef(string, ...any) {}

func (l *storeLog) Fatalf(format string, v ...any) {
	if text := fmt.Sprintf(format, v...); !isRoutine(text) {
		l.fatal.Store(&text)
	}
}

func (l *storeLog) complain(level slog.Level, text string) {
	handshake := strings.Contains(text, "TLS route handshake") || strings.Contains(text, "TLS handshake timeout")
	switch {
	case isRoutine(text):
		l.Debug(text)
	case strings.Contains(strings.ToLower(text), "critical write error") || strings.Contains(text, "will be DISABLED"):
		l.Error(text)
		l.writeFailed(fmt.Errorf("the store cannot write, and must be restarted once it can: %s", text))
	case handshake && strings.Contains(text, "certificate"):
		l.aboutPeer.Do(func() { l.Error("a peer was turned away; is --cluster-secret the same on all members?", "error", text) })
	case handshake || strings.HasPrefix(text, "Error trying to connect to route"):
		l.aboutLink.Do(func() { l.Warn("a peer cannot be reached", "error", text) })
	default:
		l.Log(context.Background(), level, text)
	}
}
