package httpapi

import (
	"context"
	"net/http"
	"slices"

	"github.com/tidings/tidings/internal/problem"
)

// ProcessPatterns returns the http.ServeMux patterns of the routes that NewProcess serves.
func ProcessPatterns() (patterns []string) {
	for _, r := range new(api).routes() {
		if r.process && !slices.Contains(patterns, r.path) {
			patterns = append(patterns, r.path)
		}
	}
	return patterns
}

// NewProcess returns the handler of the routes that need no broker, for when the
// space default is not open on this node. It needs o.Spaces and o.Exporter, and mounts
// nothing. It also answers a stranger on the public routes, as a space with no sources would.
func NewProcess(o Options) http.Handler {
	a := &api{Options: o.withDefaults(), mounted: http.NewServeMux()}
	return a.handlerOf(slices.DeleteFunc(a.routes(), func(r route) bool { return !r.process && !r.allSpaces && !r.public }))
}

func (a *api) checkReady(ctx context.Context) error {
	ready := a.Spaces.Ready
	if a.broker != nil {
		ready = a.broker.Ready
	}
	if err := ready(ctx); err != nil {
		return problem.New(problem.Unavailable, "the broker is not ready: %w", err)
	}
	return nil
}
