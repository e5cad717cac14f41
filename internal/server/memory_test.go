package server

import (
	"testing"

	"github.com/tidings/tidings/internal/store"
)

func TestOnlyAMemberWithLittleMemoryTakesFewerRequestsByDefault(t *testing.T) {
	for _, c := range []struct {
		member             bool
		memory, flag, want int64
	}{
		{true, 256 << 20, 0, 16 << 20},
		{true, 1 << 30, 0, 32 << 20},
		{true, 64 << 30, 0, 64 << 20},
		{true, 512 << 20, 100 << 20, 100 << 20},
		{true, 0, 0, 0},
		{false, 512 << 20, 0, 0},
	} {
		o := Options{InFlightBytes: c.flag}
		if o.Broker.MemoryBytes = c.memory; c.member {
			o.Broker.Cluster = &store.Cluster{}
		}
		if got := o.inFlightBytes(); got != c.want {
			t.Errorf("%+v gives %d", c, got)
		}
	}
}
