package server

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/tidings/tidings/internal/problem"
)

// anyOrigin admits every site's pages, which must then bring a token or a ticket.
const anyOrigin = "*"

// sites knows the broker's public address, and which other sites' pages may call it.
type sites struct {
	// publicOrigin and publicHost are "" if there is no public URL.
	publicOrigin, publicHost string
	allowed                  []string
}

func newSites(public *url.URL, allow []string) (s sites, err error) {
	if public.Host != "" {
		s.publicOrigin, s.publicHost = originOf(public), hostOf(public.Host)
	}
	for _, text := range allow {
		origin, err := parseOrigin(strings.TrimSpace(text))
		if err != nil {
			return s, err
		}
		s.allowed = append(s.allowed, origin)
	}
	return s, nil
}

// parseOrigin refuses what no browser would send, since that would quietly admit nobody.
func parseOrigin(text string) (string, error) {
	if text == anyOrigin {
		return text, nil
	}
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Scheme == "" || u.Hostname() == "" || u.User != nil:
		return "", problem.New(problem.InvalidRequest, "--allow-origin takes a scheme and a host, such as https://app.example.com, not %q", text)
	case strings.ContainsFunc(u.Host, func(c rune) bool { return c == '*' || c > unicode.MaxASCII }):
		return "", problem.New(problem.InvalidRequest, "--allow-origin takes each host in full, and in ASCII as browsers send it (xn--…), not %q", text)
	case strings.Trim(u.Path, "/") != "" || strings.ContainsAny(text, "?#"):
		return "", problem.New(problem.InvalidRequest, "--allow-origin admits a whole site, so write %s, not %q", originOf(u), text)
	}
	return originOf(u), nil
}

// originOf spells a URL's origin as a browser does.
func originOf(u *url.URL) string {
	host := strings.ToLower(u.Host)
	switch u.Scheme {
	case "http":
		host = strings.TrimSuffix(host, ":80")
	case "https":
		host = strings.TrimSuffix(host, ":443")
	}
	return u.Scheme + "://" + host
}

func (s *sites) lists(origin string) bool { return slices.Contains(s.allowed, origin) }

// share lets an admitted page read the reply, be it a success or a refusal. It
// never allows credentials, so no page reads with a password that the browser remembers.
func (s *sites) share(w http.ResponseWriter, r *http.Request) (shared bool) {
	if len(s.allowed) == 0 {
		return false
	}
	header, origin := w.Header(), r.Header.Get("Origin")
	header.Add("Vary", "Origin")
	if origin == "" || !s.lists(origin) && !s.lists(anyOrigin) {
		return false
	}
	header.Set("Access-Control-Allow-Origin", origin)
	header.Set("Access-Control-Expose-Headers", "Allow, ETag, Location, Retry-After, Tidings-Ended, Tidings-Warnings, WWW-Authenticate")
	return true
}

func isPreflight(r *http.Request) bool {
	return r.Method == http.MethodOptions && r.Header.Get("Origin") != "" && r.Header.Get("Access-Control-Request-Method") != ""
}

// answerPreflight allows any request, since it will be judged when it comes. It
// needs no token and no open broker, so that the page can read the real refusal.
func answerPreflight(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Access-Control-Allow-Methods", "GET, HEAD, POST, PUT, PATCH, DELETE")
	header.Set("Access-Control-Max-Age", "600")
	header.Add("Vary", "Access-Control-Request-Headers")
	if asked := r.Header.Values("Access-Control-Request-Headers"); len(asked) > 0 {
		header.Set("Access-Control-Allow-Headers", strings.Join(asked, ", "))
	}
	if r.Header.Get("Access-Control-Request-Private-Network") == "true" {
		header.Set("Access-Control-Allow-Private-Network", "true")
	}
	w.WriteHeader(http.StatusNoContent)
}
