package httpapi

import (
	"context"
	"net/http"
	"time"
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
	if err := a.checkReady(ctx); err != nil {
		return err
	}
	return a.reply(w, http.StatusOK, health{"ready"})
}
