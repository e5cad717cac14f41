package message

import (
	"bytes"

	"github.com/tidings/tidings/internal/origin"
)

// Portable returns the origin that may cross a link beside a publication's JSON, or no origin.
//
// Subscribers get the origin's bytes, and filters judge only the JSON. So it crosses only if
// a client could have stored it beside this very JSON. The sender is a session of one site, and stays there.
func Portable(o origin.Origin, data []byte) origin.Origin {
	var m Message
	if o.Kind != origin.MQTT || !m.decode(data, o.Body) || !validTopic(m.Topic) {
		return origin.Origin{}
	}
	m.Sender = 0
	e := encoders.Get().(*Encoder)
	defer encoders.Put(e)
	derived, portable, err := e.Encode(&m)
	if err != nil || !bytes.Equal(derived, data) {
		return origin.Origin{}
	}
	portable.Body = bytes.Clone(portable.Body)
	return portable
}
