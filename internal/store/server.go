package store

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// MaxMessageBytes bounds one message, with its headers.
	MaxMessageBytes = 31 << 20
	// MaxWaitingMessages bounds the queue of a subscription on Conn. Each space of a cluster has one, at 8 bytes a place.
	MaxWaitingMessages = 1 << 14
	// RequestTimeout is how long this process's own store may take to answer.
	RequestTimeout = time.Minute
	// DirectGetPrefix and a stream's name make the subject that reads this node's copy of it.
	DirectGetPrefix = "$JS.API.DIRECT.GET."

	// Recovering a large store after a crash can take this long.
	startTimeout = 30 * time.Minute
)

// startServer runs NATS in this process, with no port open to its clients.
func (s *Store) startServer(o Options) (err error) {
	options := &server.Options{
		ServerName: "tidings", DontListen: true, NoSigs: true, DisableJetStreamBanner: true,
		JetStream: true, StoreDir: o.Dir, SyncAlways: true,
		// With every write synced, this only sets how soon blocks that are mostly
		// deleted get compacted. Each failed snapshot leaves one.
		SyncInterval: 5 * time.Second,
		// The broker watches the disk itself; the store's own limit would refuse
		// acknowledgements and trims as well.
		JetStreamMaxStore: 1 << 62, JetStreamMaxMemory: 1 << 20,
		MaxPayload: MaxMessageBytes, MaxPending: 1 << 30, WriteDeadline: RequestTimeout,
		// A member of an earlier release sends all of a snapshot's chunks without waiting.
		StreamMaxBufferedSize: 1 << 30,
	}
	timeout := RequestTimeout
	if o.Cluster != nil {
		timeout = Patience // a request to a leader that has died gets no answer
		options.CustomClientAuthentication = systemLogin{s}
		if err := s.prepareMember(); err != nil {
			return err
		}
		if err := o.Cluster.configure(options, s.admitsMembers); err != nil {
			return err
		}
	}
	if s.server, err = server.NewServer(options); err != nil {
		return fmt.Errorf("configure the store: %w", err)
	}
	log := newServerLog(o.Logger, s.gaveUp)
	s.server.SetLogger(log, false, false)
	s.server.Start()
	for o.Cluster != nil && log.fatal.Load() == nil && s.server.ClusterAddr() == nil {
		time.Sleep(time.Millisecond) // the routes start in the background, and either listen or fail
	}
	if fatal := log.fatal.Load(); fatal != nil {
		if _, reason, found := strings.Cut(*fatal, "router port: "); found {
			return badSetting("Listen", "names a port that cannot be listened on: %s", reason)
		}
		return fmt.Errorf("start the store: %s", *fatal)
	}
	if o.Cluster == nil && !s.server.ReadyForConnections(startTimeout) {
		return errors.New("the store did not start")
	}
	s.conn, err = nats.Connect("", nats.InProcessServer(s.server), nats.Timeout(RequestTimeout), nats.MaxReconnects(-1),
		nats.SyncQueueLen(MaxWaitingMessages),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Debug(err.Error()) }))
	if err != nil {
		return fmt.Errorf("connect to the store: %w", err)
	}
	s.js, err = jetstream.New(s.conn, jetstream.WithDefaultTimeout(timeout))
	if err == nil && o.Cluster != nil {
		_, err = s.conn.Subscribe(censusSubject, s.answerCensus)
	}
	return err
}
