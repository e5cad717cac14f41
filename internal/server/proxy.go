package server

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/spaces"
)

// ownFolders are the first steps of the server's own paths.
var ownFolders = []string{"v1", "console", "wsn", "spaces", "healthz", "readyz", "metrics", "openapi.json"}

// underPrefix serves next at the path of a public URL, whether or not the proxy
// takes that path off, and puts it in front of every redirect and Location.
func underPrefix(public *url.URL, next http.Handler) http.Handler {
	prefix, escaped := strings.TrimRight(public.Path, "/"), strings.TrimRight(public.EscapedPath(), "/")
	if prefix == "" {
		return next
	}
	// A prefix that looks like one of the server's own paths must be taken off by the proxy.
	first, _, _ := strings.Cut(prefix[1:], "/")
	recognisable, stripped := !slices.Contains(ownFolders, first), http.StripPrefix(prefix, next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w = &prefixedReply{w, escaped}
		switch rest, found := strings.CutPrefix(r.URL.Path, prefix); {
		case !found || !recognisable:
			next.ServeHTTP(w, r)
		case rest == "": // the console's relative addresses need the slash
			http.Redirect(w, r, "/", http.StatusFound)
		case rest[0] == '/':
			stripped.ServeHTTP(w, r)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// underBase takes a space's base off a request's path, and puts it back in the reply's addresses.
func underBase(w http.ResponseWriter, r *http.Request, base string) (http.ResponseWriter, *http.Request) {
	address := *r.URL
	address.Path = address.Path[len(base):]
	address.RawPath = strings.TrimPrefix(address.RawPath, base) // it is ignored unless it then spells Path
	r = r.WithContext(spaces.WithBasePath(r.Context(), base))
	r.URL = &address
	return &prefixedReply{w, (&url.URL{Path: base}).EscapedPath()}, r
}

// A prefixedReply adds a prefix to a Location that is a path from the root.
type prefixedReply struct {
	http.ResponseWriter
	prefix string
}

func (r *prefixedReply) WriteHeader(status int) {
	if location := r.Header().Get("Location"); strings.HasPrefix(location, "/") {
		r.Header().Set("Location", r.prefix+location)
	}
	r.ResponseWriter.WriteHeader(status)
}

func (r *prefixedReply) Unwrap() http.ResponseWriter { return r.ResponseWriter }
