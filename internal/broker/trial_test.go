package broker_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/subscription"
)

func TestATestEventHasTheVariablesAndValuesThatItGives(t *testing.T) {
	var got string
	b, ctx := openRaised(t, broker.Options{
		CheckWebhook: func(*subscription.Webhook) error { return nil },
		PostWebhook: func(_ context.Context, d *broker.Delivery) broker.Outcome {
			got = string(d.Notifications[0].Variables) + string(d.Notifications[0].Values)
			return broker.Outcome{}
		},
	}), operator(t)
	const data = `{"e":"b","u":"A\"n","n":2.5,"id":12345678901234567890,"ok":true,"tags":[1,2]}`
	for i, c := range [][2]string{
		{`[e,eq,b]`, ``},
		{`[e,eq,a][u,eq,$U]`, ``},
		{`[u,eq,$U][id,eq,$I][ok,eq,$K]`, `{"U":"A\"n","I":12345678901234567890,"K":true}`},
		{`[lower(u),eq,$U][tags,eq,$T][none,eq,$N]`, `{"U":"a\"n"}`},
		{`[e,eq,a][u,eq,$U][n,eq,$N] -> [e,eq,b][u,eq,$U] within 1m`, `{"U":"A\"n"}`},
		{`[e,eq,b][u,eq,$U] -> [e,eq,b][n,eq,$U] within 1m`, `{"U":2.5}`},
		{`[e,eq,a] having count() > 3 within 1m`, ``},
		{`[e,eq,b] having count() > 3 within 1m`, `{"count()":1}`},
		{
			`[u,eq,$U][n,eq,$N] having sum($N) > 9 and distinct($U) > 1 and max($U) > 1 and oldest($N) > 1 within 1m`,
			`{"U":"A\"n","N":2.5}{"sum($N)":2.5,"distinct($U)":1,"max($U)":null,"oldest($N)":2.5}`,
		},
	} {
		d := define(fmt.Sprint("s", i), c[0], "")
		d.Consumer.Webhook = &subscription.Webhook{URL: "https://example.com"}
		must(b.Create(ctx, d))
		if must(b.SendTest(ctx, d.Name, []byte(data))); got != c[1] {
			t.Errorf("%s: got %s, want %s", c[0], got, c[1])
		}
	}
}
