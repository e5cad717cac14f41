package server

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/httpapi"
	"github.com/tidings/tidings/internal/limit"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/spaces"
	"github.com/tidings/tidings/internal/ticket"
	"github.com/tidings/tidings/internal/wsn"
)

// An authenticator decides which requests reach the front ends, and as whom.
// What each may then do is for the broker to say.
type authenticator struct {
	// keyring is nil if no token is needed.
	keyring *access.Keyring
	// localNames holds if only being on this machine stands in for a token.
	localNames bool
	sites      sites
	// public is empty if there is no public URL.
	public *url.URL
}

// newAuthenticator is told whether all its callers are on this machine.
func newAuthenticator(o *Options, local bool) (a *authenticator, err error) {
	a = new(authenticator)
	if a.public, err = url.Parse(o.PublicURL); err != nil {
		return nil, problem.New(problem.InvalidRequest, "--public-url: %w", err)
	}
	if a.sites, err = newSites(a.public, o.AllowOrigin); err != nil {
		return nil, err
	}
	switch {
	case o.Token != "" || o.TokenFile != "":
		a.keyring, err = access.Load(access.Options{Full: o.Token, File: o.TokenFile})
		if !local && o.CertFile == "" && (!o.BehindProxy || a.public.Scheme == "http") {
			o.Logger.Warn("tokens travel unencrypted; use --tls-cert and --tls-key, or a proxy that adds TLS")
		}
	case o.Insecure:
		o.Logger.Warn("no token is needed: whoever can connect has full access")
	case a.sites.lists(anyOrigin):
		err = problem.New(problem.InvalidRequest, "--allow-origin '*' gives every site's pages full access, so it needs --token or --token-file; or --insecure")
	case o.BehindProxy:
		err = problem.New(problem.InvalidRequest,
			"other machines reach a broker that is --behind-proxy, so it needs --token or --token-file; or --insecure, to give them all full access")
	case local:
		a.localNames = true
	default:
		err = errNeedsToken(o.Listen)
	}
	return a, err
}

func errNeedsToken(address string) error {
	return problem.New(problem.InvalidRequest,
		"other machines could reach %q, so it needs --token or --token-file; or --insecure, to give them all full access", address)
}

// baseContext is what requests start from. It has no principal, unless the
// broker needs no token; setting that here costs a request no allocation.
func (a *authenticator) baseContext() context.Context {
	if a.keyring == nil {
		return access.AsOperator(context.Background())
	}
	return context.Background()
}

// admit lets t serve a request, as whoever sent it, or refuses it. Its path no longer names the space.
func (a *authenticator) admit(w http.ResponseWriter, r *http.Request, t target) {
	if shared := a.sites.share(w, r); isPreflight(r) {
		if shared {
			answerPreflight(w, r)
		} else {
			refuse(w, r, errOtherSite)
		}
		return
	}
	token, err := a.identify(r, t)
	// A broker that is busy is alive, and must not be restarted for it.
	probe := r.URL.Path == "/healthz"
	if err == nil && !probe {
		reserveUpTo := int64(broker.MaxRequestBytes)
		if a.keyring != nil && token == nil {
			reserveUpTo = 0 // a stranger holds only what it has sent, and not what it announces
		}
		err = limit.CheckRequest(r, t.space, reserveUpTo)
	}
	switch {
	case err != nil:
		refuse(w, r, err)
	case token == nil:
		t.serve(w, r, a.keyring != nil)
	default:
		ctx, leave := token.Enter(r.Context())
		defer leave()
		t.serve(w, r.WithContext(ctx), false)
	}
}

// identify returns a request's token. With nil, the request goes on with only
// the rights of baseContext.
func (a *authenticator) identify(r *http.Request, t target) (*access.Token, error) {
	if a.localNames {
		if err := a.sites.checkHost(r.Host); err != nil {
			return nil, err
		}
	}
	if a.keyring == nil {
		if err := a.sites.checkOrigin(r, true); err != nil {
			return nil, err
		}
	}
	if ticket := httpapi.TicketOf(r); ticket != "" {
		return a.findTicket(r.Context(), ticket, t)
	}
	token, err := a.findToken(r, t)
	if err == nil || !publicRoutes.has(r) {
		return token, err
	}
	// A public route takes a wrong token for none. But a delivery to a source must
	// not gain full access by that, nor be refused for good while the space is away.
	if strings.HasPrefix(r.URL.Path, "/v1/") && (a.keyring == nil || problem.Is(err, problem.Unavailable)) {
		return nil, err
	}
	return nil, nil
}

// whyUnchecked refuses a ticket or a stored token for a space that is not open,
// and so cannot check it. A space that does not exist gives the refusal wrong.
func (a *authenticator) whyUnchecked(t target, wrong error) error {
	switch why := t.closed(); {
	case a.keyring == nil || errors.Is(why, spaces.ErrOpening):
		return why
	case problem.Is(why, problem.NotFound):
		return wrong
	default:
		return errNotServing
	}
}

// findTicket checks a ticket even where no token is needed, so that a page
// behaves in development as it will in production.
func (a *authenticator) findTicket(ctx context.Context, text string, t target) (*access.Token, error) {
	if t.node == nil {
		return nil, a.whyUnchecked(t, ticket.ErrForeign)
	}
	maker, err := t.node.tickets.Check(ctx, text, time.Now())
	if err != nil || a.keyring == nil && maker.Tokenless() {
		return nil, err
	}
	return t.node.broker.Tokens().FindWatcher(maker)
}

// findToken holds a stored token to its rights even where none is needed. Any
// other secret means nothing there.
func (a *authenticator) findToken(r *http.Request, t target) (*access.Token, error) {
	secret, err := a.secretOf(r)
	stored := access.IsStoredSecret(secret)
	switch {
	case err != nil || a.keyring == nil && !stored:
		return nil, err
	case t.node != nil:
		return t.node.broker.Tokens().Find(r.Context(), secret)
	case a.keyring != nil:
		if token, err := a.keyring.FindIn(t.space, secret); err == nil || !stored {
			return token, err
		}
	}
	return nil, a.whyUnchecked(t, access.ErrUnknownHere)
}

func (a *authenticator) secretOf(r *http.Request) (string, error) {
	secret, basic := presentedSecret(r)
	if basic { // a browser adds a remembered password to any page's request, but never a bearer token
		return secret, a.sites.checkOrigin(r, a.keyring == nil)
	}
	return secret, nil
}

func presentedSecret(r *http.Request) (secret string, basic bool) {
	if _, password, basic := r.BasicAuth(); basic {
		return password, true
	}
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		secret = ""
	}
	return strings.TrimSpace(secret), false
}

func refuse(w http.ResponseWriter, r *http.Request, err error) {
	if !soapRoutes.has(r) {
		httpapi.Refuse(w, r, err)
		return
	}
	if problem.Is(err, problem.Unauthorized) {
		// Many SOAP clients send their password only when they are asked for it.
		w.Header().Set("WWW-Authenticate", `Basic realm="tidings", charset="UTF-8"`)
	}
	wsn.WriteFault(w, r, err)
}
