//go:build linux

package isolation

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/testkit"
)

const letterBytes = 1_000_000

// failDeliveries publishes to a subscription that allows one attempt, and has them all become dead letters.
func (b *broker) failDeliveries(name string, count int) {
	b.t.Helper()
	before, text := b.status(name), strings.Repeat("x", letterBytes)
	b.publish(lines(count, func(i int) string { return fmt.Sprintf(`{"for":%q,"n":%d,"text":"%s"}`, name, i, text) }))
	testkit.Eventually(b.t, "dead letters", func() bool {
		if pulled := b.pull(name, ""); pulled.Receipt != "" {
			check(b.t, "releasing", b.once.Release(b.patiently(), name, pulled.Receipt))
		}
		s := b.status(name)
		return s.DeadLetters+s.DeadLettersDropped == before.DeadLetters+before.DeadLettersDropped+count
	})
}

func TestTheDeadLetterBudgetFallsOnItsLargestUser(t *testing.T) {
	skipIfShort(t)
	const batch = 15
	b := serve(t)
	offered, err := b.once.Capabilities(b.patiently())
	check(t, "reading the limits", err)
	budgetBytes := offered.Limits["dead_letter_bytes"]
	for _, name := range []string{"noisy", "quiet"} {
		_, err := b.once.Create(b.patiently(), client.Definition{Name: name, Filter: "[for,eq," + name + "]", Policy: client.Policy{MaxAttempts: 1}})
		check(t, "subscribing", err)
	}

	b.failDeliveries("quiet", 1)
	for sent := int64(0); sent <= budgetBytes; sent += batch * letterBytes {
		b.failDeliveries("noisy", batch)
	}
	filled := b.status("noisy")
	b.failDeliveries("quiet", 3)

	if s := b.status("quiet"); s.DeadLetters != 4 || s.DeadLettersDropped != 0 {
		t.Errorf("the quiet subscription shows %+v", s)
	}
	if s := b.status("noisy"); filled.DeadLettersDropped == 0 || s.DeadLettersDropped <= filled.DeadLettersDropped {
		t.Errorf("the noisy subscription showed %+v, and then %+v", filled, s)
	}
	if kept := b.metric("dead_letter_bytes"); kept > float64(budgetBytes) {
		t.Errorf("%.0f bytes are kept, of a budget of %d", kept, budgetBytes)
	}
}
