package journal

import (
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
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
	fatal atomic.Pointer[string]
}

// aboutNoPort reports whether a complaint is of a failure that Cluster.configure intends.
func aboutNoPort(text string) bool {
	return strings.Contains(text, strconv.Itoa(noPort)+": invalid port")
}

func (l *storeLog) Noticef(format string, v ...any) { l.Debug(fmt.Sprintf(format, v...)) }
func (l *storeLog) Debugf(string, ...any)           {}
func (l *storeLog) Tracef(string, ...any)           {}

func (l *storeLog) Warnf(format string, v ...any) {
	if !strings.HasPrefix(format, "Maximum payloads over") { // raised on purpose, so that a request is one record
		l.Warn(fmt.Sprintf(format, v...))
	}
}

func (l *storeLog) Errorf(format string, v ...any) {
	switch text := fmt.Sprintf(format, v...); {
	case aboutNoPort(text):
	case strings.Contains(text, "TLS route handshake") && strings.Contains(text, "certificate"):
		l.Error("a peer was turned away; is --cluster-secret the same on all members?", "error", text)
	case strings.HasPrefix(text, "Error trying to connect to route"):
		l.Info("a peer cannot be reached", "error", text)
	default:
		l.Error(text)
	}
}

func (l *storeLog) Fatalf(format string, v ...any) {
	if text := fmt.Sprintf(format, v...); !aboutNoPort(text) {
		l.fatal.Store(&text)
	}
}
