package timing_test

import (
	"context"
	"testing"

	"github.com/tidings/tidings/internal/timing"
)

func isReady(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func TestABellKeepsOneRing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	bell := timing.NewBell()
	bell.Ring()
	bell.Ring()
	if !bell.Wait(ctx) || isReady(bell) {
		t.Error("two rings did not make one wake-up")
	}
	cancel()
	if bell.Ring(); bell.Wait(ctx) {
		t.Error("a wait succeeded after its context had ended")
	}
}

func TestASignalWakesAllWhoAskedBeforeIt(t *testing.T) {
	var signal timing.Signal
	signal.Raise()
	first, second := signal.Next(), signal.Next()
	if isReady(first) {
		t.Error("an earlier raise was kept")
	}
	if signal.Raise(); !isReady(first) || !isReady(second) || isReady(signal.Next()) {
		t.Error("a raise did not wake just those who had asked")
	}
}
