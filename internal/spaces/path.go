package spaces

import (
	"context"
	"strings"
)

// PathPrefix and a name are the path of a space's base URL.
const PathPrefix = "/spaces/"

// OfPath returns the space that a request's path is for, and the part of the path that
// says so, which is "" for the plain routes. The name may be no valid one.
func OfPath(path string) (name, base string) {
	rest, found := strings.CutPrefix(path, PathPrefix)
	if name, _, _ = strings.Cut(rest, "/"); !found || name == "" {
		return Default, ""
	}
	return name, path[:len(PathPrefix)+len(name)]
}

type basePathKey struct{}

// WithBasePath records what was taken off the front of a request's path.
func WithBasePath(ctx context.Context, base string) context.Context {
	return context.WithValue(ctx, basePathKey{}, base)
}

// BasePath returns what a reply must put between the server's address and a path of its own.
func BasePath(ctx context.Context) string {
	base, _ := ctx.Value(basePathKey{}).(string)
	return base
}
