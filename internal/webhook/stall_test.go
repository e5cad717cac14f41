package webhook_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/webhook"
)

func TestRequestsThatAreStuckFromTheStartHoldUpNoOthers(t *testing.T) {
	t.Parallel()
	const stuck, well = 9, 20
	e := listen(t, func(_ http.ResponseWriter, r *http.Request, got []client.Notification) {
		if got[0].Seq <= stuck {
			<-r.Context().Done()
		}
	})
	// Nothing times out here, so a key that waited for a slot would never come.
	n := start(t, t.TempDir(), webhook.Options{Timeout: time.Hour, Grace: time.Millisecond})
	n.subscribe("keyed", client.Consumer{URL: e.url + "/keyed"}, client.Policy{OrderBy: "a"})
	var body []byte
	for i := range stuck + well {
		body = fmt.Appendf(body, `{"a":%d}`, i)
	}
	must(n.PublishBody(t.Context(), client.Body{Data: body}))
	n.await("keyed", "the other keys", func(s client.Subscription) bool { return s.Backlog == stuck })
}
