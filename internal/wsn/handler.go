// Package wsn is the broker's WS-Notification 1.3 front end. Like the HTTP
// one, it only translates: a subscription made here is an ordinary one, whose
// wsnt:Filter is its guard, and a pull point is an inbox.
package wsn

import (
	"cmp"
	"crypto/rand"
	"log/slog"
	"net/http"
	"strings"

	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/spaces"
)

// Options are all optional.
type Options struct {
	// PublicURL is where clients reach the broker, without /wsn. By default,
	// references are built from each request's host.
	PublicURL string
	// Logger gets the errors that are the broker's own fault.
	Logger *slog.Logger
}

type service struct {
	Options
	broker *broker.Broker
}

// New returns the handler of /wsn and all below it.
func New(b *broker.Broker, o Options) http.Handler {
	o.PublicURL, o.Logger = strings.TrimRight(o.PublicURL, "/"), cmp.Or(o.Logger, slog.Default())
	return &service{o, b}
}

// A target is a kind of endpoint: the path of its address, up to its name.
type target string

const (
	atBroker       target = "/wsn"
	atSubscription target = "/wsn/subscriptions/"
	atPullPoint    target = "/wsn/pullpoints/"
	atRegistration target = "/wsn/registrations/"
)

func (t target) address(base, name string) string { return base + string(t) + name }

// locate returns "" for a path that is no endpoint's.
func locate(path string) (t target, name string) {
	if path = strings.TrimSuffix(path, "/"); path == string(atBroker) {
		return atBroker, ""
	}
	for _, t := range []target{atSubscription, atPullPoint, atRegistration} {
		if name, ok := strings.CutPrefix(path, string(t)); ok {
			return t, name
		}
	}
	return "", ""
}

// newName returns a name that cannot be guessed, and is never used again.
func newName(prefix string) string { return prefix + strings.ToLower(rand.Text()[:20]) }

func (s *service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	q := newRequest(r)
	q.base = s.baseURL(r) + spaces.BasePath(r.Context())
	q.target, q.name = locate(r.URL.Path)
	switch reads := r.Method == http.MethodGet || r.Method == http.MethodHead; {
	case r.Method == http.MethodPost:
		s.serve(w, q)
	case reads && q.target != "" && strings.EqualFold(strings.TrimSuffix(r.URL.RawQuery, "="), "wsdl"):
		write(w, http.StatusOK, soap11.contentType(), describe(q.base, q.target, q.name))
	default:
		w.Header().Set("Allow", http.MethodPost)
		WriteFault(w, r, problem.New(problem.MethodNotAllowed, "POST a SOAP request here; GET /wsn?wsdl describes the service"))
	}
}

func (s *service) baseURL(r *http.Request) string {
	switch {
	case s.PublicURL != "":
		return s.PublicURL
	case r.TLS != nil:
		return "https://" + r.Host
	default:
		return "http://" + r.Host
	}
}

func (s *service) serve(w http.ResponseWriter, q *request) {
	op, content, err := s.perform(q)
	switch {
	case err != nil:
		f := asFault(err, op.failure)
		if f.origin == problem.Internal {
			s.Logger.Error("SOAP request failed", "operation", op.Element, "error", err)
		}
		q.fail(w, op.report(f))
	case op.OneWay():
		w.WriteHeader(http.StatusAccepted)
	default:
		q.answer(w, http.StatusOK, op.replyAction(q.action), "", tag(op.Element+"Response").With(content))
	}
}

func (s *service) perform(q *request) (op operation, content markup, err error) {
	if err = q.read(); err != nil {
		return op, "", err
	}
	if op, err = q.operation(); err != nil {
		return op, "", err
	}
	content, err = op.perform(s, q)
	return op, content, err
}
