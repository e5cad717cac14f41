package packet

// A RetainHandling says when a subscription is sent the retained messages.
type RetainHandling uint8

// The choices.
const (
	SendRetained RetainHandling = iota
	SendRetainedIfNew
	SendNoRetained
)

// A Subscription is a topic filter with its options, of which 3.1.1 has only the QoS.
type Subscription struct {
	Filter            string
	QoS               uint8
	NoLocal           bool
	RetainAsPublished bool
	RetainHandling    RetainHandling
}

// MaxFilters bounds the topic filters of one packet, since a decoded one can take eight times its bytes.
const MaxFilters = 4096

// A Subscribe asks for one subscription or more.
type Subscribe struct {
	ID            uint16
	Subscriptions []Subscription
	// SubscriptionID is 0 if there is none.
	SubscriptionID uint32
	User           []UserProperty
}

func (d *decoder) subscribe() (s Subscribe) {
	s.ID = d.packetID()
	s.User = d.properties(func(id property) bool {
		if id == subscriptionID {
			s.SubscriptionID = d.subscriptionID()
		}
		return id == subscriptionID
	})
	for d.moreFilters(len(s.Subscriptions)) {
		filter, options := d.text(), d.uint8()
		sub := Subscription{filter, options & 3, options&4 != 0, options&8 != 0, RetainHandling(options >> 4 & 3)}
		if options>>6 != 0 || d.version != V5 && options>>2 != 0 {
			d.fail(MalformedPacket, "has reserved options set")
		} else if sub.QoS == 3 || sub.RetainHandling > SendNoRetained {
			d.fail(ProtocolError, "has 3 as a QoS or a retain handling")
		}
		s.Subscriptions = append(s.Subscriptions, sub)
	}
	return s
}

// moreFilters reports whether another item follows in a list that has one for each topic filter.
func (d *decoder) moreFilters(read int) bool {
	if read == 0 && !d.more() {
		d.fail(ProtocolError, "is for no topic filter")
	} else if read == MaxFilters && d.more() {
		d.fail(PacketTooLarge, "is for over %d topic filters", MaxFilters)
	}
	return d.more()
}

// Append implements Packet.
func (s *Subscribe) Append(dst []byte, v Version) []byte {
	dst, start := begin(dst, TypeSubscribe)
	if dst = appendUint16(dst, s.ID); v == V5 {
		var section int
		dst, section = beginLength(dst)
		dst = endLength(appendUser(appendSubscriptionID(dst, s.SubscriptionID), s.User), section)
	}
	for _, sub := range s.Subscriptions {
		options := sub.QoS
		if v == V5 {
			options |= bit(sub.NoLocal, 4) | bit(sub.RetainAsPublished, 8) | byte(sub.RetainHandling)<<4
		}
		dst = append(appendString(dst, sub.Filter), options)
	}
	return endLength(dst, start)
}

// An Unsubscribe ends one subscription or more.
type Unsubscribe struct {
	ID      uint16
	Filters []string
	User    []UserProperty
}

func (d *decoder) unsubscribe() (u Unsubscribe) {
	u.ID = d.packetID()
	u.User = d.properties(func(property) bool { return false })
	for d.moreFilters(len(u.Filters)) {
		u.Filters = append(u.Filters, d.text())
	}
	return u
}

// Append implements Packet.
func (u *Unsubscribe) Append(dst []byte, v Version) []byte {
	dst, start := begin(dst, TypeUnsubscribe)
	if dst = appendUint16(dst, u.ID); v == V5 {
		dst = appendReasonSection(dst, "", u.User)
	}
	for _, filter := range u.Filters {
		dst = appendString(dst, filter)
	}
	return endLength(dst, start)
}

// A Suback answers a Subscribe, with a code for each of its subscriptions.
type Suback struct {
	ID     uint16
	Codes  []Code
	Reason string
	User   []UserProperty
}

// An Unsuback answers an Unsubscribe. In 3.1.1 it has no codes.
type Unsuback Suback

func (d *decoder) suback() (s Suback) {
	if s.ID = d.packetID(); d.version != V5 && d.kind() == TypeUnsuback {
		return s
	}
	s.Reason, s.User = d.reason()
	for d.moreFilters(len(s.Codes)) {
		code := d.code()
		if d.version != V5 && code > UnspecifiedError {
			d.fail(ProtocolError, "cannot have the return code %v", code)
		}
		s.Codes = append(s.Codes, code)
	}
	return s
}

// Append implements Packet.
func (s *Suback) Append(dst []byte, v Version) []byte { return s.appendAs(dst, v, TypeSuback) }

// Append implements Packet.
func (u *Unsuback) Append(dst []byte, v Version) []byte {
	return (*Suback)(u).appendAs(dst, v, TypeUnsuback)
}

func (s *Suback) appendAs(dst []byte, v Version, t Type) []byte {
	dst, start := begin(dst, t)
	if dst = appendUint16(dst, s.ID); v == V5 {
		dst = appendReasonSection(dst, s.Reason, s.User)
	}
	for _, code := range s.Codes {
		if v == V5 {
			dst = append(dst, byte(code.in(t)))
		} else if t == TypeSuback {
			dst = append(dst, byte(min(code.in(t), UnspecifiedError)))
		}
	}
	return endLength(dst, start)
}
