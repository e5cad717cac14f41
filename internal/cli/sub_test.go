package cli

import (
	"testing"

	"github.com/tidings/tidings/client"
)

func TestALineOfAFileGivesMaxHoldingAsARequestDoes(t *testing.T) {
	defaults := client.Definition{Policy: client.Policy{MaxAttempts: 3, MaxHolding: 9}}
	for policy, want := range map[string]int64{`{"max_holding":"1KiB"}`: 1024, `{"max_holding":5}`: 5, `{"expires":"1h"}`: 9} {
		d, err := parseDefinition(`{"name":"s","filter":"[a,=,1]","policy":`+policy+`}`, defaults)
		if err != nil || d.Name != "s" || d.Policy.MaxHolding != want || d.Policy.MaxAttempts != 3 {
			t.Errorf("%s: %+v, %v", policy, d, err)
		}
	}
}
