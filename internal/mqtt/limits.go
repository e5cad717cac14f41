package mqtt

import (
	"time"

	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/session"
)

const (
	// MaxPacketBytes bounds a client's packet.
	MaxPacketBytes = publication.MaxBytes
	// MaxConnectBytes bounds its first, which comes before its token is known.
	MaxConnectBytes = 256 << 10

	maxClientIDBytes = 1024
	// receiveMaximum is how many messages a client of MQTT 5 is told that it may have in flight.
	receiveMaximum = 1024
	// maxAliases and maxAliasBytes bound the topics that a connection has given numbers to.
	maxAliases, maxAliasBytes = 64, 64 << 10

	// stallTime is how long a client may take over each piece of what is sent to it, or of a large packet.
	stallTime = time.Minute
	// farewellTime is how long it may take to read why it is disconnected.
	farewellTime = time.Second
	// defaultGrace is the default of Options.Grace.
	defaultGrace = 10 * time.Second
)

// Limits names the bounds in force.
func Limits() map[string]int64 {
	return map[string]int64{
		"mqtt_packet_bytes":          MaxPacketBytes,
		"mqtt_connect_bytes":         MaxConnectBytes,
		"mqtt_client_id_bytes":       maxClientIDBytes,
		"mqtt_receive_maximum":       receiveMaximum,
		"mqtt_topic_aliases":         maxAliases,
		"mqtt_session_subscriptions": session.MaxSubscriptions,
		"mqtt_sessions_bytes":        session.MaxBytes,
		"mqtt_retained_bytes":        session.MaxRetainedBytes,
	}
}
