package mqtt

import (
	"context"
	"sync"

	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/mqtt/message"
	"github.com/tidings/tidings/internal/mqtt/packet"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/session"
	"github.com/tidings/tidings/internal/timing"
)

// A batch is the publications and releases that arrived together, and will be one entry.
type batch struct {
	publications       broker.SessionBatch
	received, released []uint16
	answers            []answer
	encoder            message.Encoder
}

// An answer is an acknowledgement that has not been encoded yet.
type answer struct {
	packet.Ack
	// added says that its message is in the batch, and so shares the batch's fate.
	added bool
}

// A connection has a batch only between two reads, so idle ones have none.
var batches = sync.Pool{New: func() any { return new(batch) }}

// inbound is what a connection knows of its client's publications. Only its reader uses it.
type inbound struct {
	c      *connection
	sender uint64
	batch  *batch
	// batchNumber counts the batches, from 1.
	batchNumber uint64
	// unreleased has the ids of the QoS 2 messages that await PUBREL, each with its batch's number.
	unreleased map[uint16]uint64
	aliases    map[uint16]string
	aliasBytes int
}

func (in *inbound) start(c *connection, stored *session.Session) {
	in.c, in.sender = c, message.SenderOf(c.key.Owner, c.key.Client)
	if stored != nil {
		for _, id := range stored.Received {
			in.awaitRelease(id)
		}
	}
}

func (in *inbound) awaitRelease(id uint16) {
	if in.unreleased == nil {
		in.unreleased = map[uint16]uint64{}
	}
	in.unreleased[id] = in.batchNumber
}

func (in *inbound) current() *batch {
	if in.batch == nil {
		in.batch = batches.Get().(*batch)
		in.batchNumber++
	}
	return in.batch
}

// isUnreleased first submits the batch if the id is in it, as the batch may yet be refused.
func (in *inbound) isUnreleased(id uint16) (bool, error) {
	number, found := in.unreleased[id]
	if !found || in.batch == nil || number != in.batchNumber {
		return found, nil
	}
	err := in.submit()
	_, found = in.unreleased[id]
	return found, err
}

func (in *inbound) publish(frame packet.Frame) error {
	p, err := packet.DecodePublish(frame, in.c.version)
	if err != nil {
		return err
	}
	if len(p.SubscriptionIDs) > 0 {
		return packet.Errorf(packet.ProtocolError, "a client's PUBLISH may not have a subscription identifier")
	}
	if p.Alias != 0 {
		if p.Topic, err = in.resolveAlias(p.Alias, p.Topic); err != nil {
			return err
		}
	}
	ack := packet.Ack{Type: packet.TypePuback, ID: p.ID}
	if p.QoS == 2 {
		ack.Type = packet.TypePubrec
		switch isRepeat, err := in.isUnreleased(p.ID); {
		case err != nil:
			return err
		case isRepeat:
			in.answer(ack, false)
			return nil
		case in.c.version == packet.V5 && len(in.unreleased) >= receiveMaximum:
			return packet.Errorf(packet.ReceiveMaximumExceeded, "more than %d messages of QoS 2 are in flight", receiveMaximum)
		}
	}
	return in.store(&p, ack)
}

// store adds a message to the batch, with the acknowledgement that it needs.
func (in *inbound) store(p *packet.Publish, ack packet.Ack) error {
	c, m := in.c, message.FromPublish(p, in.sender)
	canRefuse := c.version == packet.V5 && p.QoS > 0
	refusal := in.add(&m)
	// A client that cannot be told of its token's rate is slowed down to it.
	for !canRefuse && problem.Is(refusal, problem.LimitReached) && problem.From(refusal).RetryAfter > 0 {
		if err := in.submit(); err != nil {
			return err
		}
		if !timing.Pause(c.ctx, problem.From(refusal).RetryAfter) {
			return context.Cause(c.ctx)
		}
		refusal = in.add(&m)
	}
	if refusal != nil {
		c.noteRefusal(1, refusal)
		if canRefuse {
			in.answer(in.refused(ack, refusal), false)
		} else if p.QoS > 0 {
			return refusal // in 3.1.1 any acknowledgement would say that it is stored
		}
		return nil
	}
	if p.QoS > 0 {
		in.answer(ack, true)
	}
	if p.QoS == 2 {
		in.awaitRelease(p.ID)
		in.batch.received = append(in.batch.received, p.ID)
	}
	if in.batch.publications.Bytes() >= c.hub.memory.batchBytes() {
		return in.submit()
	}
	return nil
}

func (in *inbound) add(m *message.Message) error {
	b := in.current()
	data, origin, err := b.encoder.Encode(m)
	if err != nil {
		return err
	}
	return in.c.hub.sessions.Add(in.c.ctx, &b.publications, data, origin)
}

func (in *inbound) answer(ack packet.Ack, added bool) {
	b := in.current()
	b.answers = append(b.answers, answer{ack, added})
}

func (in *inbound) refused(ack packet.Ack, why error) packet.Ack {
	if ack.Code = ackCode(why); !in.c.noProblemInfo {
		ack.Reason = reasonText(why, in.c.maxPacketBytes)
	}
	return ack
}

// release takes a PUBREL. PUBCOMP waits for the entry, since the client may then use the id again.
func (in *inbound) release(frame packet.Frame) error {
	pubrel, err := packet.DecodeAck(frame, in.c.version)
	if err != nil {
		return err
	}
	pubcomp := packet.Ack{Type: packet.TypePubcomp, ID: pubrel.ID, Code: packet.PacketIDNotFound}
	if found, err := in.isUnreleased(pubrel.ID); err != nil {
		return err
	} else if found {
		delete(in.unreleased, pubrel.ID)
		b := in.current()
		b.released, pubcomp.Code = append(b.released, pubrel.ID), packet.Success
	}
	in.answer(pubcomp, false)
	return nil
}

// submit proposes the batch, if there is one, and leaves its answers to the pipeline.
func (in *inbound) submit() error {
	b := in.batch
	if b == nil {
		return nil
	}
	r, err := in.replyTo(b)
	// It goes back before the wait for the pipeline, in which thousands of connections may be.
	in.batch, b.received, b.released, b.answers = nil, b.received[:0], b.released[:0], b.answers[:0]
	if batches.Put(b); err == nil && (r.hasEntry || len(r.packets) > 0) {
		in.c.pipeline.add(r)
	}
	return err
}

// replyTo proposes a batch, and returns the answers that are due once it is durable.
func (in *inbound) replyTo(b *batch) (reply, error) {
	r := in.propose(b)
	if refusal := r.entry.Refused(); refusal != nil {
		in.c.noteRefusal(r.publications, refusal)
		if err := in.refuseAdded(b, refusal); err != nil {
			return reply{}, err
		}
		r = in.propose(b) // releases need no room
	}
	r.packets = make([]byte, 0, 4*len(b.answers))
	for i := range b.answers {
		r.packets = b.answers[i].Append(r.packets, in.c.version)
	}
	return r, nil
}

func (in *inbound) propose(b *batch) reply {
	c := in.c
	var receive *session.Receive
	if c.persistent && len(b.received)+len(b.released) > 0 {
		receive = &session.Receive{Fence: c.fence, Released: b.released, Received: b.received}
	}
	r := reply{publications: b.publications.Len(), bytes: b.publications.Bytes()}
	if r.hasEntry = r.publications > 0 || receive != nil; r.hasEntry {
		r.entry = c.hub.sessions.Publish(c.ctx, &b.publications, receive)
	}
	return r
}

// refuseAdded takes back what a batch says of its messages. It returns why if the client cannot be told.
func (in *inbound) refuseAdded(b *batch, why error) error {
	for _, id := range b.received {
		delete(in.unreleased, id)
	}
	b.received = b.received[:0]
	for i, a := range b.answers {
		if a.added && in.c.version != packet.V5 {
			return why
		} else if a.added {
			b.answers[i].Ack = in.refused(a.Ack, why)
		}
	}
	return nil
}

// resolveAlias returns the topic that an alias stands for, after setting it if one is given.
func (in *inbound) resolveAlias(alias uint16, topic string) (string, error) {
	old, known := in.aliases[alias]
	switch {
	case alias > maxAliases:
		return "", packet.Errorf(packet.TopicAliasInvalid, "the topic alias %d is above the maximum of %d", alias, maxAliases)
	case topic == "" && !known:
		return "", packet.Errorf(packet.TopicAliasInvalid, "the topic alias %d has not been given a topic", alias)
	case topic == "":
		return old, nil
	case in.aliases == nil:
		in.aliases = map[uint16]string{}
	}
	if in.aliasBytes += len(topic) - len(old); in.aliasBytes > maxAliasBytes {
		return "", packet.Errorf(packet.QuotaExceeded, "the topics with an alias take more than %d bytes", maxAliasBytes)
	}
	in.aliases[alias] = topic
	return topic, nil
}
