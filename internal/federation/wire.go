package federation

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/origin"
)

// A message is its kind, in one byte, and then its fields. The connection gives its length. In
// every version a Hello is kind 1 and begins with the version, and a Bye is as it is here.
const (
	kindHello = iota + 1
	kindBye
	kindReport
	kindResume
	kindBatch
	kindAck
	kindHeartbeat
)

func (*Hello) messageKind() byte     { return kindHello }
func (*Bye) messageKind() byte       { return kindBye }
func (*Report) messageKind() byte    { return kindReport }
func (*Resume) messageKind() byte    { return kindResume }
func (*Batch) messageKind() byte     { return kindBatch }
func (*Ack) messageKind() byte       { return kindAck }
func (*Heartbeat) messageKind() byte { return kindHeartbeat }

// AppendMessage appends the encoding of m.
func AppendMessage(dst []byte, m Message) []byte {
	if b, isBatch := m.(*Batch); isBatch {
		dst = slices.Grow(dst, b.size()-100*len(b.Publications))
	}
	c := coder{w: append(dst, m.messageKind())}
	m.code(&c)
	return c.w
}

// ReadMessage reads one message, which shares the memory of data.
func ReadMessage(data []byte) (Message, error) {
	if len(data) == 0 || len(data) > MaxMessageBytes {
		return nil, fmt.Errorf("a message has %d bytes, and must have 1 to %d", len(data), MaxMessageBytes)
	}
	var m Message
	switch data[0] {
	case kindHello:
		m = new(Hello)
	case kindBye:
		m = new(Bye)
	case kindReport:
		m = new(Report)
	case kindResume:
		m = new(Resume)
	case kindBatch:
		m = new(Batch)
	case kindAck:
		m = new(Ack)
	case kindHeartbeat:
		m = new(Heartbeat)
	default:
		return nil, errors.New("a message is of an unknown kind")
	}
	c := coder{r: codec.NewReader(data[1:])}
	m.code(&c)
	if err := c.r.Close(); err != nil {
		return nil, fmt.Errorf("a message cannot be read: %w", err)
	}
	return m, nil
}

func (m *Hello) code(c *coder) {
	version := uint64(Version)
	if c.uint(&version); version != Version {
		c.r.Fail(fmt.Errorf("one end speaks version %d of the protocol, and the other version %d", version, Version))
	}
	c.uints(&m.Link, &m.Incarnation)
	m.Site.code(c)
	c.members(&m.Sites)
	c.text(&m.Offer)
	small(c, &m.Direction, In)
	c.int(&m.Age)
	list(c, &m.Others, MaxLinks, codeUint)
	c.require(m.Link != 0 && m.Site.ID != 0 && m.Incarnation != 0, "an id is missing")
	c.require(len(m.Offer) <= language.MaxTextBytes && m.Age >= 0, "a filter or an age is out of range")
}

func (m *Bye) code(c *coder) {
	small(c, &m.State, Ended)
	c.text(&m.Reason)
	c.require(len(m.Reason) <= maxReasonBytes && printable(m.Reason), "a reason")
}

func (m *Report) code(c *coder) {
	m.Sites.code(c)
	c.bool(&m.Admitted)
	c.bool(&m.Ready)
	c.difference(&m.Interest)
	c.bool(&m.Everything)
	c.uint(&m.Serial)
	c.echoes(&m.Waves)
}

func (m *Resume) code(c *coder) {
	c.uint(&m.Round)
	m.Cursor.code(c)
}

func (m *Batch) code(c *coder) {
	c.uints(&m.Round, &m.Serial)
	c.bool(&m.Everything)
	m.Through.code(c)
	list(c, &m.Losses, maxBatchLosses, (*Loss).code)
	var previous origin.Source
	list(c, &m.Publications, batchPublications, func(p *Publication, c *coder) {
		codeSource(c, &previous, p.Source)
		if c.r != nil {
			p.Source = previous
		}
		c.bytes(&p.Data)
		c.bytes(&p.Facts)
		if small(c, &p.Front.Kind, 30); p.Front.Kind != origin.None {
			c.bytes(&p.Front.Body)
		}
		c.require(len(p.Facts) <= maxFactsBytes && len(p.Front.Body) <= maxFrontBytes, "a publication's origin is too large")
	})
}

// codeSource moves s on to the next source by their difference, which is mostly three bytes.
func codeSource(c *coder, s *origin.Source, next origin.Source) {
	if c.r != nil {
		if c.r.Bool() {
			c.name(&s.Site)
			s.Incarnation = c.r.Uint()
		}
		s.Position += uint64(c.r.Int())
		s.Time += c.r.Int()
		c.require(s.Site != "", "a publication has no origin")
		return
	}
	other := next.Site != s.Site || next.Incarnation != s.Incarnation
	if c.w.Bool(other); other {
		c.w.Text(next.Site)
		c.w.Uint(next.Incarnation)
	}
	c.w.Int(int64(next.Position - s.Position))
	c.w.Int(next.Time - s.Time)
	*s = next
}

func (m *Ack) code(c *coder)       { c.uints(&m.Round, &m.Bytes, &m.Position, &m.Received) }
func (m *Heartbeat) code(c *coder) { c.uint(&m.Head) }
