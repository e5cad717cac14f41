package server

import (
	"errors"
	"io"
	"net/http"
	"sync/atomic"

	"github.com/tidings/tidings/internal/console"
	"github.com/tidings/tidings/internal/limit"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/spaces"
)

// A router finds the space that a request is for, and hands the request to the
// authenticator with what is to serve it.
type router struct {
	authenticator *authenticator
	// serveMQTT takes over a request for a WebSocket. The space is "" unless the path names one.
	serveMQTT func(w http.ResponseWriter, r *http.Request, space string)
	// backend is nil until the store is open.
	backend atomic.Pointer[backend]
	// started is set once the spaces have had their first try at opening.
	started atomic.Bool
}

// A backend is what a router needs an open store for.
type backend struct {
	spaces *spaces.Supervisor
	// process serves the routes that need no space.
	process http.Handler
	// passOn has another member serve a request for a space that is not open here, or
	// returns false having written nothing. The request has not been authenticated,
	// and its path is as it came, without that of the public URL. It is nil outside a cluster.
	passOn func(w http.ResponseWriter, r *http.Request, space string) bool
}

// A target is where a request is going.
type target struct {
	space string
	// node is nil if the space is not open here. Then closed says why.
	node   *node
	closed func() error
	// serve answers a request that has been admitted. A stranger has shown no token where one is needed.
	serve func(w http.ResponseWriter, r *http.Request, stranger bool)
}

func (rt *router) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	space, base := spaces.OfPath(r.URL.Path)
	if base != "" && base == r.URL.Path { // the console's relative addresses need the slash
		http.Redirect(w, r, r.URL.EscapedPath()+"/", http.StatusFound)
		return
	}
	if r.URL.Path == base+mqttPath { // its token comes later, in CONNECT
		if base == "" {
			space = ""
		}
		rt.serveMQTT(w, r, space)
		return
	}
	limit.Assign(w, r, tenantOfRequest(r, space))
	t, b := target{space: space}, rt.backend.Load()
	if b == nil || r.URL.Path == "/readyz" && !rt.started.Load() {
		t.closed = func() error { return spaces.ErrOpening }
	} else if service, leave := b.spaces.Enter(space); service != nil {
		if r.Method == http.MethodDelete && r.URL.Path == base+"/v1/spaces/"+space {
			leave() // or the deletion would wait for itself
		} else {
			defer leave()
		}
		t.node = service.(*node)
		t.serve = t.node.serve
	} else if base == "" && (processRoutes.has(r) || rt.isForAllSpaces(r)) {
		t.serve = func(w http.ResponseWriter, r *http.Request, _ bool) { b.process.ServeHTTP(w, r) }
		t.closed = func() error { return b.spaces.WhyClosed(r.Context(), space) }
	} else if b.passOn != nil && r.URL.Path != base+"/healthz" && spaces.CheckName(space) == nil && b.passOn(w, r, space) {
		return
	} else {
		t.closed = func() error { return b.spaces.WhyClosed(r.Context(), space) }
	}
	if t.serve == nil {
		closed := t.closed
		t.serve = func(w http.ResponseWriter, r *http.Request, stranger bool) { b.serveClosed(w, r, closed(), stranger) }
	}
	if base != "" {
		w, r = underBase(w, r, base)
	}
	rt.authenticator.admit(w, r, t)
}

var errNotServing = problem.New(problem.Unavailable, "the space is not serving; a request with a token is told why")

// serveClosed answers for a space that is not open. To a stranger, one that does
// not exist looks like one that is empty. Only for that is b needed.
func (b *backend) serveClosed(w http.ResponseWriter, r *http.Request, why error, stranger bool) {
	missing := problem.Is(why, problem.NotFound)
	switch {
	case r.URL.Path == "/healthz" && (stranger || !missing):
		// A broker that is busy or still opening is alive, and must not be restarted for it.
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"status":"alive"}`+"\n") // the client has gone
	case !stranger || errors.Is(why, spaces.ErrOpening):
		refuse(w, r, why)
	case !missing:
		refuse(w, r, errNotServing)
	case consoleRoutes.has(r):
		console.Handler().ServeHTTP(w, r)
	default:
		b.process.ServeHTTP(w, r)
	}
}
