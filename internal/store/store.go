// Package store is what a process has one of: a locked data folder, and the
// embedded NATS JetStream server that keeps streams in it. Each space's journal
// is built on it.
package store

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Options say where a store lives.
type Options struct {
	Dir    string
	Logger *slog.Logger
	// Cluster is nil for a standalone store.
	Cluster *Cluster
	// MemoryBytes is the process's limit, or 0 for none.
	MemoryBytes int64
}

// A Store is safe for concurrent use.
type Store struct {
	*Folder
	logger *slog.Logger
	server *server.Server
	conn   *nats.Conn
	js     jetstream.JetStream

	// working ends, with the reason as its cause, when the store can no longer write.
	working context.Context
	fail    context.CancelCauseFunc

	catalog          sync.Mutex
	defaultElsewhere atomic.Bool
	mayGrow          atomic.Bool
	// listedPeers is the length of Cluster.Peers.
	listedPeers int
	// attended has a key for each stream that Attend has been called for.
	attended sync.Map
	copies   copies

	watched      watched
	stopWatching context.CancelFunc
	watching     sync.WaitGroup
}

// Open locks a folder, making it if need be, and starts the server on it. A
// member does not wait for the others.
func Open(o Options) (_ *Store, err error) {
	var node string
	s := &Store{logger: o.Logger, watched: watched{streams: map[string]*watch{}}}
	if o.Cluster != nil {
		if err := o.Cluster.Check(); err != nil {
			return nil, err
		}
		node, s.listedPeers = o.Cluster.Node, len(o.Cluster.Peers)
	}
	if s.Folder, err = OpenFolder(o.Dir, node, o.Logger); err != nil {
		return nil, err
	}
	s.working, s.fail = context.WithCancelCause(context.Background())
	var watching context.Context
	watching, s.stopWatching = context.WithCancel(context.Background())
	if err := s.startServer(o); err != nil {
		_ = s.Close() // the first error is the one to report
		return nil, err
	}
	s.watching.Go(func() { s.watchHealth(watching) })
	if node != "" {
		s.watching.Go(func() { s.followPlacement(watching) })
		s.watching.Go(func() { s.boundUnread(watching, o.MemoryBytes) })
	}
	return s, nil
}

// Close stops the server and unlocks the folder.
func (s *Store) Close() error {
	s.stopWatching()
	s.watching.Wait()
	if s.conn != nil {
		s.conn.Close()
	}
	if s.server != nil {
		s.server.Shutdown()
		s.server.WaitForShutdown()
	}
	return s.Folder.Close()
}

// Conn returns the connection to the server, which all journals share.
func (s *Store) Conn() *nats.Conn { return s.conn }

// JetStream returns the API for streams, on Conn.
func (s *Store) JetStream() jetstream.JetStream { return s.js }

// Logger returns Options.Logger.
func (s *Store) Logger() *slog.Logger { return s.logger }
