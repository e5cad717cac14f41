package packet

import (
	"bytes"
	"reflect"
	"testing"

	paho5 "github.com/eclipse/paho.golang/packets"
	paho3 "github.com/eclipse/paho.mqtt.golang/packets"
)

// throughPaho has Paho's codec read a packet and write it again.
func throughPaho(f Frame, v Version) (Frame, error) {
	var out bytes.Buffer
	if v == V311 {
		p, err := paho3.ReadPacket(bytes.NewReader(f))
		if err == nil {
			err = p.Write(&out)
		}
		return out.Bytes(), err
	}
	p, err := paho5.ReadPacket(bytes.NewReader(f))
	if err == nil {
		_, err = p.Content.WriteTo(&out)
	}
	return out.Bytes(), err
}

func TestPahoReadsAndWritesTheSamePackets(t *testing.T) {
	t.Parallel()
	for _, s := range samples {
		f, err := throughPaho(s.packet.Append(nil, s.version), s.version)
		if err != nil {
			t.Fatalf("%T in MQTT %v: %v", s.packet, s.version, err)
		}
		checkDecodes(t, f, s.version, s.packet)
	}
}

// A round trip would not show two properties of one type that had changed places.
func TestPahoGivesPropertiesTheSameMeaning(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		ours Packet
		want paho5.Properties
	}{
		{&Connect{SessionExpirySeconds: 1, ReceiveMaximum: 2, MaxPacketBytes: 3, TopicAliasMaximum: 4, WantsResponseInfo: true, NoProblemInfo: true},
			paho5.Properties{SessionExpiryInterval: new(uint32(1)), ReceiveMaximum: new(uint16(2)), MaximumPacketSize: new(uint32(3)),
				TopicAliasMaximum: new(uint16(4)), RequestResponseInfo: new(byte(1)), RequestProblemInfo: new(byte(0))}},
		{&Connack{KeepAliveSeconds: Some[uint16](5), AssignedClientID: "a", ResponseInfo: "b", ServerReference: "c", Reason: "d", NoShared: true},
			paho5.Properties{ServerKeepAlive: new(uint16(5)), AssignedClientID: "a", ResponseInfo: "b", ServerReference: "c", ReasonString: "d", SharedSubAvailable: new(byte(0))}},
		{&Publish{Alias: 6, Properties: Properties{ExpirySeconds: Some[uint32](7), ContentType: Some("e"), ResponseTopic: "f", CorrelationData: []byte("g")}},
			paho5.Properties{TopicAlias: new(uint16(6)), MessageExpiry: new(uint32(7)), ContentType: "e", ResponseTopic: "f", CorrelationData: []byte("g")}},
	} {
		p, err := paho5.ReadPacket(bytes.NewReader(c.ours.Append(nil, V5)))
		if err != nil {
			t.Fatal(err)
		}
		if got := reflect.ValueOf(p.Content).Elem().FieldByName("Properties").Interface(); !reflect.DeepEqual(got, &c.want) {
			t.Errorf("%T: Paho reads\n%v\nwant\n%v", c.ours, got, &c.want)
		}
	}
}
