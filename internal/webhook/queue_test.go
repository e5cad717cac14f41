package webhook_test

import (
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/webhook"
)

func TestASlowOrFailingRequestHoldsUpOnlyItsKey(t *testing.T) {
	t.Parallel()
	var (
		mu    sync.Mutex
		taken []uint64
	)
	unstuck := make(chan struct{})
	e := listen(t, func(w http.ResponseWriter, r *http.Request, got []client.Notification) {
		switch got[0].Seq {
		case 1:
			select {
			case <-unstuck:
			case <-r.Context().Done():
				return
			}
		case 2:
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		mu.Lock()
		defer mu.Unlock()
		taken = append(taken, got[0].Seq)
	})
	want := func(seqs ...uint64) {
		t.Helper()
		mu.Lock()
		defer mu.Unlock()
		if !slices.Equal(taken, seqs) {
			t.Fatalf("the endpoint took %v, want %v", taken, seqs)
		}
	}
	n := start(t, t.TempDir(), webhook.Options{})
	n.subscribe("s", client.Consumer{URL: e.url}, client.Policy{OrderBy: "a"})
	must(n.PublishBody(t.Context(), client.Body{Data: []byte(`{"a":1}{"a":2}{"a":3}{"a":1}{"a":2}{"a":3}`)}))
	n.await("s", "the third key", func(s client.Subscription) bool { return s.Backlog == 4 })
	want(3, 6)
	close(unstuck)
	n.await("s", "the first key", func(s client.Subscription) bool { return s.Backlog == 2 })
	want(3, 6, 1, 4)
}

func TestBatchesWithTheSameEndsHaveTheirOwnIDs(t *testing.T) {
	t.Parallel()
	e := listen(t, func(w http.ResponseWriter, _ *http.Request, got []client.Notification) {
		if len(got) == 2 {
			w.WriteHeader(http.StatusGone)
		}
	})
	n := start(t, t.TempDir(), webhook.Options{})
	n.subscribe("s", client.Consumer{URL: e.url, Batch: 2}, client.Policy{OrderBy: "a"})
	must(n.PublishBody(t.Context(), client.Body{Data: []byte(`{"a":1}{"a":2}{"a":1}`)}))
	n.await("s", "a pause", func(s client.Subscription) bool { return s.PauseReason != "" && s.InDoubt == 0 })
	e.mu.Lock()
	defer e.mu.Unlock()
	at := slices.IndexFunc(e.seqs, func(seqs []uint64) bool { return slices.Equal(seqs, []uint64{1, 3}) })
	if at < 0 || e.ids[at] == "msg_"+must(n.Get(t.Context(), "s")).ID+"_1_3" {
		t.Errorf("%v have the ids %v, and one is that of the seqs 1 to 3", e.seqs, e.ids)
	}
}
