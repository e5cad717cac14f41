package httpapi

import (
	"net/http"
	"time"

	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/limit"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/subscription"
)

const propagateParameter = "propagate"

// propagationWait reads how long a request may wait for a subscription to hold at every
// linked site. It comes before any change, so that a mistake in it changes nothing.
func propagationWait(r *http.Request) (time.Duration, error) {
	if r.URL.RawQuery == "" {
		return 0, nil
	}
	query := queryOf(r)
	text := query.Get(propagateParameter)
	if !query.Has(propagateParameter) || text == "0" {
		return 0, nil
	}
	wait, err := publication.ParseDuration(text)
	if err != nil || wait < 0 || wait > broker.MaxPropagationWait {
		return 0, invalid("%q must be a duration of at most %s, such as 10s, not %.40q",
			propagateParameter, publication.FormatDuration(broker.MaxPropagationWait), text)
	}
	return wait, limit.Stay(r.Context())
}

// awaitPropagation must not be called while the request's body is still in memory.
func (a *api) awaitPropagation(r *http.Request, status *subscription.Status, wait time.Duration) {
	if wait > 0 {
		limit.DoneWithBody(r.Context())
		a.broker.Federation().AwaitPropagation(r.Context(), status, wait)
	}
}

func (a *api) get(w http.ResponseWriter, r *http.Request) error {
	wait, err := propagationWait(r)
	if err == nil {
		err = a.readFields(w, r, nil, nil)
	}
	if err != nil {
		return err
	}
	status, err := a.broker.Get(r.Context(), r.PathValue("name"))
	if err == nil && wait > 0 && !status.Propagated {
		a.awaitPropagation(r, &status, wait)
		status, err = a.broker.Get(r.Context(), r.PathValue("name")) // it may have changed meanwhile
	}
	if err != nil {
		return err
	}
	return a.replyStatus(w, http.StatusOK, &status, nil)
}
