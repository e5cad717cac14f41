package server

import (
	"net/http"

	"github.com/tidings/tidings/internal/httpapi"
)

// A frontEnd is a handler that is served beside the HTTP API.
type frontEnd uint8

const (
	consoleFiles frontEnd = iota + 1
	soapService
)

// A mount is a route to a front end. Like the API's, it needs a token unless it says otherwise.
type mount struct {
	pattern string
	to      frontEnd
	public  bool
}

var mounts = []mount{
	// The console is a client of the API, so its files hold no data.
	{pattern: "GET /{$}", to: consoleFiles, public: true},
	{pattern: "GET /console/", to: consoleFiles, public: true},
	{pattern: "/wsn", to: soapService},
	{pattern: "/wsn/", to: soapService},
}

// A routeSet tells whether a request is for one of some routes, by the rules
// that will route it. A path that is not in its plainest form counts as that
// form, to which it is only ever redirected.
type routeSet struct{ patterns http.ServeMux }

func (s *routeSet) add(pattern string) { s.patterns.Handle(pattern, http.NotFoundHandler()) }

func (s *routeSet) has(r *http.Request) bool {
	_, pattern := s.patterns.Handler(r)
	return pattern != ""
}

func newRouteSet(patterns []string, mounted func(mount) bool) *routeSet {
	s := new(routeSet)
	for _, pattern := range patterns {
		s.add(pattern)
	}
	for _, m := range mounts {
		if mounted(m) {
			s.add(m.pattern)
		}
	}
	return s
}

var (
	publicRoutes  = newRouteSet(httpapi.PublicPatterns(), func(m mount) bool { return m.public })
	processRoutes = newRouteSet(httpapi.ProcessPatterns(), func(mount) bool { return false })
	soapRoutes    = newRouteSet(nil, func(m mount) bool { return m.to == soapService })
	consoleRoutes = newRouteSet(nil, func(m mount) bool { return m.to == consoleFiles })
)
