package acceptance

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/testkit"
	"github.com/tidings/tidings/internal/testkit/process"
)

func TestMQTTMessagesCrossALinkAsTheyWereSent(t *testing.T) {
	t.Parallel()
	north, centre := serveSite(t, "north", withMQTT), serveSite(t, "centre", withMQTT)
	north.linkTo(centre, client.Link{})
	reader := centre.connect(cleanSession(""))
	reader.subscribe("plant/#", 2)
	away := centre.connect(lastingSession("away", ""))
	away.subscribe("$where/[payload,>,80]/office/+", 1)
	must(0, away.Disconnect(&paho.Disconnect{}))
	centre.subscribeEverywhere("later", "[later, eq, true]") // so the two before it have been propagated too

	sensor := north.connect(cleanSession(""))
	sensor.publish("unwanted", "1")
	sensor.publish("office/1", "81")
	for _, sent := range []paho.Publish{
		{Topic: "plant/spaced", QoS: 1, Payload: []byte(` { "c" : 8.10e1 } `), Properties: &paho.PublishProperties{}},
		{Topic: "plant/binary", QoS: 2, Retain: true, Payload: []byte{0, 0xff, 1}, Properties: &paho.PublishProperties{
			ContentType: "image/png", ResponseTopic: "replies/1", CorrelationData: []byte{0xfe},
			User: paho.UserProperties{{Key: "k", Value: "2"}, {Key: "a", Value: "b"}, {Key: "k", Value: "1"}},
		}},
	} {
		sensor.send(sent)
		got := reader.next()
		equal(t, "the message", fmt.Sprintf("%s %d %x", got.Topic, got.QoS, got.Payload), fmt.Sprintf("%s %d %x", sent.Topic, sent.QoS, sent.Payload))
		equal(t, "its properties", fmt.Sprintf("%+v", *got.Properties), fmt.Sprintf("%+v", *sent.Properties))
	}
	north.publish(`{"topic": "plant/http", "payload": {"c": 1}}`)
	reader.expect(`plant/http {"c":1}`)

	centre.connect(lastingSession("away", "")).expect("office/1 81")
	late := centre.connect(cleanSession(""))
	late.subscribe("plant/#", 1)
	kept := late.next()
	equal(t, "the retained message", fmt.Sprintf("%s %t %x", kept.Topic, kept.Retain, kept.Payload), "plant/binary true 00ff01")
	equal(t, "how many crossed", len(centre.payloads()), 4)
}

// joinCluster starts the member d, which holds none of the spaces that there are.
func joinCluster(t *testing.T, members []*process.Broker, flags ...string) node {
	fourth := members[0].NewFourth(flags...)
	fourth.Start()
	return node{fourth, t}
}

func TestALeaderWithNoTokenRefusesTheMQTTClientsOfAMemberWithOne(t *testing.T) {
	testkit.Long(t)
	t.Parallel()
	members := process.Tested().ServeCluster(t, t.TempDir(), withMQTT)
	guarded := joinCluster(t, members, withMQTT, "--token", operatorsSecret)
	equal(t, "the answer through the member with a token", guarded.connackCode(operatorsSecret), packets.ConnackNotAuthorized)
	for _, member := range members {
		equal(t, "the answer through one without", node{member, t}.connackCode(""), packets.ConnackSuccess)
	}
}

func TestAnMQTTClientComesBackToAnyMember(t *testing.T) {
	testkit.Long(t)
	t.Parallel()
	flags := []string{withMQTT, "--token", operatorsSecret}
	members := process.Tested().ServeCluster(t, t.TempDir(), flags...)
	operator := site{node{members[0], t}, ""}.as(process.URLs(members),
		client.WithToken(operatorsSecret), client.WithRetryFor(testkit.Patience))
	leaderOfEU := func() (leader string) {
		testkit.Eventually(t, "eu to have a leader", func() bool {
			space, err := operator.PutSpace(t.Context(), "eu", client.SpaceSettings{})
			leader = space.Leader
			return err == nil && leader != ""
		})
		return leader
	}
	leaderOfEU()
	token := operator.as(members[0].URL+"/spaces/eu", client.WithToken(operatorsSecret)).token("devices", "", "publish", "subscribe")

	outsider := joinCluster(t, members, flags...)
	members = append(members, outsider.Broker)
	equal(t, "the members that hold eu", must(operator.Space(t.Context(), "eu")).Members, []string{"a", "b", "c"})
	for _, password := range []string{"wrong", token + "x", strings.Replace(token, "eu_", "us_", 1)} {
		equal(t, "the answer to a wrong token", outsider.connackCode(password), packets.ConnackBadUsernameOrPassword)
	}

	// While the space elects a leader, a client may have to try again.
	comeBack := func(member *process.Broker, connect paho.Connect) (d *device) {
		testkit.Eventually(t, "a member to take the client", func() bool {
			var err error
			d, err = node{member, t}.tryConnect(connect)
			return err == nil
		})
		return d
	}
	reader := outsider.connect(lastingSession("reader", token))
	reader.subscribe("count", 1)
	count := 0
	// What the reader had not acknowledged when it was cut off comes again, and nothing may be passed over.
	expectNext := func(from *device) {
		t.Helper()
		count++
		from.publish("count", fmt.Sprint(count))
		for m := reader.next(); string(m.Payload) != fmt.Sprint(count); m = reader.next() {
			equal(t, fmt.Sprintf("that %s, which came before %d, is marked as a repeat", m.Payload, count), m.Duplicate(), true)
		}
	}
	writer := must(connectByWebSocket(t, outsider.URL, token))
	for _, member := range members {
		previous := reader
		reader = node{member, t}.connect(lastingSession("reader", token))
		equal(t, "whether the session is present", reader.connack.SessionPresent, true)
		equal(t, "why the earlier connection ended", receive(t, "a DISCONNECT", previous.reasons), packets.DisconnectSessionTakenOver)
		expectNext(writer)
	}
	large := strings.Repeat("x", 900<<10)
	writer.subscribe("large", 1)
	reader.publish("large", large)
	writer.expect("large " + large)

	dead := members[leaderOfEU()[0]-'a']
	dead.Kill()
	receive(t, "the connection to end with its leader", reader.Done())
	for _, member := range slices.Backward(members) {
		if member != dead {
			reader = comeBack(member, lastingSession("reader", token))
			equal(t, "whether the session is present after the failover", reader.connack.SessionPresent, true)
			expectNext(comeBack(member, cleanSession(token)))
		}
	}

	// A client that goes with its member has its will published.
	reader.subscribe("gone", 1)
	mortal := cleanSession(token)
	mortal.WillMessage = &paho.WillMessage{Topic: "gone", Payload: []byte("with d"), QoS: 1}
	outsider.connect(mortal)
	outsider.Kill()
	reader.expect("gone with d")
}
