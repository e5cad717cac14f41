package server

import (
	"context"
	"errors"
	"net"
	"net/http"

	"github.com/tidings/tidings/client"
)

// holder returns the operator's client of the other members that hold a space.
func (s *Server) holder(space string) *client.Client {
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		if s.members == nil {
			return nil, errors.New("no other member has the space open")
		}
		return s.members.Dial(ctx, space, httpService)
	}
	c, _ := client.New("http://localhost", // the address is valid, and is never dialled
		client.WithSpace(space), client.WithToken(s.options.Token), client.WithRetryFor(0),
		client.WithHTTPClient(&http.Client{Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}}))
	return c
}
