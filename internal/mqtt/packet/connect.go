package packet

const protocolName = "MQTT"

// The flags of CONNECT.
const (
	flagReserved   = 0x01
	flagCleanStart = 0x02
	flagWill       = 0x04
	flagsWillQoS   = 0x18
	flagWillRetain = 0x20
	flagPassword   = 0x40
	flagUsername   = 0x80

	willQoSShift = 3
)

// A Connect is a client's first packet.
type Connect struct {
	Version  Version
	ClientID string
	// CleanStart is 3.1.1's Clean Session.
	CleanStart       bool
	KeepAliveSeconds uint16
	Username         Optional[string]
	// Password is nil if there is none.
	Password []byte
	Will     *Will

	SessionExpirySeconds uint32
	// ReceiveMaximum and MaxPacketBytes are 0 if the client sets no limit.
	ReceiveMaximum    uint16
	MaxPacketBytes    uint32
	TopicAliasMaximum uint16
	WantsResponseInfo bool
	// NoProblemInfo forbids a reason and user properties in all but PUBLISH, CONNACK and DISCONNECT.
	NoProblemInfo bool
	AuthMethod    Optional[string]
	AuthData      []byte
	User          []UserProperty
}

// A Will is the message to publish when a connection is lost.
type Will struct {
	Topic        string
	Payload      []byte
	QoS          uint8
	Retain       bool
	DelaySeconds uint32
	Properties
}

// DecodeConnect reads a connection's first frame. With an error it returns only the
// Version in which to refuse, which is 0 if the peer is owed no answer.
func DecodeConnect(f Frame) (Connect, error) {
	if f.Type() != TypeConnect {
		return Connect{}, Errorf(ProtocolError, "the first packet is %v, and not CONNECT", f.Type())
	}
	d := newDecoder(f, 0)
	c := d.connect()
	err := d.finish()
	switch {
	case err == nil:
		return c, nil
	case c.Version == V311 && CodeOf(err) != UnsupportedVersion:
		return Connect{}, err // 3.1.1 has no return code for a malformed packet
	default:
		return Connect{Version: c.Version}, err
	}
}

// protocol reads the name and the level. For one that is not served, it returns the version that the client is likeliest to read.
func (d *decoder) protocol() Version {
	name, level := d.text(), Version(d.uint8())
	switch {
	case name == protocolName && (level == V311 || level == V5):
		return level
	case name == protocolName || name == "MQIsdp":
		d.fail(UnsupportedVersion, "asks for protocol level %d, and only MQTT 3.1.1 and 5 are served", uint8(level))
		return V311
	default:
		d.fail(UnsupportedVersion, "is not for MQTT")
		return 0
	}
}

func (d *decoder) connect() (c Connect) {
	d.version = d.protocol()
	flags := d.uint8()
	c.Version, c.CleanStart, c.KeepAliveSeconds = d.version, flags&flagCleanStart != 0, d.uint16()
	switch {
	case flags&flagReserved != 0:
		d.fail(MalformedPacket, "has its reserved flag set")
	case flags&flagsWillQoS == flagsWillQoS:
		d.fail(MalformedPacket, "has a will with QoS 3")
	case flags&flagWill == 0 && flags&(flagsWillQoS|flagWillRetain) != 0:
		d.fail(MalformedPacket, "has a will's options, but no will")
	case d.version == V311 && flags&(flagUsername|flagPassword) == flagPassword:
		d.fail(MalformedPacket, "has a password but no user name, which MQTT 3.1.1 does not allow")
	}
	c.User = d.properties(func(id property) bool { return c.read(d, id) })
	if c.AuthData != nil && !c.AuthMethod.Set {
		d.fail(ProtocolError, "has authentication data, but no method")
	}
	c.ClientID = d.text()
	if flags&flagWill != 0 {
		c.Will = d.will(flags)
	}
	if flags&flagUsername != 0 {
		c.Username = Some(d.text())
	}
	if flags&flagPassword != 0 {
		c.Password = d.binary()
	}
	return c
}

func (c *Connect) read(d *decoder, id property) bool {
	switch id {
	case sessionExpiry:
		c.SessionExpirySeconds = d.uint32()
	case receiveMaximum:
		c.ReceiveMaximum = nonzero(d, d.uint16(), "receive maximum")
	case maximumPacketSize:
		c.MaxPacketBytes = nonzero(d, d.uint32(), "maximum packet size")
	case topicAliasMaximum:
		c.TopicAliasMaximum = d.uint16()
	case requestResponseInfo:
		c.WantsResponseInfo = d.flag()
	case requestProblemInfo:
		c.NoProblemInfo = !d.flag()
	case authMethod:
		c.AuthMethod = Some(d.text())
	case authData:
		c.AuthData = d.binary()
	default:
		return false
	}
	return true
}

func (d *decoder) will(flags byte) *Will {
	w := &Will{QoS: flags & flagsWillQoS >> willQoSShift, Retain: flags&flagWillRetain != 0}
	w.User = d.messageProperties(func(id property) bool {
		if id == willDelay {
			w.DelaySeconds = d.uint32()
			return true
		}
		return w.read(d, id)
	})
	if w.Topic = d.topicName(TopicNameInvalid); w.Topic == "" {
		d.fail(TopicNameInvalid, "has a will with no topic")
	}
	w.Payload = d.binary()
	return w
}

// Append implements Packet. It goes by v, and not by c.Version.
func (c *Connect) Append(dst []byte, v Version) []byte {
	flags := bit(c.CleanStart, flagCleanStart) | bit(c.Username.Set, flagUsername) | bit(c.Password != nil, flagPassword)
	if c.Will != nil {
		flags |= flagWill | c.Will.QoS<<willQoSShift | bit(c.Will.Retain, flagWillRetain)
	}
	dst, start := begin(dst, TypeConnect)
	dst = appendUint16(append(appendString(dst, protocolName), byte(v), flags), c.KeepAliveSeconds)
	if v == V5 {
		dst = c.appendProperties(dst)
	}
	dst = appendString(dst, c.ClientID)
	if c.Will != nil {
		dst = c.Will.append(dst, v)
	}
	if c.Username.Set {
		dst = appendString(dst, c.Username.Value)
	}
	if c.Password != nil {
		dst = appendString(dst, c.Password)
	}
	return endLength(dst, start)
}

func (c *Connect) appendProperties(dst []byte) []byte {
	dst, start := beginLength(dst)
	dst = sessionExpiry.appendUint32(dst, c.SessionExpirySeconds, c.SessionExpirySeconds != 0)
	dst = receiveMaximum.appendUint16(dst, c.ReceiveMaximum, c.ReceiveMaximum != 0)
	dst = maximumPacketSize.appendUint32(dst, c.MaxPacketBytes, c.MaxPacketBytes != 0)
	dst = topicAliasMaximum.appendUint16(dst, c.TopicAliasMaximum, c.TopicAliasMaximum != 0)
	dst = requestResponseInfo.appendByte(dst, 1, c.WantsResponseInfo)
	dst = requestProblemInfo.appendByte(dst, 0, c.NoProblemInfo)
	dst = authMethod.appendOptionalText(dst, c.AuthMethod)
	return endLength(appendUser(authData.appendBinary(dst, c.AuthData), c.User), start)
}

func (w *Will) append(dst []byte, v Version) []byte {
	if v == V5 {
		var start int
		dst, start = beginLength(dst)
		dst = endLength(w.appendFields(willDelay.appendUint32(dst, w.DelaySeconds, w.DelaySeconds != 0)), start)
	}
	return appendString(appendString(dst, w.Topic), w.Payload)
}
