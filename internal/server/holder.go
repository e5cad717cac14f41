package server

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/tidings/tidings/client"
)

// holder returns the operator's client of the other members that hold a space.
func (b *backend) holder(space, token string) *client.Client {
	c, _ := client.New("http://localhost", // the address is valid, and is never dialled
		client.WithSpace(space), client.WithToken(token), client.WithRetryFor(0),
		client.WithHTTPClient(&http.Client{Transport: toHolder{b, space}}))
	return c
}

// A toHolder carries a request that has a short reply, as if a caller had sent it here.
type toHolder struct {
	backend *backend
	space   string
}

func (t toHolder) RoundTrip(r *http.Request) (_ *http.Response, err error) {
	// The context's values describe the connection of the request that caused this one.
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer context.AfterFunc(r.Context(), cancel)()
	defer func() {
		if aborted := recover(); aborted == http.ErrAbortHandler { //nolint:errorlint // net/http compares it so too
			err = errors.New("the other member's reply broke off")
		} else if aborted != nil {
			panic(aborted)
		}
	}()
	incoming := r.Clone(ctx)
	incoming.RequestURI, incoming.RemoteAddr = r.URL.RequestURI(), "127.0.0.1:0"
	incoming.URL.Scheme, incoming.URL.Host = "", ""
	if incoming.Body == nil {
		incoming.Body = http.NoBody
	}
	defer incoming.Body.Close()
	reply := &heldReply{header: http.Header{}, status: http.StatusOK}
	if t.backend.passOn == nil || !t.backend.passOn(reply, incoming, t.space) {
		return nil, errors.New("no other member has the space open")
	}
	return &http.Response{StatusCode: reply.status, Header: reply.header, Body: io.NopCloser(&reply.Buffer), ContentLength: int64(reply.Len())}, nil
}

// A heldReply is a reply that is kept in memory.
type heldReply struct {
	bytes.Buffer
	header http.Header
	status int
}

func (r *heldReply) Header() http.Header    { return r.header }
func (r *heldReply) WriteHeader(status int) { r.status = status }
func (*heldReply) Flush()                   {}
