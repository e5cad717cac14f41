package server

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/httpapi"
	"github.com/tidings/tidings/internal/limit"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/wsn"
)

// An authenticator decides which requests reach the front ends, and as whom.
// What each may then do is for the broker to say.
type authenticator struct {
	// keyring is nil if no token is needed.
	keyring *access.Keyring
	// localNames holds if only being on this machine stands in for a token.
	localNames bool
	// api is nil until the broker is open.
	api atomic.Pointer[http.Handler]
}

func newAuthenticator(o *Options, local bool) (a *authenticator, err error) {
	a = new(authenticator)
	switch {
	case o.Token != "" || o.TokenFile != "":
		a.keyring, err = access.Load(access.Options{Full: o.Token, File: o.TokenFile})
		if !local && o.CertFile == "" {
			o.Logger.Warn("tokens travel unencrypted; use --tls-cert and --tls-key, or a proxy that adds TLS")
		}
	case o.Insecure:
		o.Logger.Warn("no token is needed: whoever can connect has full access")
	case local:
		a.localNames = true
	default:
		err = problem.New(problem.InvalidRequest,
			"other machines could reach %q, so it needs --token or --token-file; or --insecure, to give them all full access", o.Listen)
	}
	return a, err
}

// baseContext is what requests start from. It has no principal, unless the
// broker needs no token; setting that here costs a request no allocation.
func (a *authenticator) baseContext() context.Context {
	if a.keyring == nil {
		return access.AsOperator(context.Background())
	}
	return context.Background()
}

var errOpening = problem.New(problem.Unavailable, "the broker is starting: it reads its journal, and in a cluster waits for its peers")

func (a *authenticator) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	token, err := a.identify(r)
	// A broker that is busy or still opening is alive, and must not be restarted for it.
	probe := r.URL.Path == "/healthz"
	if err == nil && !probe {
		err = limit.CheckRequest(r, broker.MaxRequestBytes)
	}
	switch api := a.api.Load(); {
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
		ctx, leave := token.Enter(r.Context())
		defer leave()
		(*api).ServeHTTP(w, r.WithContext(ctx))
	}
}

// identify returns a request's token. With nil, the request goes on with only
// the rights of baseContext.
func (a *authenticator) identify(r *http.Request) (*access.Token, error) {
	if a.localNames {
		if err := checkHost(r.Host); err != nil {
			return nil, err
		}
	}
	if a.keyring == nil {
		return nil, checkOrigin(r)
	}
	token, err := a.findToken(r)
	if err != nil && publicRoutes.has(r) {
		return nil, nil
	}
	return token, err
}

func (a *authenticator) findToken(r *http.Request) (*access.Token, error) {
	// A browser adds a remembered password to any page's request, but never a bearer token.
	if _, password, basic := r.BasicAuth(); basic {
		if err := checkOrigin(r); err != nil {
			return nil, err
		}
		return a.keyring.Find(password)
	}
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		secret = ""
	}
	return a.keyring.Find(strings.TrimSpace(secret))
}

func refuse(w http.ResponseWriter, r *http.Request, err error) {
	if !soapRoutes.has(r) {
		httpapi.WriteProblem(w, err)
		return
	}
	if problem.Is(err, problem.Unauthorized) {
		// Many SOAP clients send their password only when they are asked for it.
		w.Header().Set("WWW-Authenticate", `Basic realm="tidings", charset="UTF-8"`)
	}
	wsn.WriteFault(w, r, err)
}
