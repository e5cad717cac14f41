//go:build linux

package faults

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/testkit"
	"github.com/tidings/tidings/internal/testkit/process"
)

// ask takes pairs of a header's name and value, and returns the reply as text.
func (n *node) ask(method, path, body string, headers ...string) string {
	request := must(http.NewRequestWithContext(n.t.Context(), method, "http://"+n.address+path, strings.NewReader(body)))
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		n.t.Fatal(err)
	}
	defer reply.Body.Close()
	text := bytes.NewBufferString(reply.Status + "\n")
	_ = reply.Header.Write(text)
	must(io.Copy(text, reply.Body))
	return text.String()
}

func TestAMemberServesASpaceThatItDoesNotHold(t *testing.T) {
	testkit.Long(t)
	t.Parallel()
	const token, bearer = "the-token-of-the-operator", "Bearer the-token-of-the-operator"
	c := newClusterOf(t, 4, 0, "--token", token, "--public-url", "http://localhost/events", "--allow-origin", "https://app.example")
	c.Client = must(client.New(c.servers(0), client.WithToken(token)))
	c.start()
	c.insist("making eu", func(ctx context.Context) error {
		_, err := c.PutSpace(ctx, "eu", client.SpaceSettings{})
		return err
	})
	c.awaitSettled()
	var outsider *node
	for _, n := range c.nodes {
		if !slices.ContainsFunc(must(c.Cluster(t.Context())).Spaces[1].Replicas, func(r client.Replica) bool { return r.Member == n.name }) {
			outsider = n
		}
	}
	eu := outsider.in("eu")
	eu.Client = must(client.New(eu.address, client.WithToken(token)))
	testkit.Eventually(t, "eu to be served", eu.isReady)

	watch := must(eu.Watch(t.Context(), client.WatchRequest{Filter: everything}))
	wantWords(t, eu.ask(http.MethodPost, "/v1/subscriptions", `{"name":"all","filter":"`+everything+`"}`, "Authorization", bearer, "Content-Type", "application/json"),
		"201", "Location: /events/spaces/eu/v1/subscriptions/all\r")
	items := publish(t, eu.Client, 1, 3)
	drain(t, eu.Client, "all", 3)
	for _, want := range items {
		n := must(watch.Next())
		for n.Kind != client.Match {
			n = must(watch.Next())
		}
		if itemOf(n) != want {
			t.Fatalf("the watch gave %s, not %v", n.Raw, want)
		}
	}
	backup := filepath.Join(t.TempDir(), "backup")
	process.Run(t, "", "backup", backup, "--server", eu.address, "--token", token)
	process.Run(t, "", "restore", backup, "--data", filepath.Join(t.TempDir(), "data"))

	wantWords(t, outsider.ask(http.MethodGet, "/v1/spaces/eu", "", "Authorization", bearer), `"position":3`)
	wantWords(t, eu.ask(http.MethodGet, "/v1/subscriptions", "", "Tidings-Entrance", "member"), "401")
	wantWords(t, outsider.in("typo").ask(http.MethodGet, "/v1/subscriptions", "", "Authorization", bearer), "404", "no space named")

	t.Log("with the holders frozen, each kind of caller is refused in its own way")
	for _, n := range c.others(outsider) {
		n.signal(syscall.SIGSTOP)
	}
	var callers sync.WaitGroup
	want := func(reply string, words ...string) {
		for _, word := range words {
			if !strings.Contains(reply, word) {
				t.Errorf("%q is missing from: %s", word, reply)
			}
		}
	}
	callers.Go(func() {
		want(eu.ask(http.MethodGet, "/v1/subscriptions", "", "Authorization", bearer, "Origin", "https://app.example"),
			"503", `"unavailable"`, "Access-Control-Allow-Origin: https://app.example")
	})
	callers.Go(func() {
		want(eu.ask(http.MethodGet, "/v1/watch?filter=%5Ba,eq,1%5D", "", "Authorization", bearer, "Accept", "text/event-stream"), "200", "retry: ", `"status":503`)
	})
	callers.Go(func() {
		want(eu.ask(http.MethodPost, "/wsn", "<x/>", "Authorization", bearer, "Content-Type", "text/xml"), "Fault")
	})
	callers.Wait()
}
