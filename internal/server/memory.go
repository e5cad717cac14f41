package server

import "github.com/tidings/tidings/internal/limit"

// A member's shares of its memory limit.
const (
	// Replication copies a request about a dozen times, and a leader does that for the other members' requests too.
	inFlightDivisor, minInFlightBytes = 32, 16 << 20

	wideningDivisor, maxWideningBytes = 16, 1 << 30
)

// inFlightBytes returns 0 for the usual default.
func (o *Options) inFlightBytes() int64 {
	if o.InFlightBytes > 0 || o.Broker.Cluster == nil || o.Broker.MemoryBytes == 0 {
		return o.InFlightBytes
	}
	return min(max(o.Broker.MemoryBytes/inFlightDivisor, minInFlightBytes), limit.DefaultInFlightBytes)
}

// wideningBytes is for the streams of busy MQTT clients that are passed on.
func (o *Options) wideningBytes() int64 {
	if o.Broker.MemoryBytes == 0 {
		return maxWideningBytes
	}
	return min(o.Broker.MemoryBytes/wideningDivisor, maxWideningBytes)
}
