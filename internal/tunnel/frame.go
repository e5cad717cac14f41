package tunnel

import "encoding/binary"

// A frame is one NATS message. Numbers are big-endian.
//
//	| kind 1 | stream 8 | number 8 | received 8 | payload … |
type frame struct {
	kind   frameKind
	stream uint64
	// number counts the frames that the session has sent before this one.
	number uint64
	// received is how many bytes of frames have come the other way.
	received uint64
	payload  []byte
}

type frameKind byte

const (
	// These two are about the session, and never wait for their turn.
	beatFrame frameKind = iota + 1
	endFrame

	openFrame // the payload is an Addr
	acceptFrame
	dataFrame
	creditFrame // the payload is how many more bytes have been read, in 4 bytes
	closeFrame
	openNarrowFrame // as openFrame
)

func (k frameKind) opens() bool { return k == openFrame || k == openNarrowFrame }

const headerBytes = 25

func (f frame) size() uint64 { return uint64(headerBytes + len(f.payload)) }

func (f frame) encode() []byte { return f.appendTo(nil) }

func (f frame) appendTo(b []byte) []byte {
	b = append(b, byte(f.kind))
	b = binary.BigEndian.AppendUint64(b, f.stream)
	b = binary.BigEndian.AppendUint64(b, f.number)
	b = binary.BigEndian.AppendUint64(b, f.received)
	return append(b, f.payload...)
}

func parseFrame(b []byte) (f frame, valid bool) {
	if len(b) < headerBytes {
		return frame{}, false
	}
	order := binary.BigEndian
	return frame{frameKind(b[0]), order.Uint64(b[1:]), order.Uint64(b[9:]), order.Uint64(b[17:]), b[headerBytes:]}, true
}
