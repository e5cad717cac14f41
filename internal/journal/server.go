package journal

import (
	"errors"
	"fmt"
	"log/slog"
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

// startServer runs NATS in this process, with no port open.
func (j *Journal) startServer(o Options) (err error) {
	j.server, err = server.NewServer(&server.Options{
		ServerName: "tidings", DontListen: true, NoSigs: true, DisableJetStreamBanner: true,
		JetStream: true, StoreDir: o.Dir, SyncAlways: true,
		// The broker watches the disk itself; the store's own limit would refuse
		// acknowledgements and trims as well.
		JetStreamMaxStore: 1 << 62, JetStreamMaxMemory: 1 << 20,
		MaxPayload: maxPayloadBytes, MaxPending: 1 << 30, WriteDeadline: requestTimeout,
	})
	if err != nil {
		return fmt.Errorf("configure the store: %w", err)
	}
	log := &storeLog{Logger: o.Logger.With("component", "store")}
	j.server.SetLogger(log, false, false)
	j.server.Start()
	if log.fatal != nil {
		return fmt.Errorf("start the store: %w", log.fatal)
	}
	if !j.server.ReadyForConnections(startTimeout) {
		return errors.New("the store did not start")
	}
	j.conn, err = nats.Connect("", nats.InProcessServer(j.server), nats.Timeout(requestTimeout), nats.MaxReconnects(-1))
	if err != nil {
		return fmt.Errorf("connect to the store: %w", err)
	}
	j.js, err = jetstream.New(j.conn, jetstream.WithDefaultTimeout(requestTimeout))
	return err
}

// storeLog passes on what the store has to complain of.
type storeLog struct {
	*slog.Logger
	// fatal is set by a failure to start.
	fatal error
}

func (l *storeLog) Noticef(format string, v ...any) { l.Debug(fmt.Sprintf(format, v...)) }
func (l *storeLog) Warnf(format string, v ...any)   { l.Warn(fmt.Sprintf(format, v...)) }
func (l *storeLog) Errorf(format string, v ...any)  { l.Error(fmt.Sprintf(format, v...)) }
func (l *storeLog) Fatalf(format string, v ...any)  { l.fatal = fmt.Errorf(format, v...) }
func (l *storeLog) Debugf(string, ...any)           {}
func (l *storeLog) Tracef(string, ...any)           {}
