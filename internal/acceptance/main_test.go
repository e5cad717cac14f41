package acceptance

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/cli"
	"github.com/tidings/tidings/internal/testkit"
	"github.com/tidings/tidings/internal/testkit/process"
)

func TestMain(m *testing.M) { process.Main(m, cli.Main) }

type node struct {
	*process.Broker
	t *testing.T
}

func serve(t *testing.T, flags ...string) node { return node{process.Serve(t, "", flags...), t} }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %.2000v, want %.2000v", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func codeOf(err error) string {
	if refusal, ok := errors.AsType[*client.Problem](err); ok {
		return refusal.Code
	}
	return fmt.Sprint(err)
}

func (n node) publish(format string, args ...any) client.Published {
	return must(n.PublishBody(n.t.Context(), client.Body{Data: fmt.Appendf(nil, format, args...)}))
}

func (n node) subscribe(d client.Definition) client.Subscription {
	return must(n.Create(n.t.Context(), d))
}

func (n node) status(name string) client.Subscription { return must(n.Get(n.t.Context(), name)) }

// drain pulls and acknowledges until the inbox has caught up.
func (n node) drain(inbox string) (all []client.Notification) {
	for receipt := ""; ; {
		pulled := must(n.Pull(n.t.Context(), inbox, client.PullRequest{Max: 10_000, Ack: receipt}))
		if all, receipt = append(all, pulled.Notifications...), pulled.Receipt; receipt == "" && pulled.CaughtUp {
			return all
		}
	}
}

// await drains an inbox until it has given something.
func (n node) await(inbox string) (all []client.Notification) {
	n.t.Helper()
	testkit.Eventually(n.t, "a notification in "+inbox, func() bool {
		all = n.drain(inbox)
		return len(all) > 0
	})
	return all
}

func (n node) query(r client.WatchRequest) (all []client.Notification) {
	for notification, err := range must(n.Watch(n.t.Context(), r)).All() {
		if must(0, err); notification.Kind != client.End {
			all = append(all, notification)
		}
	}
	return all
}

func (n node) metric(name string) float64 {
	reply := must(http.Get(n.URL + "/metrics")) //nolint:bodyclose // it is closed on the next line
	defer reply.Body.Close()
	found := regexp.MustCompile(`(?m)^` + name + ` (.*)$`).FindSubmatch(must(io.ReadAll(reply.Body)))
	return must(strconv.ParseFloat(string(found[1]), 64))
}

func positions(notifications []client.Notification) (all []uint64) {
	for _, n := range notifications {
		all = append(all, n.Position)
	}
	return all
}

// outline gives each notification as its kind and its seq or seqs.
func outline(notifications []client.Notification) (all []string) {
	for _, n := range notifications {
		if n.Kind == client.Gap {
			all = append(all, fmt.Sprintf("gap %d-%d", n.FirstSeq, n.Seq))
		} else {
			all = append(all, fmt.Sprintf("%s %d", n.Kind, n.Seq))
		}
	}
	return all
}

func field(p client.Publication, name string) any {
	var data map[string]any
	must(0, json.Unmarshal(p.Data, &data))
	return data[name]
}

func wait(span time.Duration) client.Duration { return client.Duration(span) }
