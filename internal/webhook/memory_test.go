package webhook_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/webhook"
)

// Together they are several times a pool's memory, so any that was not given back would stop the rest.
func TestLargeAndSmallDeliveriesShareLittleMemory(t *testing.T) {
	const subscriptions, endpoints, pairs = 40, 8, 2
	e := listen(t, accept)
	n := start(t, t.TempDir(), webhook.Options{MemoryBytes: 1})
	for i := range subscriptions {
		var policy client.Policy
		if i%3 == 0 {
			policy.Ordered = client.No
		}
		n.subscribe(fmt.Sprint("s", i), client.Consumer{URL: fmt.Sprint(e.url, "/", i%endpoints)}, policy)
	}
	pair := fmt.Sprintf(`{"a":"%s"}{"a":1}`, strings.Repeat("x", 900_000))
	must(n.PublishBody(t.Context(), client.Body{Data: []byte(strings.Repeat(pair, pairs))}))
	for i := range subscriptions {
		n.awaitAcknowledged(fmt.Sprint("s", i), 2*pairs)
	}
	if got := e.requests.Load(); got != 2*pairs*subscriptions {
		t.Errorf("%d requests were made", got)
	}
}
