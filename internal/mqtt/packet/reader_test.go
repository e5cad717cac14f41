package packet

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/tidings/tidings/internal/testkit"
)

// A choppyReader gives its bytes in pieces of any size, and notes the largest buffer that it is offered.
type choppyReader struct {
	rest           []byte
	rand           *rand.Rand
	reads, offered int
}

func (c *choppyReader) Read(p []byte) (int, error) {
	if c.reads, c.offered = c.reads+1, max(c.offered, len(p)); len(c.rest) == 0 {
		return 0, io.EOF
	}
	n := copy(p[:min(len(p), 1+c.rand.IntN(1<<c.rand.IntN(18)))], c.rest)
	c.rest = c.rest[n:]
	return n, nil
}

func TestFramesSurviveAnyChopping(t *testing.T) {
	t.Parallel()
	from := &choppyReader{rand: testkit.Rand(t)}
	var sent [][]byte
	for i := range 2000 {
		p := Publish{Topic: "t", Payload: bytes.Repeat([]byte{byte(i)}, from.rand.IntN(1<<from.rand.IntN(18)))}
		sent = append(sent, p.Append(nil, V311))
	}
	from.rest = bytes.Join(sent, nil)
	r := NewReader(from, MaxBytes)
	for len(sent) > 0 {
		// All that come without a read are valid together.
		var batch []Frame
		reads := 0
		for len(batch) == 0 || r.Ready() {
			f, err := r.Next()
			if err != nil || len(batch) > 0 && from.reads != reads {
				t.Fatalf("after %d frames of a batch: %d more reads, %v", len(batch), from.reads-reads, err)
			}
			batch, reads = append(batch, f), from.reads
		}
		for _, f := range batch {
			if !bytes.Equal(f, sent[0]) {
				t.Fatalf("got %.20x, want %.20x", f, sent[0])
			}
			sent = sent[1:]
		}
	}
	if _, err := r.Next(); !errors.Is(err, io.EOF) {
		t.Errorf("at the end: %v", err)
	}
}

func TestAWaitingReaderHoldsNoLargeBuffer(t *testing.T) {
	t.Parallel()
	for _, size := range []int{2 * idleBytes, 2 * busyBytes} {
		p := Publish{Topic: "t", Payload: make([]byte, size)}
		r := NewReader(bytes.NewReader(p.Append(nil, V5)), MaxBytes)
		if _, err := r.Next(); err != nil {
			t.Fatal(err)
		}
		if _, err := r.Next(); !errors.Is(err, io.EOF) || r.borrowed != nil || cap(r.unread) != idleBytes {
			t.Errorf("after %d bytes it waits with room for %d: %v", size, cap(r.unread), err)
		}
	}
}

func TestAHeaderAloneTakesNoMemory(t *testing.T) {
	t.Parallel()
	for name, read := range map[string]func(io.Reader, int) (Frame, error){
		"ReadFrame": ReadFrame,
		"Reader":    func(r io.Reader, maxBytes int) (Frame, error) { return NewReader(r, maxBytes).Next() },
	} {
		largest := []byte{0x30, 0xFF, 0xFF, 0xFF, 0x7F, 0}
		from := &choppyReader{rest: largest, rand: testkit.Rand(t)}
		if _, err := read(from, MaxBytes); !errors.Is(err, io.ErrUnexpectedEOF) || from.offered > busyBytes {
			t.Errorf("%s made room for %d bytes: %v", name, from.offered, err)
		}
		if _, err := read(bytes.NewReader(largest), MaxBytes-1); CodeOf(err) != PacketTooLarge {
			t.Errorf("%s, over the limit: %v", name, err)
		}
		if _, err := read(bytes.NewReader([]byte{0x30, 0xFF, 0xFF, 0xFF, 0xFF}), MaxBytes); CodeOf(err) != MalformedPacket {
			t.Errorf("%s, with a fifth byte of length: %v", name, err)
		}
	}
}
