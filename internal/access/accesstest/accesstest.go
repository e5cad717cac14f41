// Package accesstest lets a test call a front end with no server before it.
package accesstest

import (
	"net/http"

	"github.com/tidings/tidings/internal/access"
)

// AsOperator serves a front end with full access, as a server with no token does.
func AsOperator(h http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h.ServeHTTP(w, r.WithContext(access.AsOperator(r.Context())))
	})
}
