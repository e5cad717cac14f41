package server

import (
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/tidings/tidings/internal/problem"
)

// checkHost refuses every name but this machine's own and the public one. Another site can point
// its name at 127.0.0.1, and the browser then takes the broker for part of that site.
func (s *sites) checkHost(hostPort string) error {
	host := hostOf(hostPort)
	// No browser leaves the header out, but a load balancer's probe may.
	if host == "" || host == s.publicHost || host == "localhost" || strings.HasSuffix(host, ".localhost") {
		return nil
	}
	if address, err := netip.ParseAddr(host); err == nil && address.IsLoopback() {
		return nil
	}
	return problem.New(problem.Forbidden,
		"a broker with no token answers only to localhost and loopback addresses, not to %.100q; start it with --token to use another name", hostPort)
}

func hostOf(hostPort string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: hostPort}).Hostname()), ".")
}

var errOtherSite = problem.New(problem.Forbidden,
	"pages of other sites may not call this broker; --allow-origin admits a site, and --public-url names the broker's own behind a proxy")

// checkOrigin refuses what a browser sends for another site's page, reads
// included, except for following a link to the console. It admits the sites
// that are allowed by name, and with wildcard those that anyOrigin allows.
func (s *sites) checkOrigin(r *http.Request, wildcard bool) error {
	if origin := r.Header.Get("Origin"); origin != "" {
		if s.lists(origin) && origin != anyOrigin || wildcard && s.lists(anyOrigin) {
			return nil
		}
		if _, host, _ := strings.Cut(origin, "://"); origin != s.publicOrigin && (host == "" || !strings.EqualFold(host, r.Host)) {
			return errOtherSite
		}
	}
	switch r.Header.Get("Sec-Fetch-Site") {
	case "", "same-origin", "none":
		return nil
	}
	if r.Header.Get("Sec-Fetch-Dest") == "document" && publicRoutes.has(r) {
		return nil
	}
	return errOtherSite
}
