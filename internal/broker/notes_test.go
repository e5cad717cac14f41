package broker

import (
	"testing"

	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/subscription"
)

func TestNotesNeedTheirLevel(t *testing.T) {
	var b Broker
	b.appliedLevel.Store(uint32(level.Isolation))
	d := subscription.Definition{Spec: subscription.Spec{Filter: subscription.Filter{Text: "[a,eq,1]"}}}
	if b.recordLifetime(&d.Spec, 1); d.Notes != nil {
		t.Errorf("a put would store %+v", d.Notes)
	}
	d.Notes = &subscription.Notes{Description: "d"}
	if _, err := b.resolveDefinition(t.Context(), &d, nil, 0); !problem.Is(err, problem.UpgradePending) {
		t.Errorf("got %v", err)
	}
}
