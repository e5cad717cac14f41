package packet

import (
	"bytes"
	"encoding/hex"
	"errors"
	"reflect"
	"strings"
	"testing"
)

type sample struct {
	version Version
	packet  Packet
}

var (
	pairs          = []UserProperty{{"a", "1"}, {"b", ""}, {"a", "é"}}
	fullProperties = Properties{Some[uint8](1), Some[uint32](70000), Some("text/plain"), "replies/7", []byte{0, 1}, pairs}
)

// samples have every type of packet and every field.
var samples = []sample{
	{V311, &Connect{Version: V311, CleanStart: true}},
	{V311, &Connect{Version: V311, ClientID: "c", KeepAliveSeconds: 300, Username: Some(""), Password: []byte("secret"),
		Will: &Will{Topic: "gone", Payload: []byte{0xFF}, QoS: 2, Retain: true}}},
	{V311, &Connack{SessionPresent: true}},
	{V311, &Connack{Code: NotAuthorized}},
	{V311, &Publish{Topic: "a/b", Payload: []byte{}}},
	{V311, &Publish{Topic: "a", Payload: bytes.Repeat([]byte("x"), 200), QoS: 2, ID: 65535, Dup: true, Retain: true}},
	{V311, &Ack{Type: TypePuback, ID: 1}},
	{V311, &Ack{Type: TypePubrel, ID: 258}},
	{V311, &Subscribe{ID: 2, Subscriptions: []Subscription{{Filter: "a/+", QoS: 2}, {Filter: "#"}}}},
	{V311, &Suback{ID: 2, Codes: []Code{GrantedQoS2, UnspecifiedError}}},
	{V311, &Unsubscribe{ID: 3, Filters: []string{"a/+", "#"}}},
	{V311, &Unsuback{ID: 3}},
	{V311, &Pingreq{}},
	{V311, &Disconnect{}},

	{V5, &Connect{Version: V5, Password: []byte("a token alone")}},
	{V5, &Connect{Version: V5, ClientID: "c", CleanStart: true, KeepAliveSeconds: 9, Username: Some("u"), Password: []byte("p"),
		Will:                 &Will{"gone", []byte("bye"), 1, true, 30, Properties{User: pairs}},
		SessionExpirySeconds: 1<<32 - 1, ReceiveMaximum: 2, MaxPacketBytes: 64, TopicAliasMaximum: 5, WantsResponseInfo: true,
		NoProblemInfo: true, AuthMethod: Some("m"), AuthData: []byte("d"), User: pairs}},
	{V5, &Connack{SessionPresent: true}},
	{V5, &Connack{Code: QuotaExceeded, SessionExpirySeconds: Some[uint32](0), KeepAliveSeconds: Some[uint16](60), AssignedClientID: "id",
		ReceiveMaximum: 3, MaxPacketBytes: 1 << 20, TopicAliasMaximum: 4, MaxQoS: Some[uint8](1),
		NoRetain: true, NoWildcards: true, NoSubscriptionIDs: true, NoShared: true,
		ResponseInfo: "r", ServerReference: "s", AuthMethod: Some("m"), AuthData: []byte("d"), Reason: "why", User: pairs}},
	{V5, &Publish{Alias: 7, Payload: []byte("81")}},
	{V5, &Publish{Topic: strings.Repeat("t", 20000), Payload: []byte("x"), QoS: 1, ID: 9, SubscriptionIDs: []uint32{maxVarint}, Properties: fullProperties}},
	{V5, &Ack{Type: TypePuback, ID: 1}},
	{V5, &Ack{Type: TypePubrec, ID: 1, Code: NotAuthorized, Reason: strings.Repeat("long ", 40), User: pairs}},
	{V5, &Ack{Type: TypePubcomp, ID: 1, Code: PacketIDNotFound}},
	{V5, &Subscribe{ID: 2, SubscriptionID: 456789, User: pairs, Subscriptions: []Subscription{{"a/#", 1, true, false, SendNoRetained}, {"b", 2, false, true, SendRetainedIfNew}}}},
	{V5, &Suback{ID: 2, Codes: []Code{GrantedQoS1, TopicFilterInvalid}, Reason: "why", User: pairs}},
	{V5, &Unsubscribe{ID: 3, Filters: []string{"a/#"}, User: pairs}},
	{V5, &Unsuback{ID: 3, Codes: []Code{Success, NoSubscriptionExisted}}},
	{V5, &Pingresp{}},
	{V5, &Disconnect{Code: DisconnectWithWill, SessionExpirySeconds: Some[uint32](0), ServerReference: "s", Reason: "why", User: pairs}},
	{V5, &Auth{Code: ContinueAuthentication, Method: "m", Data: []byte("d"), Reason: "why", User: pairs}},
}

func checkDecodes(t *testing.T, f Frame, v Version, want Packet) {
	t.Helper()
	if got, err := Decode(f, v); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("MQTT %v: %.60x\n got %+v, %v\nwant %+v", v, f, got, err, want)
	}
}

func TestPacketsAreReadAsWritten(t *testing.T) {
	t.Parallel()
	for _, s := range samples {
		const before = "earlier packets"
		f, kept := bytes.CutPrefix(s.packet.Append([]byte(before), s.version), []byte(before))
		if !kept {
			t.Errorf("%T overwrote what was before it", s.packet)
		}
		checkDecodes(t, f, s.version, s.packet)
	}
	// These are not among the samples because Paho cannot write them.
	for _, p := range []Packet{
		&Publish{Topic: "a", Payload: []byte{}, SubscriptionIDs: []uint32{2, 3}},
		&Connect{Version: V5, Will: &Will{Topic: "gone", Payload: []byte{}, Properties: fullProperties}},
	} {
		checkDecodes(t, p.Append(nil, V5), V5, p)
	}
}

// frame makes a packet of its first byte and the fields after its length, in hexadecimal.
func frame(t *testing.T, text string) Frame {
	t.Helper()
	raw, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		t.Fatal(err)
	}
	return append(appendVarint([]byte{raw[0]}, len(raw)-1), raw[1:]...)
}

func TestShortFormsAreRead(t *testing.T) {
	t.Parallel()
	checkDecodes(t, frame(t, "e0"), V5, &Disconnect{})
	checkDecodes(t, frame(t, "e0 04"), V5, &Disconnect{Code: DisconnectWithWill})
	checkDecodes(t, frame(t, "40 0001 10"), V5, &Ack{Type: TypePuback, ID: 1, Code: NoMatchingSubscribers})
	checkDecodes(t, frame(t, "f0"), V5, &Auth{})
	checkDecodes(t, Frame{0xC0, 0x80, 0x00}, V311, &Pingreq{})
}

const connect311, connect5 = "10 0004 4d515454 04", "10 0004 4d515454 05"

func TestBreachesHaveTheirCodes(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name    string
		version Version
		bytes   string
		want    Code
	}{
		{"type 0", V5, "00", MalformedPacket},
		{"reserved flags", V311, "80 0001 0001 61 00", MalformedPacket},
		{"PUBREL without its flag", V311, "60 0001", MalformedPacket},
		{"a ping with a body", V311, "c0 00", MalformedPacket},
		{"AUTH in 3.1.1", V311, "f0", MalformedPacket},
		{"a code in 3.1.1", V311, "40 0001 00", MalformedPacket},
		{"a code that is out of place", V5, "40 0001 8e", ProtocolError},
		{"packet id 0", V311, "32 0001 61 0000", ProtocolError},
		{"QoS 3", V311, "36 0001 61 0001", MalformedPacket},
		{"a repeat at QoS 0", V311, "38 0001 61", MalformedPacket},
		{"no topic", V5, "30 0000 00", ProtocolError},
		{"a wildcard", V311, "30 0003 612f23", TopicNameInvalid},
		{"NUL", V311, "30 0001 00", MalformedPacket},
		{"a surrogate", V311, "30 0003 eda080", MalformedPacket},
		{"a line break in a topic", V311, "30 0001 0a", MalformedPacket},
		{"a non-character in a user property", V5, "30 0001 61 09 26 0001 61 0003 efbfbf", MalformedPacket},
		{"a string past the end", V311, "30 0005 61", MalformedPacket},
		{"properties past the end", V5, "30 0001 61 05 01", MalformedPacket},
		{"a property past the properties", V5, "30 0001 61 02 02 00 000001", MalformedPacket},
		{"a padded length", V5, "30 0001 61 8000", MalformedPacket},
		{"an unknown property", V5, "30 0001 61 02 7f 00", MalformedPacket},
		{"another packet's property", V5, "30 0001 61 05 11 00000001", MalformedPacket},
		{"a property twice", V5, "30 0001 61 04 0101 0101", ProtocolError},
		{"payload format 2", V5, "30 0001 61 02 0102", ProtocolError},
		{"alias 0", V5, "30 0001 61 03 23 0000", TopicAliasInvalid},
		{"a wildcard in a response topic", V5, "30 0001 61 04 08 0001 2b", ProtocolError},
		{"too many user properties", V5, "30 0001 61 8528" + strings.Repeat("26 0000 0000", MaxUserProperties+1), PacketTooLarge},
		{"no subscription", V311, "82 0001", ProtocolError},
		{"nothing to unsubscribe", V5, "a2 0001 00", ProtocolError},
		{"too many filters", V311, "a2 0001" + strings.Repeat("0000", MaxFilters+1), PacketTooLarge},
		{"options in 3.1.1", V311, "82 0001 0001 61 04", MalformedPacket},
		{"reserved options", V5, "82 0001 00 0001 61 40", MalformedPacket},
		{"retain handling 3", V5, "82 0001 00 0001 61 30", ProtocolError},
		{"subscription id 0", V5, "82 0001 02 0b00 0001 61 00", ProtocolError},
		{"two subscription ids", V5, "82 0001 04 0b01 0b02 0001 61 00", ProtocolError},
	} {
		if p, err := Decode(frame(t, c.bytes), c.version); p != nil || CodeOf(err) != c.want {
			t.Errorf("%s: got %v (%v), want %v", c.name, CodeOf(err), err, c.want)
		}
	}
}

func TestABadConnectSaysHowToRefuseIt(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, bytes string
		want        Code
		answerIn    Version
	}{
		{"another packet", "c0", ProtocolError, 0},
		{"another protocol", "10 0002 686a 04 02 0000 0000", UnsupportedVersion, 0},
		{"MQTT 3.1", "10 0006 4d5149736470 03 02 0000 0001 61", UnsupportedVersion, V311},
		{"a later level", "10 0004 4d515454 06 02 0000 00 0000", UnsupportedVersion, V311},
		{"a password alone in 3.1.1", connect311 + "42 0000 0000 0000", MalformedPacket, 0},
		{"the reserved flag", connect5 + "03 0000 00 0000", MalformedPacket, V5},
		{"a will's QoS with no will", connect5 + "0a 0000 00 0000", MalformedPacket, V5},
		{"a will with QoS 3", connect5 + "1e 0000 00 0000 00 0001 61 0000", MalformedPacket, V5},
		{"a will with a wildcard", connect5 + "06 0000 00 0000 00 0001 23 0000", TopicNameInvalid, V5},
		{"a will with no topic", connect5 + "06 0000 00 0000 00 0000 0000", TopicNameInvalid, V5},
		{"receive maximum 0", connect5 + "02 0000 03 21 0000 0000", ProtocolError, V5},
		{"data with no method", connect5 + "02 0000 03 16 0000 0000", ProtocolError, V5},
		{"a missing user name", connect5 + "82 0000 00 0000", MalformedPacket, V5},
		{"an unflagged user name", connect5 + "02 0000 00 0000 0000", MalformedPacket, V5},
	} {
		if got, err := DecodeConnect(frame(t, c.bytes)); CodeOf(err) != c.want || got.Version != c.answerIn {
			t.Errorf("%s: got %v (%v) in version %v, want %v in %v", c.name, CodeOf(err), err, got.Version, c.want, c.answerIn)
		}
	}
}

func TestAnswersAreLegalInTheirVersion(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		version    Version
		sent, want Packet
	}{
		{V311, &Connack{SessionPresent: true, Code: QuotaExceeded, Reason: "full"}, &Connack{Code: ServerUnavailable}},
		{V311, &Suback{ID: 1, Codes: []Code{NotAuthorized, GrantedQoS1}}, &Suback{ID: 1, Codes: []Code{UnspecifiedError, GrantedQoS1}}},
		{V311, &Unsuback{ID: 1, Codes: []Code{NoSubscriptionExisted}}, &Unsuback{ID: 1}},
		{V5, &Ack{Type: TypePuback, ID: 1, Code: PacketTooLarge}, &Ack{Type: TypePuback, ID: 1, Code: UnspecifiedError}},
		{V5, &Disconnect{Reason: "a\nb\x00c\xff"}, &Disconnect{Reason: "a b c\uFFFD"}},
		{V5, &Disconnect{Reason: "x" + strings.Repeat("é", MaxStringBytes)}, &Disconnect{Reason: "x" + strings.Repeat("é", maxReasonBytes/2-1) + "\uFFFD"}},
	} {
		checkDecodes(t, c.sent.Append(nil, c.version), c.version, c.want)
	}
}

// Whatever the bytes, reading ends in packets or a reason, and a packet that is written again reads the same.
func FuzzReader(f *testing.F) {
	for _, s := range samples {
		if stream := s.packet.Append(nil, s.version); len(stream) < 1000 {
			f.Add(append(stream, stream...), s.version == V5)
		}
	}
	f.Fuzz(func(t *testing.T, stream []byte, five bool) {
		v := V311
		if five {
			v = V5
		}
		const maxBytes = 1000
		r, exact := NewReader(bytes.NewReader(stream), maxBytes), bytes.NewReader(stream)
		for {
			got, err := r.Next()
			if want, wantErr := ReadFrame(exact, maxBytes); !bytes.Equal(got, want) || !reflect.DeepEqual(err, wantErr) {
				t.Fatalf("a Reader gives %x, %v, and ReadFrame %x, %v", got, err, want, wantErr)
			}
			if err != nil {
				return
			}
			checkRewriting(t, got, v)
		}
	})
}

func checkRewriting(t *testing.T, f Frame, v Version) {
	p, err := Decode(f, v)
	if err != nil {
		if e, ok := errors.AsType[*Error](err); !ok || !e.Code.Failed() {
			t.Fatalf("%x has no reason code: %v", f, err)
		}
		return
	}
	if c, ok := p.(*Connect); ok {
		v = c.Version
	}
	written := p.Append(nil, v)
	again, err := Decode(written, v)
	if err != nil || !bytes.Equal(again.Append(nil, v), written) {
		t.Fatalf("%x is written as %x, which reads as %+v, %v", f, written, again, err)
	}
	// Other packets may have a reason, which writing tidies.
	if f.Type() == TypePublish || f.Type() == TypeConnect || f.Type() == TypeSubscribe {
		checkDecodes(t, written, v, p)
	}
}
