package state_test

import (
	"log"
	"testing"

	"github.com/tidings/tidings/internal/state"
)

// A write that skipped active would reach every idle subscription, in whichever test it happened.
func TestMain(m *testing.M) {
	m.Run()
	if !state.IdleIsIntact() {
		log.Fatal("something has written to the activity that idle subscriptions share")
	}
}
