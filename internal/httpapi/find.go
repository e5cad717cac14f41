package httpapi

import (
	"net/url"
	"strings"

	"github.com/tidings/tidings/internal/subscription"
)

const maxSearchBytes = 1024

// readQuery reads the parameters that select subscriptions.
func readQuery(query url.Values) (subscription.Query, error) {
	q := subscription.Query{
		Prefix: query.Get("prefix"), Search: query.Get("search"), State: subscription.State(query.Get("state")),
		Failing: query.Get("failing") == "true", Owner: query.Get("owner"), Set: query.Get("set"),
		Reverse: query.Get("reverse") == "true",
	}
	switch {
	case q.State != "" && q.State != subscription.Active && q.State != subscription.Paused && q.State != subscription.Ended:
		return q, invalid(`"state" must be active, paused or ended, not %.40q`, q.State)
	case query.Get("failing") != "" && !q.Failing:
		return q, invalid(`"failing" must be true, not %.40q; leave it out to list the others too`, query.Get("failing"))
	case query.Get("reverse") != "" && query.Get("reverse") != "false" && !q.Reverse:
		return q, invalid(`"reverse" must be true or false, not %.40q`, query.Get("reverse"))
	case len(q.Search) > maxSearchBytes:
		return q, invalid(`"search" has at most %d bytes`, maxSearchBytes)
	case len(query["label"]) > subscription.MaxLabels:
		return q, invalid("a subscription has at most %d labels", subscription.MaxLabels)
	}
	for _, text := range query["label"] {
		name, value, found := strings.Cut(text, "=")
		if !found {
			return q, invalid(`"label" must be NAME=VALUE, not %.40q`, text)
		}
		label, err := subscription.NewLabels(map[string]string{name: value})
		if err != nil {
			return q, err
		}
		q.Labels = append(q.Labels, label)
	}
	return q, nil
}
