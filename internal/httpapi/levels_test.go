package httpapi_test

import (
	"encoding/json"
	"testing"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/level"
)

func TestTheCapabilitiesGiveTheLevelAndListProducers(t *testing.T) {
	t.Parallel()
	offered := must(start(t).Capabilities(t.Context()))
	equal(t, "the level", offered.Level, int(level.Latest))
	equal(t, "producers are listed", offered.Limits["producers"] > 0, true)
	equal(t, "predicates", offered.Limits["filter_predicates"], 2000)
	equal(t, "aggregates", offered.Limits["filter_aggregates"], 16)
	equal(t, "predicates before the rules", broker.LimitsAt(level.Isolation)["filter_predicates"], 256)
}

func TestAProducerCountsItsRequests(t *testing.T) {
	t.Parallel()
	s := start(t)
	const producer = "Tidings-Producer: p"
	for _, headers := range [][]string{
		{producer}, {"Tidings-Sequence: 1"}, {producer, "Tidings-Sequence: -1"}, {producer, "Tidings-Sequence: 1.0"},
		{producer, "Tidings-Sequence: 1", "Idempotency-Key: k"},
	} {
		s.do(publish, `{"a":1}`, headers...).refused(400, "invalid_request", "Tidings-")
	}
	equal(t, "the client's", must(s.Publish(t.Context(), json.RawMessage(`{"a":0}`))).First, 1)
	first := s.do(publish, `{"a":1}`, producer, "Tidings-Sequence: 5")
	s.publish(`{"a":2}`)
	s.do(publish, `{"a":1}`, producer, "Tidings-Sequence: 5").want(200, first.want(200).body)
	s.do(publish, `{"a":3}`, producer, "Tidings-Sequence: 5").refused(422, "idempotency_mismatch")
	s.do(publish, `{"a":1}`, producer, "Tidings-Sequence: 4").refused(409, "sequence_passed")
	s.do(publish, `{"a":1}`, producer, "Tidings-Sequence: 50").want(200, `"first":4`)
}

func TestMaxHoldingIsANumberOrASize(t *testing.T) {
	t.Parallel()
	s := start(t)
	const change = "PATCH /v1/subscriptions/s"
	s.do("POST /v1/subscriptions", `{"name":"s","filter":"[a,=,1] -> [a,=,2]"}`).want(201, `"lag":0`, `"cpu_seconds":`, `"holding_bytes":0`)
	for _, bad := range []string{`-1`, `1.5`, `"much"`, `""`, `"1,5GB"`, `true`, `1e30`, `[1]`} {
		s.do(change, `{"policy":{"max_holding":`+bad+`}}`).refused(400, "invalid_request", "policy.max_holding")
	}
	for given, want := range map[string]string{`"64MiB"`: "67108864", `1000`: "1000", `2e6`: "2000000", `"1.5 kB"`: "1500"} {
		s.do(change, `{"policy":{"max_holding":`+given+`}}`).want(200, `"max_holding":`+want)
	}
	equal(t, "set", must(s.Update(t.Context(), "s", client.Change{Policy: client.Policy{MaxHolding: 7}})).Policy.MaxHolding, 7)
	equal(t, "removed", must(s.Update(t.Context(), "s", client.Change{Remove: []string{"policy.max_holding"}})).Policy.MaxHolding, 0)
}
