package state_test

import (
	"testing"
	"time"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/subscription"
)

// A feed's deadline counts only on the nodes where it is live, so it must not decide the order.
func TestLedgersFallDueInTheOrderOfTheirOwnDeadlines(t *testing.T) {
	alone(t, level.Latest, roomyQueues, func(w *world, n *node) {
		const absence, plain = "{[k,eq,a] -> ![k,eq,b]} within 1s", "[k,eq,a]"
		later, sooner := w.subscribe("", define("later", absence, "later")), w.subscribe("", define("sooner", plain, "sooner"))
		w.store(1, `{"k":"a"}`)
		w.elapse(2 * time.Second)
		n.take("later", 1)
		n.take("sooner", 1)
		w.store(1, `{"k":"a"}`)
		change := func(number uint64, filter string, wait time.Duration) int64 {
			return w.append(&entry.Change{Number: number, Base: 1, Spec: define("", filter, "new").Spec, Handover: subscription.ExactlyOnce, Wait: wait}).Time
		}
		second, first := change(later, absence, 10*time.Second), change(sooner, plain, 5*time.Second)
		if w.elapse(time.Minute); len(n.resolutions) != 2 || n.resolutions[0].Ticket != first || n.resolutions[1].Ticket != second {
			failf("the changes of %d and %d end as %+v", first, second, n.resolutions)
		}
	})
}
