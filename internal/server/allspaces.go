package server

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/httpapi"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/spaces"
)

var allSpacesRoutes = newRouteSet(httpapi.AllSpacesPatterns(), func(mount) bool { return false })

// isForAllSpaces reports whether a request at the root is the operator's for
// every space. A node answers that itself, even if default is not open there.
func (rt *router) isForAllSpaces(r *http.Request) bool {
	if !allSpacesRoutes.has(r) {
		return false
	}
	ctx := r.Context()
	token, err := rt.authenticator.identify(r, target{space: spaces.Default, closed: func() error { return spaces.ErrOpening }})
	if token != nil {
		var leave func()
		ctx, leave = token.Enter(ctx)
		defer leave()
	}
	return err == nil && access.RequireOperator(ctx) == nil
}

// backUp writes the backup of one space for the operator's request, wherever the space is held.
func (b *backend) backUp(r *http.Request, space string, w io.Writer) error {
	if service, leave := b.spaces.Enter(space); service != nil {
		defer leave()
		return service.(*node).broker.Backup(r.Context(), w)
	}
	inner := r.Clone(r.Context())
	inner.URL = &url.URL{Path: spaces.PathPrefix + space + "/v1/backup"}
	inner.RequestURI, inner.Body, inner.ContentLength = inner.URL.Path, http.NoBody, 0
	inner.Header.Del("Accept-Encoding")
	reply := &streamedReply{header: http.Header{}, status: http.StatusOK, to: w}
	if b.passOn == nil {
		return b.spaces.WhyClosed(r.Context(), space)
	}
	switch passed, err := reply.receive(func() bool { return b.passOn(reply, inner, space) }); {
	case err != nil:
		return err
	case !passed:
		return b.spaces.WhyClosed(r.Context(), space)
	case reply.status == http.StatusOK:
		return nil
	}
	var refusal client.Problem
	_ = json.Unmarshal(reply.refusal.Bytes(), &refusal) // without a detail, the status is still told
	if reply.status == http.StatusNotFound {
		return problem.New(problem.NotFound, "%s", refusal.Detail)
	}
	return problem.New(problem.Unavailable, "its member answered %d: %s", reply.status, refusal.Detail)
}

// A streamedReply takes another member's reply, and passes on the body of a success.
type streamedReply struct {
	header  http.Header
	status  int
	to      io.Writer
	refusal bytes.Buffer
}

// receive turns the panic by which a handler breaks its reply off into an error.
func (s *streamedReply) receive(serve func() bool) (served bool, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			if abort, ok := cause.(error); !ok || !errors.Is(abort, http.ErrAbortHandler) {
				panic(cause)
			}
			err = problem.New(problem.Unavailable, "its member broke off")
		}
	}()
	return serve(), nil
}

func (s *streamedReply) Header() http.Header    { return s.header }
func (s *streamedReply) WriteHeader(status int) { s.status = status }
func (s *streamedReply) Flush()                 {}

func (s *streamedReply) Write(p []byte) (int, error) {
	if s.status != http.StatusOK {
		return s.refusal.Write(p)
	}
	return s.to.Write(p)
}
