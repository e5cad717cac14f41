package httpapi

import (
	"net/http"

	"github.com/tidings/tidings/client"
)

func (a *api) held(w http.ResponseWriter, r *http.Request) error {
	limit, err := pageLimit(queryOf(r))
	if err != nil {
		return err
	}
	held, err := a.broker.Held(r.Context(), r.PathValue("name"), limit)
	if err != nil {
		return err
	}
	wire := client.Held{
		Position: held.Position, Lag: held.Lag, Terms: append([]string{}, held.Terms...),
		Holding: held.Holding, Total: held.Total, Partial: held.Partial, Keys: make([]client.HeldKey, len(held.Keys)),
	}
	for i, k := range held.Keys {
		wire.Keys[i] = client.HeldKey{
			Variables: k.Variables, Values: k.Values, Have: k.Have, Need: k.Need, Filled: k.Filled, Next: k.Next,
			Deadline: wireTime(k.Deadline), Count: k.Count, Waiting: k.Waiting, Positions: k.Positions,
		}
	}
	return a.reply(w, http.StatusOK, &wire)
}
