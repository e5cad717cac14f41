// Package embedded runs a Tidings broker inside a Go program. It is the broker
// of "tidings serve", with its HTTP API, console, WS-Notification and MQTT, and
// either can open the other's folder.
//
// The broker handles no signals, reads no TIDINGS_ variables, and leaves the
// default logger and the runtime's settings alone. Several can run in one
// process, each with its own folder. Package tidingstest starts one for a test.
//
// The NATS server that stores the journal imports net/http/pprof and expvar,
// which add /debug/ routes to [net/http.DefaultServeMux]. A program that serves
// the public should do so from a ServeMux of its own.
package embedded

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"runtime/debug"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/server"
)

// Options need only Dir.
type Options struct {
	// Dir is the folder in which everything is kept. It is made if it is missing.
	Dir string
	// Listen is the host and port for HTTP. The default is a free port on 127.0.0.1.
	Listen string
	// MQTTListen is the same for MQTT over TCP. Without it, MQTT is served only over WebSocket.
	MQTTListen string
	// Token must then be shown by callers, and gives full access. Without one, both
	// addresses must be on loopback, and every program on this machine has full access.
	Token string
	// Retain is how long publications are kept. 0 keeps them for ever.
	Retain time.Duration
	// MaxBytes is the size of journal at which publications are refused. 0 is no limit.
	MaxBytes int64
	// MemoryBytes is the memory that the whole process should stay within. The broker
	// sizes its queues and what patterns hold by it. When the heap, the program's part
	// included, comes near it, the broker refuses to grow and runs the garbage collector.
	// 0 is no limit.
	MemoryBytes int64
	// Logger gets the broker's log. Without one, nothing is logged.
	Logger *slog.Logger
}

// check speaks of Options, where the server would speak of flags.
func (o *Options) check() error {
	if o.Dir == "" {
		return errors.New("Options.Dir must name a folder")
	}
	if o.Retain < 0 || o.MaxBytes < 0 || o.MemoryBytes < 0 {
		return errors.New("Options.Retain, MaxBytes and MemoryBytes cannot be negative")
	}
	return cmp.Or(o.checkAddress("Listen", o.Listen), o.checkAddress("MQTTListen", o.MQTTListen))
}

func (o *Options) checkAddress(field, text string) error {
	if text == "" {
		return nil
	}
	address, err := net.ResolveTCPAddr("tcp", text)
	if err != nil {
		return fmt.Errorf("give Options.%s a host and a port, such as %s: %w", field, server.DefaultListen, err)
	}
	if o.Token == "" && !address.IP.IsLoopback() {
		return fmt.Errorf("other machines could reach %q, so Options.%s needs Options.Token", text, field)
	}
	return nil
}

// A Broker is a running broker. It is safe for concurrent use.
type Broker struct {
	server *server.Server
	client *client.Client
	stop   context.CancelFunc
	done   chan struct{}
	err    error // set before done is closed
}

// Start returns once the broker serves, which takes longer if it has a journal to
// recover. Ending ctx gives that up, but does not stop a broker that has started.
func Start(ctx context.Context, o Options) (*Broker, error) {
	b, err := start(ctx, o)
	if err != nil {
		return nil, fmt.Errorf("start a Tidings broker: %w", err)
	}
	return b, nil
}

func start(ctx context.Context, o Options) (*Broker, error) {
	if err := cmp.Or(o.check(), ctx.Err()); err != nil {
		return nil, err
	}
	s, err := server.Start(ctx, server.Options{
		Broker: broker.Options{Dir: o.Dir, Retain: o.Retain, MaxBytes: o.MaxBytes, MemoryBytes: o.MemoryBytes},
		Listen: cmp.Or(o.Listen, "127.0.0.1:0"), MQTTListen: o.MQTTListen, Token: o.Token,
		Logger: cmp.Or(o.Logger, slog.New(slog.DiscardHandler)), Version: version(),
	})
	if err != nil {
		return nil, err
	}
	c, err := client.New(s.URL(), client.WithToken(o.Token))
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	running, stop := context.WithCancel(context.Background())
	b := &Broker{server: s, client: c, stop: stop, done: make(chan struct{})}
	go func() {
		defer close(b.done)
		b.err = s.Wait(running)
	}()
	return b, nil
}

// version is that of Tidings, and not that of the program around it.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range info.Deps {
			if module.Path == "github.com/tidings/tidings" && module.Replace == nil {
				return module.Version
			}
		}
	}
	return "(devel)"
}

// Client returns a client with full access to the default space, the same one
// each time. For another space or token, give URL to [client.New].
func (b *Broker) Client() *client.Client { return b.client }

// URL is where this machine reaches the HTTP API and the console.
func (b *Broker) URL() string { return b.server.URL() }

// MQTTURL is where this machine reaches MQTT over TCP, or "" without Options.MQTTListen.
func (b *Broker) MQTTURL() string { return b.server.MQTTURL() }

// Done is closed once the broker has stopped: after Close, or by itself when it
// cannot go on, such as after a failed write to its disk. Close then says why.
func (b *Broker) Done() <-chan struct{} { return b.done }

// Close ends watches and waiting pulls, gives other requests and webhooks a few
// seconds to finish, and releases the folder and the ports. It may be called
// again, and returns the same.
func (b *Broker) Close() error {
	b.stop()
	<-b.done
	return b.err
}
