package packet

// Properties are those that travel with a message from its publisher to its subscribers.
type Properties struct {
	// PayloadFormat is 1 if the publisher says that the payload is UTF-8.
	PayloadFormat Optional[uint8]
	// ExpirySeconds is how long the message may still wait for a subscriber.
	ExpirySeconds Optional[uint32]
	ContentType   Optional[string]
	ResponseTopic string
	// CorrelationData is nil if there is none.
	CorrelationData []byte
	User            []UserProperty
}

func (p *Properties) read(d *decoder, id property) bool {
	switch id {
	case payloadFormat:
		p.PayloadFormat = Some(bit(d.flag(), 1))
	case messageExpiry:
		p.ExpirySeconds = Some(d.uint32())
	case contentType:
		p.ContentType = Some(d.printable(d.text()))
	case responseTopic:
		if p.ResponseTopic = d.topicName(ProtocolError); p.ResponseTopic == "" {
			d.fail(ProtocolError, "has an empty response topic")
		}
	case correlationData:
		p.CorrelationData = d.binary()
	default:
		return false
	}
	return true
}

// messageProperties is properties for a packet whose user properties go on to subscribers.
func (d *decoder) messageProperties(read func(property) bool) []UserProperty {
	user := d.properties(read)
	for _, p := range user {
		d.printable(p.Name)
		d.printable(p.Value)
	}
	return user
}

func (p *Properties) appendFields(dst []byte) []byte {
	dst = payloadFormat.appendByte(dst, p.PayloadFormat.Value, p.PayloadFormat.Set)
	dst = messageExpiry.appendUint32(dst, p.ExpirySeconds.Value, p.ExpirySeconds.Set)
	dst = contentType.appendOptionalText(dst, p.ContentType)
	dst = responseTopic.appendText(dst, p.ResponseTopic)
	return appendUser(correlationData.appendBinary(dst, p.CorrelationData), p.User)
}

// Append appends the properties as MQTT 5 has them, with their length first.
func (p *Properties) Append(dst []byte) []byte {
	dst, start := beginLength(dst)
	return endLength(p.appendFields(dst), start)
}

// CutProperties reads what Properties.Append wrote, and returns the bytes after it.
func CutProperties(buf []byte) (p Properties, rest []byte, err error) {
	d := decoder{rest: buf, first: TypePublish.firstByte(), version: V5}
	p.User = d.messageProperties(func(id property) bool { return p.read(&d, id) })
	return p, d.rest, d.err
}

// A Publish carries a message, either way.
type Publish struct {
	// Topic is empty only if there is an Alias.
	Topic   string
	Payload []byte
	QoS     uint8
	Retain  bool
	Dup     bool
	// ID is the packet identifier, which QoS 0 does not have.
	ID    uint16
	Alias uint16
	// SubscriptionIDs are for a server to send: from a client they are a ProtocolError, for the caller to find.
	SubscriptionIDs []uint32
	Properties
}

// DecodePublish is Decode for a frame of TypePublish. It allocates only strings and lists.
func DecodePublish(f Frame, v Version) (Publish, error) {
	d := newDecoder(f, v)
	p := d.publish()
	return p, d.finish()
}

func (d *decoder) publish() (p Publish) {
	p.Dup, p.QoS, p.Retain = d.first&8 != 0, d.first>>1&3, d.first&1 != 0
	if p.QoS == 3 {
		d.fail(MalformedPacket, "has QoS 3")
	} else if p.QoS == 0 && p.Dup {
		d.fail(MalformedPacket, "has QoS 0 and is marked as a repeat")
	}
	p.Topic = d.topicName(TopicNameInvalid)
	if p.QoS > 0 {
		p.ID = d.packetID()
	}
	p.User = d.messageProperties(func(id property) bool {
		switch id {
		case topicAlias:
			if p.Alias = d.uint16(); p.Alias == 0 {
				d.fail(TopicAliasInvalid, "has 0 as its topic alias")
			}
		case subscriptionID:
			p.SubscriptionIDs = append(p.SubscriptionIDs, d.subscriptionID())
		default:
			return p.read(d, id)
		}
		return true
	})
	if p.Topic == "" && p.Alias == 0 {
		d.fail(ProtocolError, "has no topic")
	}
	p.Payload = d.cut(len(d.rest))
	return p
}

// Append implements Packet.
func (p *Publish) Append(dst []byte, v Version) []byte {
	dst, start := beginLength(append(dst, TypePublish.firstByte()|bit(p.Dup, 8)|p.QoS<<1|bit(p.Retain, 1)))
	dst = appendString(dst, p.Topic)
	if p.QoS > 0 {
		dst = appendUint16(dst, p.ID)
	}
	if v == V5 {
		var section int
		dst, section = beginLength(dst)
		dst = topicAlias.appendUint16(dst, p.Alias, p.Alias != 0)
		for _, id := range p.SubscriptionIDs {
			dst = appendSubscriptionID(dst, id)
		}
		dst = endLength(p.appendFields(dst), section)
	}
	// The length is written before the payload is, so that the payload need not move.
	return append(setLength(dst, start, len(dst)-start+len(p.Payload)), p.Payload...)
}

// An Ack is a PUBACK, PUBREC, PUBREL or PUBCOMP. In 3.1.1 it has only its ID, and so cannot refuse.
type Ack struct {
	Type   Type
	ID     uint16
	Code   Code
	Reason string
	User   []UserProperty
}

// DecodeAck is Decode for a frame of one of Ack's types. It allocates only strings and lists.
func DecodeAck(f Frame, v Version) (Ack, error) {
	d := newDecoder(f, v)
	a := d.ack()
	return a, d.finish()
}

func (d *decoder) ack() Ack {
	a := Ack{Type: d.kind(), ID: d.packetID()}
	if d.version == V5 && d.more() {
		if a.Code = d.code(); d.more() {
			a.Reason, a.User = d.reason()
		}
	}
	return a
}

// Append implements Packet.
func (a *Ack) Append(dst []byte, v Version) []byte {
	explained := a.Reason != "" || len(a.User) > 0
	if v != V5 || a.Code == Success && !explained {
		return appendUint16(append(dst, a.Type.firstByte(), 2), a.ID)
	}
	dst, start := begin(dst, a.Type)
	dst = append(appendUint16(dst, a.ID), byte(a.Code.in(a.Type)))
	if explained {
		dst = appendReasonSection(dst, a.Reason, a.User)
	}
	return endLength(dst, start)
}
