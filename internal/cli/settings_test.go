package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/broker"
)

func TestComplaintsAboutSettingsSayWhatToType(t *testing.T) {
	for words, err := range map[string]error{
		"needs all of --node, --cluster-listen":     (&broker.Cluster{Node: "a"}).Check(),
		"--cluster-listen takes a host and a fixed": (&broker.Cluster{Node: "a", Listen: ":0", Peers: []string{"a:1"}, Secret: "s"}).Check(),
		"tidings restore FILE --data NEW --node a":  &broker.ModeError{Dir: "old", Node: "a"},
		`the member "a" of a cluster; give --node`:  &broker.ModeError{Dir: "old", Node: "a", HoldsMember: true},
	} {
		if got := inTermsOfFlags(fmt.Errorf("open: %w", err)); !strings.Contains(got.Error(), words) {
			t.Errorf("%q is missing from: %v", words, got)
		}
	}
}
