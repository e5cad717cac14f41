package server

import (
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/tidings/tidings/internal/problem"
)

// checkHost refuses every name but this machine's own. Another site can point
// its name at 127.0.0.1, and the browser then takes the broker for part of that site.
func checkHost(hostPort string) error {
	host := strings.TrimSuffix(strings.ToLower((&url.URL{Host: hostPort}).Hostname()), ".")
	// No browser leaves the header out, but a load balancer's probe may.
	if host == "" || host == "localhost" || strings.HasSuffix(host, ".localhost") {
		return nil
	}
	if address, err := netip.ParseAddr(host); err == nil && address.IsLoopback() {
		return nil
	}
	return problem.New(problem.Forbidden,
		"a broker with no token answers only to localhost and loopback addresses, not to %.100q; start it with --token to use another name", hostPort)
}

var errOtherSite = problem.New(problem.Forbidden, "pages of other sites may not call this broker")

// checkOrigin refuses what a browser sends for another site's page, reads
// included, except for following a link to the console.
func checkOrigin(r *http.Request) error {
	if origin := r.Header.Get("Origin"); origin != "" {
		if _, host, _ := strings.Cut(origin, "://"); host == "" || !strings.EqualFold(host, r.Host) {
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
