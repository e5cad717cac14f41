// Package httpapi is the broker's HTTP front end. It translates requests into
// calls of the broker, and decides nothing itself.
package httpapi

import (
	"cmp"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/link"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/sitequery"
	"github.com/tidings/tidings/internal/source"
	"github.com/tidings/tidings/internal/spaces"
	"github.com/tidings/tidings/internal/ticket"
)

// Options are all optional.
type Options struct {
	// Mount serves further handlers outside /v1/, by http.ServeMux pattern.
	Mount map[string]http.Handler
	// Exporter serves /metrics, and has been given the broker. The default has only that.
	Exporter *Exporter
	// BackUp writes one space's backup for the operator's request, wherever the space is held. It goes with Spaces.
	BackUp func(r *http.Request, space string, w io.Writer) error
	// Limits adds to those of /v1/capabilities.
	Limits map[string]int64
	// Logger gets the errors that are the broker's own fault.
	Logger *slog.Logger
	// Version is the program's, for /openapi.json.
	Version string
	// PublicURL is where clients reach the broker, for /openapi.json.
	PublicURL string
	// Tickets makes those of /v1/tickets. The server checks them.
	Tickets *ticket.Issuer
	// Spaces serves /v1/spaces.
	Spaces *spaces.Supervisor
	// Holder returns the operator's client of the other members that hold a space.
	Holder func(space string) *client.Client
	// Links runs the space's links. Without it, their routes are not found.
	Links *link.Runner
	// ToLeader has the member that leads the space answer a request, unless that is this one.
	ToLeader func(w http.ResponseWriter, r *http.Request) (passed bool, err error)
	// KeepAlive is the silence after which a watch gets a heartbeat, so
	// that proxies keep it open. The default is 15 seconds.
	KeepAlive time.Duration
}

// An api of the process has only Options and mounted.
type api struct {
	Options
	broker  *broker.Broker
	metrics *metrics
	sources *source.Registry
	// queries is nil without Links.
	queries *sitequery.Service
	mounted *http.ServeMux
}

// A handler writes a success, or returns an error having written nothing.
type handler func(http.ResponseWriter, *http.Request) error

func (o Options) withDefaults() Options {
	o.Logger = cmp.Or(o.Logger, slog.Default())
	o.Version = cmp.Or(o.Version, "1")
	o.KeepAlive = cmp.Or(o.KeepAlive, 15*time.Second)
	return o
}

// New returns the handler of every route.
func New(b *broker.Broker, o Options) http.Handler {
	o = o.withDefaults()
	if o.Exporter == nil {
		o.Exporter = NewExporter()
		o.Exporter.Add(b)
	}
	a := &api{Options: o, broker: b, sources: source.New(b), metrics: o.Exporter.metricsOf(b), mounted: http.NewServeMux()}
	if o.Links != nil {
		a.queries = sitequery.New(b, o.Links)
	}
	for pattern, h := range o.Mount {
		a.mounted.Handle(pattern, a.metrics.instrument(pattern, h))
	}
	return a.handlerOf(a.routes())
}

func (a *api) handlerOf(routes []route) http.Handler {
	paths := map[string]methods{}
	for _, route := range routes {
		if paths[route.path] == nil {
			paths[route.path] = methods{}
		}
		paths[route.path][route.method] = a.serve(route)
	}
	mux := http.NewServeMux()
	for path, handlers := range paths {
		if get := handlers[http.MethodGet]; get != nil {
			handlers[http.MethodHead] = get
		}
		mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			if h := handlers[r.Method]; h != nil {
				h(w, r)
			} else {
				a.unrouted(w, r, slices.Sorted(maps.Keys(handlers)))
			}
		})
	}
	mux.HandleFunc("/", a.elsewhere)
	return mux
}

type methods map[string]http.HandlerFunc

func (a *api) serve(route route) http.HandlerFunc {
	meter := func(int, time.Duration) {}
	if a.metrics != nil {
		meter = a.metrics.meter(route.method+" "+route.path, route.status)
	}
	strict := strings.HasPrefix(route.path, "/v1/")
	return func(w http.ResponseWriter, r *http.Request) {
		start, status := time.Now(), route.status
		var err error
		if !route.public {
			_, err = access.Require(r.Context(), route.scope)
		}
		if err == nil && strict && r.URL.RawQuery != "" {
			err = checkQuery(r, route.query)
		}
		if err == nil {
			err = route.handle(w, r)
		}
		if err != nil {
			document := a.explainError(r, err)
			refuse(w, r, document)
			status = document.Status
		}
		meter(status, time.Since(start))
	}
}

// elsewhere serves what is mounted.
func (a *api) elsewhere(w http.ResponseWriter, r *http.Request) {
	if strings.HasPrefix(r.URL.Path, "/v1/") {
		a.unrouted(w, r, nil)
		return
	}
	if _, pattern := a.mounted.Handler(r); pattern != "" {
		a.mounted.ServeHTTP(w, r)
		return
	}
	var allowed []string
	probe := *r
	for _, probe.Method = range []string{http.MethodGet, http.MethodHead, http.MethodPost} {
		if _, pattern := a.mounted.Handler(&probe); pattern != "" {
			allowed = append(allowed, probe.Method)
		}
	}
	a.unrouted(w, r, allowed)
}

// unrouted refuses a request for a path that has only these methods, or none.
func (a *api) unrouted(w http.ResponseWriter, r *http.Request, allowed []string) {
	err := problem.New(problem.NotFound, "there is nothing at %.200q; /openapi.json lists the routes", r.URL.Path)
	if len(allowed) > 0 {
		list := strings.Join(allowed, ", ")
		w.Header().Set("Allow", list)
		err = problem.New(problem.MethodNotAllowed, "%.200q takes %s, not %.20s", r.URL.Path, list, r.Method)
	}
	Refuse(w, r, err)
	if a.metrics != nil {
		a.metrics.count("unrouted", err.Code.Status()).Inc()
	}
}
