package server

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/httpapi"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/server/limit"
	"github.com/tidings/tidings/internal/wsn"
)

// A gate decides which requests reach the front ends, and as whom.
type gate struct {
	// keyring is nil if no token is needed.
	keyring *access.Keyring
	// localNames holds if only being on this machine stands in for a token.
	localNames bool
	// api is nil until the broker is open.
	api atomic.Pointer[http.Handler]
}

func newGate(o *Options, local bool) (g *gate, err error) {
	g = new(gate)
	switch {
	case o.Token != "" || o.TokenFile != "":
		g.keyring, err = access.Load(access.Options{Full: o.Token, File: o.TokenFile, CheckFilter: broker.CheckScope})
		if !local && o.CertFile == "" {
			o.Logger.Warn("tokens travel unencrypted; use --tls-cert and --tls-key, or a proxy that adds TLS")
		}
	case o.Insecure:
		o.Logger.Warn("no token is needed: whoever can connect has full access")
	case local:
		g.localNames = true
	default:
		err = problem.New(problem.InvalidRequest,
			"other machines could reach %q, so it needs --token or --token-file; or --insecure, to give them all full access", o.Listen)
	}
	return g, err
}

var errOpening = problem.New(problem.Unavailable, "the broker is starting: it reads its journal, and in a cluster waits for its peers")

func (g *gate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	token, err := g.identify(r)
	// A broker that is busy or still opening is alive, and must not be restarted for it.
	probe := r.URL.Path == "/healthz"
	if err == nil && !probe {
		err = limit.Admit(r, broker.MaxRequestBytes)
	}
	switch api := g.api.Load(); {
	case err != nil:
		refuse(w, r, err)
	case api == nil && probe:
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"status":"alive"}`+"\n") // the client has gone
	case api == nil:
		refuse(w, r, errOpening)
	case token == nil:
		(*api).ServeHTTP(w, r)
	default:
		ctx, leave := token.Enter(broker.WithCaller(r.Context(), broker.Caller{Owner: token.Owner(), Scope: token.Filter()}))
		defer leave()
		(*api).ServeHTTP(w, r.WithContext(ctx))
	}
}

// identify returns the token that limits a request, or nil if none does.
func (g *gate) identify(r *http.Request) (*access.Token, error) {
	if g.localNames {
		if err := checkHost(r.Host); err != nil {
			return nil, err
		}
	}
	if g.keyring == nil {
		return nil, checkOrigin(r)
	}
	if isPublic(r) {
		return nil, nil
	}
	// A browser adds a remembered password to any page's request, but never a bearer token.
	if _, password, basic := r.BasicAuth(); basic {
		if err := checkOrigin(r); err != nil {
			return nil, err
		}
		return g.keyring.Find(password)
	}
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		secret = ""
	}
	return g.keyring.Find(strings.TrimSpace(secret))
}

// isPublic picks out the probes and the console's files, which hold no data.
// A path that is not in its plainest form is only ever redirected.
func isPublic(r *http.Request) bool {
	path := r.URL.Path
	return (r.Method == http.MethodGet || r.Method == http.MethodHead) &&
		!strings.HasPrefix(path, "/v1/") && !isSOAP(path) && path != "/metrics" && path != "/openapi.json"
}

func isSOAP(path string) bool { return path == "/wsn" || strings.HasPrefix(path, "/wsn/") }

func refuse(w http.ResponseWriter, r *http.Request, err error) {
	if !isSOAP(r.URL.Path) {
		httpapi.WriteProblem(w, err)
		return
	}
	if problem.Is(err, problem.Unauthorized) {
		// Many SOAP clients send their password only when they are asked for it.
		w.Header().Set("WWW-Authenticate", `Basic realm="tidings", charset="UTF-8"`)
	}
	wsn.WriteFault(w, r, err)
}
