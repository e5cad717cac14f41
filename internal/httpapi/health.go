package httpapi

import (
	"context"
	"net/http"
	"time"

	"github.com/tidings/tidings/internal/problem"
)

// readyTimeout keeps a probe from hanging on a node that has lost its peers.
const readyTimeout = 2 * time.Second

type health struct {
	Status string `json:"status"`
}

func (a *api) alive(w http.ResponseWriter, _ *http.Request) error {
	return a.reply(w, http.StatusOK, health{"alive"})
}

func (a *api) ready(w http.ResponseWriter, r *http.Request) error {
	ctx, cancel := context.WithTimeout(r.Context(), readyTimeout)
	defer cancel()
	if err := a.broker.Ready(ctx); err != nil {
		return problem.New(problem.Unavailable, "the broker is not ready: %w", err)
	}
	return a.reply(w, http.StatusOK, health{"ready"})
}
