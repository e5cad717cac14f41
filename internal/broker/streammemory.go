package broker

import (
	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/share"
)

const (
	streamsDivisor, minStreamsBytes, maxStreamsBytes = 16, 32 << 20, 1 << 30
	// freeStreamBytes is what one may be sent at a time, however many others there are.
	freeStreamBytes = 4 << 10
)

func newStreamsGate(o *Options) *share.Gate[reader] {
	return share.NewGate[reader](max(o.share(streamsDivisor, maxStreamsBytes), minStreamsBytes), freeStreamBytes)
}

// A StreamMemory is what a watch, an MQTT client or a page of dead letters has of its host's, while it is being sent.
type StreamMemory = share.Pass[reader]

// NewStreamMemory returns one that has nothing yet.
func (b *Broker) NewStreamMemory(caller *access.Principal) StreamMemory {
	return b.host.budgets.streams.Pass(reader{b.space, caller.Owner()})
}
