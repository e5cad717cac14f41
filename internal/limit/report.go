package limit

import (
	"log"
	"log/slog"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"
)

// Collectors report how near the server is to its limits, and how often it met them.
func (s *Server) Collectors() []prometheus.Collector {
	gauge := func(name, help string, load func() int64) prometheus.Collector {
		return prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "tidings_http_" + name, Help: help}, func() float64 { return float64(load()) })
	}
	refusals := func(limit string, load func() uint64) prometheus.Collector {
		return prometheus.NewCounterFunc(prometheus.CounterOpts{
			Name: "tidings_http_limited_total", Help: "Connections and requests that a limit refused or cut off.",
			ConstLabels: prometheus.Labels{"limit": limit},
		}, func() float64 { return float64(load()) })
	}
	return []prometheus.Collector{
		gauge("connections", "Connections that are being served, those of MQTT included.", s.served.Load),
		gauge("in_flight_bytes", "The memory reserved for requests under way.", s.bodyBytes.Load),
		gauge("unread_reply_bytes", "The memory of replies that wait for a slow client.", s.waitingBytes.Load),
		gauge("connection_bytes", "The memory that connections and their requests are estimated to take.", s.connectionsBytes),
		refusals("connections", s.turnedAway.Load),
		refusals("connection_bytes", s.account.refusals.Load),
		refusals("connection_share", s.overShare.Load),
		refusals("in_flight_bytes", s.overloads.Load),
		refusals("slow_client", s.cutOff.Load),
	}
}

// An errorLog takes net/http's complaints. Anyone can cause a failed handshake,
// so those must not be able to flood the log.
type errorLog struct {
	logger     *slog.Logger
	handshakes rate.Sometimes
}

func newErrorLog(logger *slog.Logger) *log.Logger {
	return log.New(&errorLog{logger: logger, handshakes: rate.Sometimes{Interval: time.Minute}}, "", 0)
}

func (l *errorLog) Write(line []byte) (int, error) {
	if text := strings.TrimSpace(string(line)); strings.HasPrefix(text, "http: TLS handshake error") {
		l.handshakes.Do(func() { l.logger.Warn("handshake failed", "error", text) })
	} else {
		l.logger.Error("HTTP server", "error", text)
	}
	return len(line), nil
}
