package webhook

import (
	"encoding/binary"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/publication"
)

// A Format makes the body of a delivery, and a new header that describes it.
type Format func(*broker.Delivery) (body []byte, header http.Header)

func formatJSON(d *broker.Delivery) ([]byte, http.Header) {
	var encoder notification.Encoder
	return encodeAll(d, encoder.Append), jsonHeader()
}

func formatData(d *broker.Delivery) ([]byte, http.Header) {
	return encodeAll(d, appendData), jsonHeader()
}

func jsonHeader() http.Header { return http.Header{"Content-Type": {"application/json"}} }

// formatCloudEvents makes each notification the data of a structured event.
func formatCloudEvents(d *broker.Delivery) ([]byte, http.Header) {
	var encoder notification.Encoder
	body := encodeAll(d, func(text []byte, n *notification.Notification) []byte {
		text = append(text, `{"specversion":"1.0"`...)
		for _, attribute := range [...][2]string{
			{"id", messageID(*n)},
			{"source", "/v1/subscriptions/" + n.Subscription},
			{"type", "tidings." + string(n.Kind)},
			{"subject", n.Subscription},
			{"time", time.Unix(0, n.Time).UTC().Format(time.RFC3339Nano)},
			{"datacontenttype", "application/json"},
		} {
			text = append(publication.AppendString(append(text, ','), attribute[0]), ':')
			text = publication.AppendString(text, attribute[1])
		}
		return append(encoder.Append(append(text, `,"data":`...), n), '}')
	})
	if d.Webhook.Batch > 1 {
		return body, http.Header{"Content-Type": {"application/cloudevents-batch+json"}}
	}
	return body, http.Header{"Content-Type": {"application/cloudevents+json"}}
}

// encodeAll gives an endpoint that asked for batches an array, even of one.
func encodeAll(d *broker.Delivery, encode func([]byte, *notification.Notification) []byte) []byte {
	text := make([]byte, 0, sizeOf(d))
	if d.Webhook.Batch <= 1 {
		return encode(text, &d.Notifications[0])
	}
	text = append(text, '[')
	for i := range d.Notifications {
		text = append(encode(text, &d.Notifications[i]), ',')
	}
	text[len(text)-1] = ']'
	return text
}

func sizeOf(d *broker.Delivery) (size int) {
	for i := range d.Notifications {
		size += d.Notifications[i].Size()
	}
	return size
}

// messageID is the same for two requests only if they carry the same
// notifications, since endpoints drop an id that they have seen. A full stop
// separates the parts of what is signed, so the id has none.
func messageID(notifications ...notification.Notification) string {
	first, last := &notifications[0], &notifications[len(notifications)-1]
	if first.Test {
		return "msg_test_" + strconv.FormatInt(first.Time, 36)
	}
	id := "msg_" + strings.ReplaceAll(first.SubscriptionID, ".", "-") + "_" + strconv.FormatUint(first.Seq, 10)
	if last.Seq != first.Seq {
		id += "_" + strconv.FormatUint(last.Seq, 10)
	}
	if first.Kind == notification.Gap {
		id += "_gap" // it may stand in for a match that this endpoint has had
	}
	return id + scatterSuffix(notifications) + notification.IDSuffix(notifications)
}

// scatterSuffix tells apart batches with the same ends. One from a work queue may
// leave out seqs between them, or have a gap in place of some.
func scatterSuffix(batch []notification.Notification) string {
	var seqs []byte
	scattered := false
	for i := 1; i < len(batch); i++ {
		n := &batch[i]
		scattered = scattered || n.Seq != batch[i-1].Seq+1 || n.Kind == notification.Gap
		seqs = binary.AppendUvarint(binary.AppendUvarint(seqs, n.Seq), n.FirstSeq)
	}
	if !scattered {
		return ""
	}
	return "_of" + strconv.FormatUint(xxh3.Hash(seqs), 36)
}
