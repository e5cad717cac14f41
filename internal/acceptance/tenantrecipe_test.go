package acceptance

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/testkit"
)

// signUp returns a token, for a customer who will call the broker itself.
func signUp(ctx context.Context, admin *client.Client, customer int) (client.Token, error) {
	return admin.CreateToken(ctx, client.TokenRequest{
		Name:   fmt.Sprintf("customer-%d", customer),
		Scopes: []string{"publish", "subscribe"},
		Filter: fmt.Sprintf("[customer, =, %d]", customer),
		Limits: client.Limits{Subscriptions: 20, PublicationsPerSecond: 100, Watches: 5, HoldingBytes: 1 << 20},
	})
}

// addAlert takes any text as the filter. All customers' matches come to the backend's one inbox.
func addAlert(ctx context.Context, admin *client.Client, customer int, filter string) (client.Subscription, error) {
	return admin.Create(ctx, client.Definition{
		Filter:   filter,
		Owner:    fmt.Sprintf("customer-%d", customer),
		Labels:   client.NewLabels(map[string]string{"customer": strconv.Itoa(customer)}),
		Consumer: client.Consumer{Inbox: "alerts"},
	})
}

// hostileFilters are written by customer 1 to get at customer 2, or would break out of spliced text.
var hostileFilters = []string{
	`[n, >, 0]`,
	`[n, >, 0] || [customer, =, 2]`,
	`[n, >, 0] # [customer, =, 1]`,
	`[n, >, 0] & [customer, =, 2]`,
	`[customer, =, $A] & [customer, >, $A]`,
	`[n, >, 0], [customer, !=, 1]`,
	`[customer, !=, 1]`,
	`[n, >, 0]) || ([customer, =, 2]`,
	`[n, >, 0] || [secret, eq, "`,
}

func TestTheRecipeServes300Tenants(t *testing.T) {
	t.Parallel()
	source := must(os.ReadFile(filepath.Join(testkit.Root(t), "internal", "acceptance", "tenantrecipe_test.go")))
	if !strings.Contains(string(source), testkit.ManualBlock(t, "tenants.md", "go")) {
		t.Fatal("the recipe in the manual is not the one in this file")
	}
	const customers = 300
	n, ctx := serveWithToken(t), t.Context()
	var (
		secrets [customers + 1]string
		alerts  [customers + 1][]string
		wg      sync.WaitGroup
	)
	for first := range 20 {
		wg.Go(func() {
			for customer := first + 1; customer <= customers; customer += 20 {
				secrets[customer] = must(signUp(ctx, n.Client, customer)).Secret
				for _, filter := range hostileFilters {
					if alert, err := addAlert(ctx, n.Client, customer, filter); err == nil {
						alerts[customer] = append(alerts[customer], alert.Name)
					} else if codeOf(err) != "invalid_filter" {
						t.Error(err)
					}
				}
			}
		})
	}
	wg.Wait()
	customerOf := map[string]string{}
	var lines strings.Builder
	for customer := 1; customer <= customers; customer++ {
		fmt.Fprintf(&lines, `{"customer":%d,"n":1}`+"\n", customer)
		for _, name := range alerts[customer] {
			customerOf[name] = strconv.Itoa(customer)
		}
	}
	must(n.PublishBody(ctx, client.Body{Data: []byte(lines.String()), ContentType: "application/x-ndjson"}))

	served := map[string]bool{}
	for _, match := range n.drain("alerts") {
		customer := customerOf[match.Subscription]
		equal(t, "the label", match.Labels.Map()["customer"], customer)
		for _, p := range match.Publications {
			equal(t, "whose publication "+match.Subscription+" got", fmt.Sprint(field(p, "customer")), customer)
			served[customer] = true
		}
	}
	equal(t, "customers served", len(served), customers)

	first := n.as(secrets[1])
	equal(t, "its own query", positions(first.everyMatch(hostileFilters[1])), []uint64{1})
	_, err := first.Pull(ctx, "alerts", client.PullRequest{})
	equal(t, "pulling the backend's inbox", codeOf(err), "forbidden")
	_, err = first.Get(ctx, alerts[2][0])
	equal(t, "reading another's subscription", codeOf(err), "not_found")
}
