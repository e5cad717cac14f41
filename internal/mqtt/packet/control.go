package packet

// A Pingreq shows that a client is alive.
type Pingreq struct{}

// Append implements Packet.
func (*Pingreq) Append(dst []byte, _ Version) []byte { return append(dst, TypePingreq.firstByte(), 0) }

// A Pingresp answers a Pingreq.
type Pingresp struct{}

// Append implements Packet.
func (*Pingresp) Append(dst []byte, _ Version) []byte {
	return append(dst, TypePingresp.firstByte(), 0)
}

// A Disconnect is a connection's last packet. In 3.1.1 it is empty, and only a client may send it.
type Disconnect struct {
	Code Code
	// SessionExpirySeconds is only for a client to send.
	SessionExpirySeconds Optional[uint32]
	ServerReference      string
	Reason               string
	User                 []UserProperty
}

func (d *decoder) disconnect() (p Disconnect) {
	if d.version != V5 || !d.more() {
		return p
	}
	if p.Code = d.code(); !d.more() {
		return p
	}
	p.User = d.properties(func(id property) bool {
		switch id {
		case sessionExpiry:
			p.SessionExpirySeconds = Some(d.uint32())
		case serverReference:
			p.ServerReference = d.text()
		case reasonString:
			p.Reason = d.text()
		default:
			return false
		}
		return true
	})
	return p
}

// Append implements Packet.
func (p *Disconnect) Append(dst []byte, v Version) []byte {
	dst, start := begin(dst, TypeDisconnect)
	if v != V5 {
		return dst
	}
	dst, section := beginLength(append(dst, byte(p.Code.in(TypeDisconnect))))
	dst = sessionExpiry.appendUint32(dst, p.SessionExpirySeconds.Value, p.SessionExpirySeconds.Set)
	dst = serverReference.appendText(dst, p.ServerReference)
	dst = appendUser(appendReason(dst, p.Reason), p.User)
	return endLength(endLength(dst, section), start)
}

// An Auth is a step of MQTT 5's enhanced authentication.
type Auth struct {
	Code   Code
	Method string
	Data   []byte
	Reason string
	User   []UserProperty
}

func (d *decoder) auth() (a Auth) {
	if d.version != V5 {
		d.fail(MalformedPacket, "is not in MQTT 3.1.1")
	}
	if !d.more() {
		return a
	}
	a.Code = d.code()
	a.User = d.properties(func(id property) bool {
		switch id {
		case authMethod:
			a.Method = d.text()
		case authData:
			a.Data = d.binary()
		case reasonString:
			a.Reason = d.text()
		default:
			return false
		}
		return true
	})
	return a
}

// Append implements Packet.
func (a *Auth) Append(dst []byte, _ Version) []byte {
	dst, start := begin(dst, TypeAuth)
	dst, section := beginLength(append(dst, byte(a.Code)))
	dst = authData.appendBinary(authMethod.appendText(dst, a.Method), a.Data)
	dst = appendUser(appendReason(dst, a.Reason), a.User)
	return endLength(endLength(dst, section), start)
}
