//go:build linux

package isolation

import (
	"fmt"
	"testing"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/testkit"
)

func TestACostlyQueryIsSlowAloneAndStopsWithItsClient(t *testing.T) {
	// Since x equals y, nothing is both below the first and above the second.
	const join = "{[x,eq,$A]} && {[x,>,$A][y,eq,$B]} && {[x,<,$A][y,>,$B]}"
	b := serve(t)
	b.publish(lines(10_000, func(i int) string { return fmt.Sprintf(`{"x":%d,"y":%[1]d}`, i) }))
	other := b.startBystander()

	query, err := b.once.Watch(t.Context(), client.WatchRequest{Filter: join, From: "earliest", Until: "now"})
	check(t, "starting the query", err)
	ended := make(chan error, 1)
	go func() {
		var err error
		for err == nil {
			_, err = query.Next()
		}
		ended <- err
	}()
	other.wantServed()
	if watches := b.metric("watches"); watches != 1 {
		t.Errorf("the metrics show %v watches", watches)
	}
	select {
	case err := <-ended:
		t.Fatalf("the query ended before the others were served: %v", err)
	default:
	}

	query.Close()
	testkit.Eventually(t, "the query to go", func() bool { return b.metric("watches") == 0 })
	b.wantWorkToStop()
}
