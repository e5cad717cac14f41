package sitequery

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/prose"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/subscription"
)

// A stream carries one question, and then answers up to an end or a failure. Each is
//
//	length (varint) | body
const (
	version         = 1
	maxMessageBytes = publication.MaxBytes + 1<<10
	maxReasonBytes  = 500
	// maxHops stops a question that goes round, as it might while the tree changes.
	maxHops = 1000

	// A site that has found nothing for aliveInterval says so, and one that says
	// nothing for silenceLimit counts as not reached.
	aliveInterval = 2 * time.Second
	silenceLimit  = 20 * time.Second
)

// A question asks one site for its own publications.
type question struct {
	site, filter string
	from, until  subscription.Bound
	// after is the last of that site's positions that the asker has.
	after uint64
	hops  uint64
}

func (q *question) write(w *codec.Writer) {
	w.Uint(version)
	w.Text(q.site)
	w.Text(q.filter)
	q.from.Write(w)
	q.until.Write(w)
	w.Uint(q.after)
	w.Uint(q.hops)
}

func parseQuestion(body []byte) (question, error) {
	r := codec.NewReader(body)
	if v := r.Uint(); v != version {
		return question{}, fmt.Errorf("the question is of version %d, and only version %d is known", v, version)
	}
	q := question{site: r.Text(), filter: r.Text(), from: subscription.ReadBound(r), until: subscription.ReadBound(r), after: r.Uint(), hops: r.Uint()}
	if q.after > lastPosition || !isFixedRange(q.from, q.until) {
		r.Fail(codec.ErrMalformed)
	}
	return q, r.Close()
}

type answerKind uint64

// The numbers are sent.
const (
	kindAlive answerKind = iota + 1
	kindMatch
	kindGap
	kindEnd
	kindFailure
)

// lastPosition is the highest that a Bound can name.
const lastPosition = 1<<63 - 2

// An answer is a part of what a site has to say to a question.
type answer struct {
	kind answerKind
	// position and time are those of a match, or of the last publication that a gap stands for.
	position uint64
	time     int64
	// body is a match's data, or the reason for a gap or a failure.
	body []byte
}

func (a *answer) write(w *codec.Writer) {
	w.Uint(uint64(a.kind))
	w.Uint(a.position)
	w.Int(a.time)
	w.Bytes(a.body)
}

// parseAnswer lets nothing through that a filter could not judge, or that would break a line of JSON.
func parseAnswer(body []byte) (answer, error) {
	r := codec.NewReader(body)
	a := answer{kind: answerKind(r.Uint()), position: r.Uint(), time: r.Int(), body: r.Bytes()}
	if a.kind < kindAlive || a.kind > kindFailure || a.position > lastPosition || a.time < 0 {
		r.Fail(codec.ErrMalformed)
	}
	if err := r.Close(); err != nil {
		return a, err
	}
	if a.kind != kindMatch {
		a.body = []byte(prose.ShortenBytes(prose.Harmless(string(a.body)), maxReasonBytes))
		return a, nil
	}
	compact, err := publication.AppendJSON(nil, a.body)
	if err != nil || !bytes.Equal(compact, a.body) {
		return a, errors.New("a publication is not a compact JSON object")
	}
	return a, nil
}

// A conversation is one end of a stream.
type conversation struct {
	stream    io.ReadWriteCloser
	in        *bufio.Reader
	received  []byte
	body, out codec.Writer
	lastSent  time.Time
}

func newConversation(stream io.ReadWriteCloser) *conversation {
	return &conversation{stream: stream, in: bufio.NewReaderSize(stream, 32<<10), lastSent: time.Now()}
}

var (
	errSilent = fmt.Errorf("nothing came for %s", silenceLimit)
	errClosed = errors.New("the other end stopped early, or had too many queries")
)

// receive returns the next message, which is valid until it is called again.
func (c *conversation) receive() (body []byte, err error) {
	timer := time.AfterFunc(silenceLimit, func() { _ = c.stream.Close() })
	defer func() {
		if !timer.Stop() {
			err = errSilent
		} else if errors.Is(err, io.EOF) {
			err = errClosed
		}
	}()
	size, err := binary.ReadUvarint(c.in)
	if err != nil {
		return nil, err
	}
	if size > maxMessageBytes {
		return nil, fmt.Errorf("a message has %d bytes, and the limit is %d", size, maxMessageBytes)
	}
	c.received = slices.Grow(c.received[:0], int(size))[:size]
	_, err = io.ReadFull(c.in, c.received)
	return c.received, err
}

// send may keep a message back until flush.
func (c *conversation) send(write func(*codec.Writer)) error {
	c.body = c.body[:0]
	write(&c.body)
	if c.out.Bytes(c.body); len(c.out) < 32<<10 {
		return nil
	}
	return c.flush()
}

func (c *conversation) flush() error {
	if len(c.out) == 0 {
		return nil
	}
	_, err := c.stream.Write(c.out)
	c.out, c.lastSent = c.out[:0], time.Now()
	return err
}

// reply sends an answer. Of those that only show life, it sends one now and then.
func (c *conversation) reply(a answer, more bool) error {
	due := time.Since(c.lastSent) >= aliveInterval/2
	if a.kind != kindAlive || due {
		if err := c.send(a.write); err != nil {
			return err
		}
	}
	if more && !due {
		return nil
	}
	return c.flush()
}
