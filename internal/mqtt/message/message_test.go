package message

import (
	"bytes"
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/mqtt/packet"
	"github.com/tidings/tidings/internal/origin"
	"github.com/tidings/tidings/internal/publication"
)

var everyProperty = packet.Properties{
	PayloadFormat: packet.Some[uint8](1), ExpirySeconds: packet.Some[uint32](6), ContentType: packet.Some(""),
	ResponseTopic: "replies", CorrelationData: []byte{0},
	User: []packet.UserProperty{{Name: "b", Value: "1"}, {Name: `"`, Value: ""}, {Name: "b", Value: "2"}},
}

// store encodes a message, and checks that it is a valid publication that gives the message back, here and across a link.
func store(t *testing.T, m Message) publication.Event {
	t.Helper()
	data, o, err := Encode(&m)
	if err != nil {
		t.Fatal(err)
	}
	if valid, err := publication.AppendJSON(nil, data); err != nil || !bytes.Equal(valid, data) {
		t.Fatalf("%.200s is not a compact publication: %v", data, err)
	}
	e := publication.Event{Data: data, Origin: o.Append(nil)}
	checkMessage(t, e, m)
	m.Sender = 0
	checkMessage(t, publication.Event{Data: data, Origin: Portable(o, data).Append(origin.Facts{Link: 1}.Append(nil))}, m)
	return e
}

func checkMessage(t *testing.T, e publication.Event, want Message) {
	t.Helper()
	got, ok := FromEvent(e)
	if !bytes.Equal(got.Payload, want.Payload) {
		t.Errorf("%.200s has the payload %.200q, want %.200q", e.Data, got.Payload, want.Payload)
	}
	if got.Payload, want.Payload = nil, nil; !ok || !reflect.DeepEqual(got, want) || Retains(e.Origin) != want.Retain {
		t.Errorf("%.200s gives %+v, %v, want %+v", e.Data, got, ok, want)
	}
}

var payloads = []struct{ payload, member string }{
	{`{"c":81}`, `"payload":{"c":81}`},
	{`{"c": 81}`, `"payload":{"c":81}`},
	{"81.50\n", `"payload":81.50`},
	{`"open"`, `"payload":"open"`},
	{`null`, `"payload":null`},
	{`open`, `"payload":"open"`},
	{``, `"payload":""`},
	{` `, `"payload":" "`},
	{`007`, `"payload":"007"`},
	{"a\x00\"é\n", `"payload":"a\u0000\"é\n"`},
	{`{"a":1,"a":2}`, `"payload":"{\"a\":1,\"a\":2}"`},
	{`1,"topic":"other"`, `"payload":"1,\"topic\":\"other\""`},
	{`1}`, `"payload":"1}"`},
	{"\xff\x00", `"payload_base64":"/wA="`},
	{"\"\xff\"", `"payload_base64":"Iv8i"`},
}

func TestAMessageIsAPublication(t *testing.T) {
	t.Parallel()
	for _, c := range payloads {
		e := store(t, Message{Topic: "plant/7", Payload: []byte(c.payload), QoS: 1})
		if want := `{"topic":"plant/7",` + c.member + `}`; string(e.Data) != want {
			t.Errorf("%q is stored as %s, want %s", c.payload, e.Data, want)
		}
		if spaced := c.payload == `{"c": 81}` || c.payload == "81.50\n"; !spaced && len(e.Origin) != 2 {
			t.Errorf("%q has an origin of %d bytes, though the JSON says all", c.payload, len(e.Origin))
		}
		e = store(t, Message{Topic: `a"\`, Payload: []byte(c.payload), QoS: 2, Retain: true, Sender: SenderOf("t", "c"), Properties: everyProperty})
		if want := `{"topic":"a\"\\",` + c.member + `,"properties":{"b":["1","2"],"\"":""}}`; string(e.Data) != want {
			t.Errorf("%q is stored as %s, want %s", c.payload, e.Data, want)
		}
	}
}

func TestPayloadsAtThePublicationsLimits(t *testing.T) {
	t.Parallel()
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	const room = publication.MaxBytes - len(`{"topic":"t","payload":""}`)
	for payload, want := range map[string]string{
		nested(publication.MaxDepth - 1): `"payload":[`,
		nested(publication.MaxDepth):     `"payload":"[`,
		strings.Repeat("x", room):        `"payload":"x`,
		strings.Repeat("\x00", 700_000):  `"payload_base64":`,
	} {
		if e := store(t, Message{Topic: "t", Payload: []byte(payload)}); !bytes.Contains(e.Data, []byte(want)) {
			t.Errorf("got %.60s, want %s", e.Data, want)
		}
	}
	for _, payload := range []string{strings.Repeat("x", room+1), strings.Repeat("\xff", 800_000), "1" + strings.Repeat(" ", publication.MaxBytes)} {
		if _, _, err := Encode(&Message{Topic: "t", Payload: []byte(payload)}); !errors.Is(err, publication.ErrTooLarge) {
			t.Errorf("%d bytes of %.3q: %v", len(payload), payload, err)
		}
	}
}

func TestOtherPublicationsWithATopicAreMessages(t *testing.T) {
	t.Parallel()
	for data, payload := range map[string]string{
		`{"payload":{"c":81},"topic":"a/b"}`:      `{"c":81}`,
		`{"topic":"a\/b","payload":"op\u0065n"}`:  `open`,
		`{"topic":"a/b","payload":null}`:          `null`,
		`{"topic":"a/b","payload_base64":"/wA="}`: "\xff\x00",
		`{"topic":"a/b","payload_base64":"?"}`:    `{"topic":"a/b","payload_base64":"?"}`,
		`{"topic":"a/b","c":81}`:                  `{"topic":"a/b","c":81}`,
	} {
		checkMessage(t, publication.Event{Data: []byte(data)}, Message{Topic: "a/b", Payload: []byte(payload), QoS: 2})
	}
	for _, name := range []string{`""`, `7`, `["a"]`, `"a/#"`, `"a\u0000"`, `"a\nb"`, `"` + strings.Repeat("a", packet.MaxStringBytes+1) + `"`} {
		if m, ok := FromEvent(publication.Event{Data: []byte(`{"topic":` + name + `}`)}); ok {
			t.Errorf("%.20s passes for the topic %.20q", name, m.Topic)
		}
	}
}

func TestExpiryCountsFromTheFirstSite(t *testing.T) {
	t.Parallel()
	const second = int64(time.Second)
	e := store(t, Message{Topic: "t", Properties: everyProperty})
	e.Time, e.Origin = 102*second, append(origin.Facts{Source: origin.Source{Site: "plant", Time: 100 * second}}.Append(nil), e.Origin...)
	m, _ := FromEvent(e)
	for now, want := range map[int64]uint32{99 * second: 6, 101*second - 1: 6, 103 * second: 3, 106*second - 1: 1} {
		if got := m.Publish(now).ExpirySeconds; got != packet.Some(want) || m.Expired(now) {
			t.Errorf("at %d it has %v left, want %d", now, got, want)
		}
	}
	if !m.Expired(106 * second) {
		t.Error("it outlives its interval")
	}
	if lasting := (Message{}); lasting.Expired(1<<62) || lasting.Publish(1<<62).ExpirySeconds.Set {
		t.Error("a message with no interval expires")
	}
}

func TestAnOriginCrossesOnlyWithItsOwnJSON(t *testing.T) {
	t.Parallel()
	spaced := origin.Parse(store(t, Message{Topic: "t", Payload: []byte(`{"c": 99}`)}).Origin)
	plain := origin.Parse(store(t, Message{Topic: "t", Payload: []byte(`1`)}).Origin)
	described := origin.Parse(store(t, Message{Topic: "t", Payload: []byte(`1`), Properties: everyProperty}).Origin)
	for data, o := range map[string]origin.Origin{
		`{"topic":"t","payload":{"c":1}}`:      spaced,
		`{"topic":"t","payload":1,"secret":2}`: plain,
		`{"topic":"#","payload":1}`:            plain,
		`{"payload":1,"topic":"t"}`:            plain,
		`{"topic":"t","payload":1}`:            described,
		`{"topic":"t","payload":2}`:            {Kind: origin.SOAP, Body: plain.Body},
	} {
		if got := Portable(o, []byte(data)); got.Kind != origin.None {
			t.Errorf("%q crosses beside %s", got.Body, data)
		}
	}
}

func FuzzPayload(f *testing.F) {
	for _, c := range payloads {
		f.Add([]byte(c.payload))
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		payload = payload[:min(len(payload), publication.MaxBytes/2)]
		store(t, Message{Topic: "t", Payload: payload})
		store(t, Message{Topic: "t", Payload: payload, Properties: everyProperty})
	})
}

// Whatever origin another site sends, what is let through is that of a message with this very JSON.
func FuzzPortable(f *testing.F) {
	for _, c := range payloads {
		data, o, _ := Encode(&Message{Topic: "t", Payload: []byte(c.payload), Sender: 1, Properties: everyProperty})
		f.Add(data, o.Body)
	}
	f.Fuzz(func(t *testing.T, text, body []byte) {
		data, err := publication.AppendJSON(nil, text)
		if err != nil {
			return
		}
		o := Portable(origin.Origin{Kind: origin.MQTT, Body: body}, data)
		if m, _ := FromEvent(publication.Event{Data: data, Origin: o.Append(nil)}); o.Kind != origin.None && !bytes.Equal(store(t, m).Data, data) {
			t.Errorf("%q crosses beside %s", body, data)
		}
	})
}
