package packet

import "slices"

// A Connack answers a Connect. Its zero value accepts, with every feature and no limit.
type Connack struct {
	SessionPresent bool
	Code           Code

	SessionExpirySeconds Optional[uint32]
	KeepAliveSeconds     Optional[uint16]
	AssignedClientID     string
	// ReceiveMaximum and MaxPacketBytes are 0 if the server sets no limit.
	ReceiveMaximum    uint16
	MaxPacketBytes    uint32
	TopicAliasMaximum uint16
	// MaxQoS is set only if it is less than 2.
	MaxQoS Optional[uint8]

	NoRetain, NoWildcards, NoSubscriptionIDs, NoShared bool

	ResponseInfo    string
	ServerReference string
	AuthMethod      Optional[string]
	AuthData        []byte
	Reason          string
	User            []UserProperty
}

func (d *decoder) connack() (c Connack) {
	c.SessionPresent = d.flag()
	if d.version == V5 {
		c.Code = d.code()
	} else if code := int(d.uint8()); code < len(connectCodes311) {
		c.Code = connectCodes311[code]
	} else {
		d.fail(ProtocolError, "cannot have the return code %d", code)
	}
	if c.SessionPresent && c.Code.Failed() {
		d.fail(ProtocolError, "refuses, yet has a session")
	}
	c.User = d.properties(func(id property) bool { return c.read(d, id) })
	return c
}

func (c *Connack) read(d *decoder, id property) bool {
	switch id {
	case sessionExpiry:
		c.SessionExpirySeconds = Some(d.uint32())
	case serverKeepAlive:
		c.KeepAliveSeconds = Some(d.uint16())
	case assignedClientID:
		c.AssignedClientID = d.text()
	case receiveMaximum:
		c.ReceiveMaximum = nonzero(d, d.uint16(), "receive maximum")
	case maximumPacketSize:
		c.MaxPacketBytes = nonzero(d, d.uint32(), "maximum packet size")
	case topicAliasMaximum:
		c.TopicAliasMaximum = d.uint16()
	case maximumQoS:
		c.MaxQoS = Some(bit(d.flag(), 1))
	case retainAvailable:
		c.NoRetain = !d.flag()
	case wildcardsAvailable:
		c.NoWildcards = !d.flag()
	case identifiersAvailable:
		c.NoSubscriptionIDs = !d.flag()
	case sharedAvailable:
		c.NoShared = !d.flag()
	case responseInfo:
		c.ResponseInfo = d.text()
	case serverReference:
		c.ServerReference = d.text()
	case authMethod:
		c.AuthMethod = Some(d.text())
	case authData:
		c.AuthData = d.binary()
	case reasonString:
		c.Reason = d.text()
	default:
		return false
	}
	return true
}

// Append implements Packet.
func (c *Connack) Append(dst []byte, v Version) []byte {
	dst, start := begin(dst, TypeConnack)
	dst = append(dst, bit(c.SessionPresent && !c.Code.Failed(), 1))
	if v != V5 {
		return endLength(append(dst, returnCode(c.Code)), start)
	}
	dst, section := beginLength(append(dst, byte(c.Code.in(TypeConnack))))
	dst = sessionExpiry.appendUint32(dst, c.SessionExpirySeconds.Value, c.SessionExpirySeconds.Set)
	dst = serverKeepAlive.appendUint16(dst, c.KeepAliveSeconds.Value, c.KeepAliveSeconds.Set)
	dst = assignedClientID.appendText(dst, c.AssignedClientID)
	dst = receiveMaximum.appendUint16(dst, c.ReceiveMaximum, c.ReceiveMaximum != 0)
	dst = maximumPacketSize.appendUint32(dst, c.MaxPacketBytes, c.MaxPacketBytes != 0)
	dst = topicAliasMaximum.appendUint16(dst, c.TopicAliasMaximum, c.TopicAliasMaximum != 0)
	dst = maximumQoS.appendByte(dst, c.MaxQoS.Value, c.MaxQoS.Set)
	dst = retainAvailable.appendByte(dst, 0, c.NoRetain)
	dst = wildcardsAvailable.appendByte(dst, 0, c.NoWildcards)
	dst = identifiersAvailable.appendByte(dst, 0, c.NoSubscriptionIDs)
	dst = sharedAvailable.appendByte(dst, 0, c.NoShared)
	dst = responseInfo.appendText(dst, c.ResponseInfo)
	dst = serverReference.appendText(dst, c.ServerReference)
	dst = authData.appendBinary(authMethod.appendOptionalText(dst, c.AuthMethod), c.AuthData)
	dst = appendUser(appendReason(dst, c.Reason), c.User)
	return endLength(endLength(dst, section), start)
}

// returnCode returns the nearest of 3.1.1's return codes.
func returnCode(c Code) byte {
	switch {
	case c == Banned || c == BadAuthenticationMethod:
		c = NotAuthorized
	case !slices.Contains(connectCodes311, c):
		c = ServerUnavailable
	}
	return byte(slices.Index(connectCodes311, c))
}
