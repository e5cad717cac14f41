package wsn_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
)

// BenchmarkNotify sends one durable message a request, which one of the
// subscriptions selects. The cost should not depend on how many others there are.
func BenchmarkNotify(b *testing.B) {
	for _, shape := range []struct{ name, expression, topic string }{
		{"concrete", "k:road#", "k:road#"},
		{"subtree", "k:roads/r#//.", "k:roads/r#/bridge"},
		{"namespace", "own:road", "own:road"},
	} {
		// Each subscription has a number, and a namespace of its own if it wants one.
		numbered := func(i int, xml string) string {
			return strings.ReplaceAll(strings.Replace(xml, ">", ` xmlns:k="urn:example:keys" xmlns:own="urn:example:#">`, 1), "#", fmt.Sprint(i))
		}
		for _, count := range []int{10, 10_000} {
			b.Run(fmt.Sprintf("%s/subscriptions=%d", shape.name, count), func(b *testing.B) {
				w := newWorld(b)
				pullPoint := w.pullPoint()
				const clients = 10
				var subscribing sync.WaitGroup
				for client := range clients {
					subscribing.Go(func() {
						for i := client; i < count; i += clients {
							w.subscribe(pullPoint, numbered(i, filter(topics(shape.expression))))
						}
					})
				}
				subscribing.Wait()
				w.sent = nil
				sent := 0
				for ; b.Loop(); sent++ {
					w.notify(numbered(sent*7919%count, on(shape.topic, report(sent))))
				}
				w.equal("delivered", len(w.get(pullPoint, 100).values("id")), min(sent, 100))
			})
		}
	}
}
