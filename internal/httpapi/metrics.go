package httpapi

import (
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/tidings/tidings/internal/broker"
)

// metrics are one space's. Requests are labelled by route and status, which no
// client can choose.
type metrics struct {
	broker   *broker.Broker
	beside   []prometheus.Collector
	requests *prometheus.CounterVec
	seconds  *prometheus.HistogramVec
}

func newMetrics(b *broker.Broker, beside ...prometheus.Collector) *metrics {
	return &metrics{
		broker: b, beside: beside,
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "tidings_http_requests_total", Help: "Requests that have been answered.",
		}, []string{"route", "code"}),
		seconds: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "tidings_http_request_duration_seconds", Help: "How long requests took, with a pull's wait and a watch's life.",
			Buckets: []float64{.0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10, 60},
		}, []string{"route"}),
	}
}

// Describe announces nothing, so that a registry takes any number of spaces unchecked.
func (*metrics) Describe(chan<- *prometheus.Desc) {}

// Collect takes one reading of the broker's figures.
func (m *metrics) Collect(out chan<- prometheus.Metric) {
	m.requests.Collect(out)
	m.seconds.Collect(out)
	for _, c := range m.beside {
		c.Collect(out)
	}
	eachFigure(m.broker.Stats(), func(desc *prometheus.Desc, kind prometheus.ValueType, value float64) {
		out <- prometheus.MustNewConstMetric(desc, kind, value)
	})
}

func (m *metrics) count(route string, status int) prometheus.Counter {
	return m.requests.WithLabelValues(route, strconv.Itoa(status))
}

func (m *metrics) instrument(route string, h http.Handler) http.Handler {
	labels := prometheus.Labels{"route": route}
	return promhttp.InstrumentHandlerDuration(m.seconds.MustCurryWith(labels),
		promhttp.InstrumentHandlerCounter(m.requests.MustCurryWith(labels), h))
}

// meter looks one route's series up once, so that a success costs no hashing. Only
// default has them from the start: other spaces are many, and use few routes.
func (m *metrics) meter(route string, success int) func(status int, took time.Duration) {
	series := sync.OnceValues(func() (prometheus.Counter, prometheus.Observer) {
		return m.count(route, success), m.seconds.WithLabelValues(route)
	})
	if m.broker.Space() == broker.DefaultSpace {
		series()
	}
	return func(status int, took time.Duration) {
		successes, seconds := series()
		if status == success {
			successes.Inc()
		} else {
			m.count(route, status).Inc()
		}
		seconds.Observe(took.Seconds())
	}
}

func eachFigure(s broker.Stats, report func(*prometheus.Desc, prometheus.ValueType, float64)) {
	gauge := func(name, help string, value float64) {
		report(prometheus.NewDesc("tidings_"+name, help, nil, nil), prometheus.GaugeValue, value)
	}
	counter := func(name, help string, value uint64) {
		report(prometheus.NewDesc("tidings_"+name+"_total", help, nil, nil), prometheus.CounterValue, float64(value))
	}
	counter("publications", "Publications stored, which is the position of the latest.", s.Position)
	gauge("first_retained_position", "The position of the oldest publication that is kept.", float64(s.FirstRetained))
	gauge("journal_bytes", "The size of the journal.", float64(s.JournalBytes))
	counter("journal_records", "Records written to the journal, each with one fsync.", s.Records)
	gauge("subscriptions", "Durable subscriptions.", float64(s.Subscriptions))
	gauge("watches", "Watches open on this node.", float64(s.Watches))
	gauge("scanning", "Subscriptions and watches that are behind: reading history, or waiting for a reader or for memory.", float64(s.Scanning))
	gauge("backlog", "Notifications queued in memory; a lower bound while any subscription is scanning.", float64(s.Backlog))
	gauge("backlog_bytes", "The memory of queued notifications.", float64(s.QueuedBytes))
	gauge("dead_letters", "Notifications that ran out of attempts, and are kept.", float64(s.DeadLetters))
	gauge("dead_letter_bytes", "The size of the dead letters.", float64(s.DeadLetterBytes))
	gauge("holding", "Publications that composite filters hold while they wait for partners.", float64(s.Holding))
	gauge("holding_bytes", "The memory of those publications, each counted once.", float64(s.HoldingBytes))
	counter("notifications", "Notifications produced.", s.Notifications)
	counter("acknowledged", "Notifications acknowledged.", s.Acknowledged)
	counter("retries", "Attempts at delivery that failed.", s.Retries)
	counter("gaps", "Gap notices, each of which reports a loss.", s.Gaps)
	counter("discarded", "Notifications dropped because their subscription was deleted or expired.", s.Discarded)
	counter("late", "Publications left out because their event time was behind the clock.", s.Late)
	counter("unreadable", "Publications left out because their event time could not be read.", s.Unreadable)
	counter("future", "Publications left out because their event time was too far ahead.", s.Future)
	if c := s.Cluster; c != nil {
		flag := map[bool]float64{true: 1}
		gauge("cluster_live_members", "Members that this node knows to be up, itself included.", float64(c.Live))
		gauge("cluster_leader", "1 if this node leads the journal.", flag[c.Leader])
		gauge("cluster_in_contact", "1 if this node is in contact with a majority.", flag[c.InContact])
	}
}
