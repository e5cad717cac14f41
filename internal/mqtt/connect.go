package mqtt

import (
	"net"
	"time"

	"github.com/tidings/tidings/internal/mqtt/packet"
)

// A Connect is a connection's first packet.
type Connect struct {
	packet.Connect
	// Raw is the packet as it came, for a member that passes the connection on.
	Raw []byte
}

// Shrink drops what can be large, once the packet has been answered or passed on. Its connection may last for months.
func (c *Connect) Shrink() {
	c.Raw, c.Password, c.Will, c.AuthData, c.User = nil, nil, nil, nil, nil
	c.ClientID, c.Username, c.AuthMethod = "", packet.Optional[string]{}, packet.Optional[string]{}
}

// ReadConnect reads a connection's first packet, and not a byte more. It answers one that
// is at fault. The caller sets the deadline for reading, and closes the connection.
func ReadConnect(conn net.Conn) (*Connect, error) {
	frame, err := packet.ReadFrame(conn, MaxConnectBytes)
	if err != nil {
		return nil, err
	}
	c := &Connect{Raw: frame}
	if c.Connect, err = packet.DecodeConnect(frame); err != nil {
		if c.Version != 0 {
			Refuse(conn, c, err)
		}
		return nil, err
	}
	return c, nil
}

// Refuse tells a client why it may not connect, and empties most of c. The caller closes the connection.
func Refuse(conn net.Conn, c *Connect, why error) {
	answer := packet.Connack{Code: connackCode(why), Reason: reasonText(why, c.MaxPacketBytes)}
	c.Shrink() // thousands may be lingering
	_ = conn.SetWriteDeadline(time.Now().Add(farewellTime))
	_, _ = conn.Write(answer.Append(nil, c.Version)) // the client is turned away in any case
}
