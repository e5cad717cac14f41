package store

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

	"golang.org/x/time/rate"
)

// A serverLog passes on what the NATS server has to complain of.
type serverLog struct {
	*slog.Logger
	// fatal is set by a failure to start.
	fatal atomic.Pointer[string]
	fail  func(error)
	// The server dials a peer every second, and these keep that out of the log.
	aboutPeer, aboutLink rate.Sometimes
}

func newServerLog(logger *slog.Logger, fail func(error)) *serverLog {
	l := &serverLog{Logger: logger.With("component", "store"), fail: fail}
	l.aboutPeer.Interval, l.aboutLink.Interval = time.Minute, time.Minute
	return l
}

// routine holds parts of the complaints that tell an operator nothing: what the
// server was configured to do, and what it does at every start.
var routine = []string{
	strconv.Itoa(noPort) + ": invalid port", "Maximum payloads over", "Waiting for routing", "Metalayer blocking snapshot",
	"resetting first sequence", "Stream state outdated", "errored: prior state file",
}

// givingUp holds parts of what the server says when it stops writing for good.
var givingUp = []string{"ritical write error", "will be DISABLED", "being DISABLED", "disabling JetStream"}

func containsAny(text string, parts []string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

func (l *serverLog) Noticef(format string, v ...any) { l.Debug(fmt.Sprintf(format, v...)) }
func (l *serverLog) Warnf(format string, v ...any) {
	l.complain(slog.LevelWarn, fmt.Sprintf(format, v...))
}
func (l *serverLog) Errorf(format string, v ...any) {
	l.complain(slog.LevelError, fmt.Sprintf(format, v...))
}
func (l *serverLog) Debugf(string, ...any) {}
func (l *serverLog) Tracef(string, ...any) {}

func (l *serverLog) Fatalf(format string, v ...any) {
	if text := fmt.Sprintf(format, v...); !containsAny(text, routine) {
		l.fatal.Store(&text)
		l.fail(errCannotWrite(errors.New(text)))
	}
}

func (l *serverLog) complain(level slog.Level, text string) {
	handshake := strings.Contains(text, "TLS route handshake") || strings.Contains(text, "TLS handshake timeout")
	switch {
	case containsAny(text, givingUp):
		l.Error(text)
		l.fail(errCannotWrite(errors.New(text)))
	case containsAny(text, routine):
		l.Debug(text)
	case handshake && strings.Contains(text, errUpgradePending.Error()):
		l.aboutPeer.Do(func() { l.Warn(errUpgradePending.Error()) })
	case handshake && strings.Contains(text, "certificate"):
		l.aboutPeer.Do(func() {
			l.Error("a peer was turned away; is the cluster secret the same on all members?", "error", text)
		})
	case handshake || strings.HasPrefix(text, "Error trying to connect to route"):
		l.aboutLink.Do(func() { l.Warn("a peer cannot be reached", "error", text) })
	default:
		l.Log(context.Background(), level, text)
	}
}
