package acceptance

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/testkit"
)

func (n node) chain(name, filter string, template client.Template) {
	n.subscribe(client.Definition{Name: name, Filter: filter, Consumer: client.Consumer{Publish: true, Template: template}})
}

func (n node) deadLetters(name string) (all []client.Notification) {
	for letter, err := range n.DeadLetters(n.t.Context(), name) {
		all = append(all, must(letter, err))
	}
	return all
}

func TestAChainPublishesEachMatchOnceThroughCrashes(t *testing.T) {
	t.Parallel()
	const crashes, each = 3, 3000
	n := serve(t)
	// With one attempt, a crash that was charged would make a dead letter.
	for step := range 2 {
		n.subscribe(client.Definition{
			Name: fmt.Sprint("step-", step), Filter: fmt.Sprintf("[step,eq,%d]", step), Policy: client.Policy{MaxAttempts: 1},
			Consumer: client.Consumer{Publish: true, Template: client.Template(fmt.Sprintf(`{"step":%d,"id":"{{data.id}}"}`, step+1))},
		})
	}
	for crash := range crashes {
		var body strings.Builder
		for i := range each {
			fmt.Fprintf(&body, `{"step":0,"id":%d}`+"\n", crash*each+i)
		}
		n.publish("%s", &body)
		n.Crash()
	}
	n.awaitAcknowledged("step-1", crashes*each)
	n.Crash() // so that they are read from the journal
	results := n.query(client.WatchRequest{Filter: "[step,eq,2]", From: "earliest", Until: "now"})
	equal(t, "results", len(results), crashes*each)
	for i, result := range results {
		equal(t, "a result", string(result.Publications[0].Data), fmt.Sprintf(`{"step":2,"id":%d}`, i))
	}
}

func TestDepthSurvivesARestartInAPatternThatHoldsTheParent(t *testing.T) {
	t.Parallel()
	n := serve(t)
	for step := range 8 {
		n.chain(fmt.Sprint("step-", step), fmt.Sprintf("[step,eq,%d]", step), client.Template(fmt.Sprintf(`{"step":%d}`, step+1)))
	}
	n.chain("join", "[step,eq,8] -> [fresh,eq,true]", `{"joined":true}`)
	n.publish(`{"step":0}`)
	n.awaitAcknowledged("step-7", 1)
	// This much makes it leave a snapshot as it stops.
	n.publish(`{"padding":%q} {"padding":%[1]q}`, strings.Repeat("x", 700<<10))
	n.Stop()
	n.Start()
	n.publish(`{"fresh":true}`)
	testkit.Eventually(t, "a dead letter", func() bool { return n.status("join").DeadLetters == 1 })
	if reason := n.deadLetters("join")[0].Error; !strings.Contains(reason, "depth 9") {
		t.Errorf("its reason is %q", reason)
	}
}
