package httpapi

import (
	"maps"
	"net/http"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/sync/semaphore"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/spaces"
)

const maxReportsOfAll = 2

// An Exporter has the metrics of a process and of the spaces that are open in it.
//
// While that is only default, there is one report, with no space label. Otherwise
// each space's series carry its name, and the process's figures, which tell of
// the others, are only in the report of all.
type Exporter struct {
	process *prometheus.Registry
	// turns bounds the reports of all spaces that are under way, since each can take tens of megabytes.
	turns *semaphore.Weighted

	mu     sync.Mutex
	spaces map[string]*metrics
}

// NewExporter reports on the Go runtime and the process, besides these.
func NewExporter(ofProcess ...prometheus.Collector) *Exporter {
	e := &Exporter{process: prometheus.NewRegistry(), turns: semaphore.NewWeighted(maxReportsOfAll), spaces: map[string]*metrics{}}
	e.process.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	e.process.MustRegister(ofProcess...)
	return e
}

// Add reports on a broker, and on what runs beside it in its space, until Forget.
func (e *Exporter) Add(b *broker.Broker, beside ...prometheus.Collector) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.spaces[b.Space()] = newMetrics(b, beside...)
}

// metricsOf gives a broker that has been forgotten metrics that nobody else reads.
func (e *Exporter) metricsOf(b *broker.Broker) *metrics {
	e.mu.Lock()
	defer e.mu.Unlock()
	if m := e.spaces[b.Space()]; m != nil && m.broker == b {
		return m
	}
	return newMetrics(b)
}

// Forget drops the metrics of a broker that is being closed.
func (e *Exporter) Forget(b *broker.Broker) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if m := e.spaces[b.Space()]; m != nil && m.broker == b {
		delete(e.spaces, b.Space())
	}
}

func (e *Exporter) hasOnlyDefault() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return len(e.spaces) == 1 && e.spaces[broker.DefaultSpace] != nil
}

func (e *Exporter) all() []*metrics {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Collect(maps.Values(e.spaces))
}

func (a *api) serveMetrics(w http.ResponseWriter, r *http.Request) error {
	switch e := a.Exporter; {
	case a.broker != nil && a.broker.Space() == broker.DefaultSpace && e.hasOnlyDefault():
		plain := prometheus.NewRegistry()
		plain.MustRegister(a.metrics)
		report(w, r, e.process, plain)
	case checkAllSpaces(r) == nil:
		if err := e.turns.Acquire(r.Context(), 1); err != nil {
			return problem.New(problem.Unavailable, "gave up waiting for other scrapes: %w", err)
		}
		defer e.turns.Release(1)
		report(w, r, e.process, labelled(e.all()...))
	case a.broker == nil:
		return checkAllSpaces(r)
	default:
		report(w, r, labelled(a.metrics))
	}
	return nil
}

// checkAllSpaces fails unless a request may be answered for every space.
func checkAllSpaces(r *http.Request) error {
	if spaces.BasePath(r.Context()) != "" {
		return invalid("all spaces are asked for at the broker's own URL, and this is that of one space")
	}
	return access.RequireOperator(r.Context())
}

// AllSpacesPatterns returns the http.ServeMux patterns of the routes that give the operator every space.
func AllSpacesPatterns() (patterns []string) {
	for _, r := range new(api).routes() {
		if r.allSpaces {
			patterns = append(patterns, r.method+" "+r.path)
		}
	}
	return patterns
}

// labelled returns a registry for one scrape, so that a space keeps none.
func labelled(spaces ...*metrics) *prometheus.Registry {
	registry := prometheus.NewRegistry()
	for _, m := range spaces {
		registry.MustRegister(prometheus.WrapCollectorWith(prometheus.Labels{"space": m.broker.Space()}, m))
	}
	return registry
}

func report(w http.ResponseWriter, r *http.Request, from ...prometheus.Gatherer) {
	promhttp.HandlerFor(prometheus.Gatherers(from), promhttp.HandlerOpts{}).ServeHTTP(w, r)
}
