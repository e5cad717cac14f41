package httpapi

import (
	"context"
	"net/http"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/attempt"
	"github.com/tidings/tidings/internal/subscription"
)

// endpointRoutes are for those who look after a subscription's endpoint.
func (a *api) endpointRoutes() []route {
	const one = "/v1/subscriptions/{name}"
	routes := []route{{
		method: http.MethodGet, path: one + "/attempts", handle: a.attempts,
		id: "listAttempts", summary: "List a webhook's latest attempts, newest first", reply: asJSON(client.AttemptList{}),
	}, {
		method: http.MethodPost, path: one + "/test", handle: a.sendTest,
		id: "sendTest", summary: "Send a publication to a webhook as a match, and store nothing",
		request: asJSON(client.TestRequest{}), reply: asJSON(client.Attempt{}),
	}, {
		method: http.MethodPost, path: one + "/replay", handle: a.replay,
		id: "replay", summary: "Send the matches of a past range again, under new seqs",
		request: asJSON(client.ReplayRequest{}), reply: asJSON(client.Subscription{}),
	}, {
		method: http.MethodDelete, path: one + "/replay", handle: a.counted(a.broker.StopReplays),
		id: "stopReplays", summary: "End the replays that have yet to finish", reply: asJSON(client.Counted{}),
	}, {
		method: http.MethodDelete, path: one + "/dead-letters", handle: a.counted(a.broker.DiscardDeadLetters),
		id: "discardDeadLetters", summary: "Drop all the dead letters", reply: asJSON(client.Counted{}),
	}}
	for i := range routes {
		routes[i].status, routes[i].scope = http.StatusOK, access.Subscribe
	}
	return routes
}

func (a *api) attempts(w http.ResponseWriter, r *http.Request) error {
	attempts, err := a.broker.Attempts(r.Context(), r.PathValue("name"))
	if err != nil {
		return err
	}
	list := client.AttemptList{Attempts: make([]client.Attempt, len(attempts))}
	for i := range attempts {
		list.Attempts[i] = wireAttempt(&attempts[i])
	}
	return a.reply(w, http.StatusOK, list)
}

func wireAttempt(a *attempt.Attempt) client.Attempt {
	return client.Attempt{
		Time: wireTime(a.Time), Seq: a.Seq, LastSeq: a.LastSeq, Status: a.Status, Duration: client.Duration(a.Duration.Round(time.Microsecond)),
		Answer: a.Answer, AnswerWithheld: a.Private, Error: a.Error,
	}
}

func (a *api) sendTest(w http.ResponseWriter, r *http.Request) error {
	var data []byte
	err := a.readFields(w, r, []string{"publication"}, func(f field) (err error) {
		data, err = readPublication(f)
		return err
	})
	if err != nil {
		return err
	}
	if data == nil {
		return invalid(`the request needs a "publication"`)
	}
	made, err := a.broker.SendTest(r.Context(), r.PathValue("name"), data)
	if err != nil {
		return err
	}
	return a.reply(w, http.StatusOK, wireAttempt(&made))
}

func (a *api) replay(w http.ResponseWriter, r *http.Request) error {
	var from, until subscription.Bound
	err := a.readFields(w, r, []string{"from", "until"}, func(f field) (err error) {
		if f.name == "from" {
			from, err = readBound(f)
		} else {
			until, err = readBound(f)
		}
		return err
	})
	if err != nil {
		return err
	}
	if from.Kind == subscription.Unbounded {
		return invalid(`a replay needs a "from": earliest, an instant, a time ago (-15m) or a position (@41)`)
	}
	status, err := a.broker.Replay(r.Context(), r.PathValue("name"), from, until)
	if err != nil {
		return err
	}
	return a.replyStatus(w, http.StatusOK, &status, nil)
}

// counted serves a call that takes only a subscription's name, and does many things.
func (a *api) counted(call func(context.Context, string) (int, error)) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		// A body that names some must not be taken to mean all.
		if err := a.readFields(w, r, nil, nil); err != nil {
			return err
		}
		count, err := call(r.Context(), r.PathValue("name"))
		if err != nil {
			return err
		}
		return a.reply(w, http.StatusOK, client.Counted{Count: count})
	}
}
