package mqtt

import (
	"context"
	"time"

	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/mqtt/deliver"
	"github.com/tidings/tidings/internal/mqtt/message"
	"github.com/tidings/tidings/internal/mqtt/packet"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/session"
)

// closeTime is how long the end of a connection waits for the journal.
const closeTime = 10 * time.Second

// openSession takes up the client's session. Its effects have no Session if none is stored.
func (c *connection) openSession(connect *Connect) (effects session.Effects, _ error) {
	h := c.hub
	command, err := newOpen(c.key, connect)
	if err != nil {
		return effects, err
	}
	// A member that has just come to lead may not have applied the session's last entries.
	if err := h.sessions.Sync(c.ctx); err != nil {
		return effects, err
	}
	if err := h.broker.Level().Require(level.Rules, "MQTT"); err != nil {
		return effects, err
	}
	var exists bool
	var willFence session.Fence
	err = h.sessions.Look(c.ctx, func(v broker.SessionView) {
		old := v.Ledger.Session(c.key)
		if exists = old != nil; exists && hasWillDue(old, command.Clean) {
			willFence = old.Fence
		}
	})
	if err != nil {
		return effects, err
	}
	if willFence.Epoch != 0 {
		if err := awaitStep(c.ctx, h.submit(&session.PublishWill{Fence: willFence})); err != nil {
			h.complain("an MQTT will was not published", c.key, err) // the client must still be able to connect
		}
	}
	if exists || command.Expiry > 0 || command.Will != nil {
		if effects, err = h.sessions.Propose(c.ctx, command); err != nil {
			return effects, err
		}
	}
	c.fence, c.expirySeconds = session.Fence{Key: c.key}, command.Expiry
	if c.hasWill = command.Will != nil; c.hasWill {
		c.willDelaySeconds, c.willIsLarge = command.Will.Delay, willBytes(command.Will) > largeWillBytes
	}
	if effects.Session != nil {
		c.fence, c.persistent = effects.Session.Fence, effects.Resumed || command.Expiry > 0
	}
	return effects, nil
}

// hasWillDue reports whether a session's will must be published before a new connection replaces it.
// It need not be if the client is back within the will's delay, or if it was the broker that went away.
func hasWillDue(s *session.Session, cleanStart bool) bool {
	return s.Will != nil && s.Closed != 0 && (cleanStart || !time.Now().Before(willTime(s)))
}

func newOpen(key session.Key, connect *Connect) (*session.Open, error) {
	command := &session.Open{Key: key, Clean: connect.CleanStart, Expiry: connect.SessionExpirySeconds}
	if connect.Version != packet.V5 && !connect.CleanStart {
		command.Expiry = session.NeverExpires
	}
	if connect.Will != nil {
		m := message.FromWill(connect.Will, message.SenderOf(key.Owner, key.Client))
		data, origin, err := message.Encode(&m)
		if err != nil {
			return nil, err
		}
		command.Will = &session.Will{Data: data, Origin: origin.Append(nil), Delay: connect.Will.DelaySeconds}
	}
	return command, nil
}

// accept answers the CONNECT, and starts the traffic both ways.
func (c *connection) accept(connect *Connect, opened session.Effects) (err error) {
	answer := packet.Connack{
		SessionPresent: opened.Resumed,
		ReceiveMaximum: receiveMaximum, MaxPacketBytes: MaxPacketBytes, TopicAliasMaximum: maxAliases,
	}
	if connect.ClientID == "" {
		answer.AssignedClientID = c.key.Client
	}
	if _, err := c.writer.Write(answer.Append(nil, c.version)); err != nil {
		c.fail(err)
	}
	connect.Shrink()
	options := deliver.Options{Writer: &c.writer, Connect: &connect.Connect, ClientID: c.key.Client, Fail: c.fail}
	if c.persistent {
		options.Session = opened.Session
	}
	c.inbound.start(c, options.Session)
	c.outbox, err = deliver.Open(c.ctx, c.shared, options)
	return err
}

// closeSession records the end of the connection, and publishes the will if that is small and has no delay.
// What cannot be stored now is left to absences, as after a crash.
func (c *connection) closeSession(cause error) {
	h := c.hub
	if problem.Is(cause, problem.Unauthorized) {
		c.hasWill = false // the token is revoked
	}
	if c.fence.Epoch == 0 || c.hasWill && isBrokersFault(cause) {
		return
	}
	// The hub waits for this as it stops.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(h.ctx), closeTime)
	defer cancel()
	pending := []broker.SessionPending{h.submit(&session.Close{Fence: c.fence, Expiry: c.expirySeconds, KeepWill: c.hasWill})}
	if c.hasWill && !c.willIsLarge && min(c.willDelaySeconds, c.expirySeconds) == 0 {
		pending = append(pending, h.submit(&session.PublishWill{Fence: c.fence}))
	}
	for _, p := range pending {
		if err := awaitStep(ctx, p); err != nil {
			h.complain("the end of an MQTT connection was not stored yet", c.key, err)
		}
	}
}
