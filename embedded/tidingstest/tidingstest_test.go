package tidingstest_test

import (
	"encoding/json"
	"testing"

	"github.com/tidings/tidings/embedded"
	"github.com/tidings/tidings/embedded/tidingstest"
)

func TestPublishing(t *testing.T) {
	broker := tidingstest.Start(t)

	published, err := broker.Client().Publish(t.Context(), json.RawMessage(`{"order": 7}`))
	if err != nil || published.First != 1 {
		t.Fatal(published, err)
	}
}

func TestTheBrokerEndsWithItsTest(t *testing.T) {
	var broker *embedded.Broker
	t.Run("inner", func(t *testing.T) { broker = tidingstest.Start(t) })
	select {
	case <-broker.Done():
	default:
		t.Error("it still runs")
	}
}
