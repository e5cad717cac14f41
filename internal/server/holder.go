package server

import (
	"errors"
	"net/http"
	"net/http/httptest"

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

func (t toHolder) RoundTrip(r *http.Request) (*http.Response, error) {
	incoming := r.Clone(r.Context())
	incoming.RequestURI, incoming.RemoteAddr = r.URL.RequestURI(), "127.0.0.1:0"
	incoming.URL.Scheme, incoming.URL.Host = "", ""
	if incoming.Body == nil {
		incoming.Body = http.NoBody
	}
	defer incoming.Body.Close()
	reply := httptest.NewRecorder()
	if t.backend.passOn == nil || !t.backend.passOn(reply, incoming, t.space) {
		return nil, errors.New("no other member has the space open")
	}
	return reply.Result(), nil
}
