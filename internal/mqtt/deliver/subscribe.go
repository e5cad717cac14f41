package deliver

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/mqtt/packet"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/prose"
	"github.com/tidings/tidings/internal/session"
	"github.com/tidings/tidings/internal/subscription"
)

// whereProperty is the user property of a SUBSCRIBE that gives its subscriptions a filter.
const whereProperty = "where"

// A request is one of a SUBSCRIBE's subscriptions. It has a sub or a refusal.
type request struct {
	packet.Subscription
	sub     *sub
	refusal error
}

// Subscribe carries out a SUBSCRIBE, and answers it. An error must end the connection.
func (o *Outbox) Subscribe(p *packet.Subscribe) error {
	if slices.ContainsFunc(p.Subscriptions, sharedAndNoLocal) {
		return packet.Errorf(packet.ProtocolError, "a shared subscription cannot have No Local")
	}
	o.turn.Lock()
	defer o.turn.Unlock()
	defer o.countSubscriptions(o.table.current)
	// As the turn is held, nothing after this position has been read.
	var position uint64
	if err := o.broker.Sessions().Look(o.ctx, func(v broker.SessionView) { position = v.Position }); err != nil {
		return err
	}
	requests := o.prepare(p, position)
	position, err := o.store(requests, position)
	if err == nil {
		err = o.install(requests, position)
	}
	if err != nil {
		o.broken = true
		return err
	}
	answer := packet.Suback{ID: p.ID}
	for _, r := range requests {
		if r.refusal == nil {
			answer.Codes = append(answer.Codes, packet.Code(r.sub.QoS))
			continue
		}
		const maxReasonBytes = 512
		answer.Codes = append(answer.Codes, codeOf(r.refusal))
		answer.Reason = cmp.Or(answer.Reason, prose.ShortenBytes(r.refusal.Error(), maxReasonBytes))
	}
	encoded := answer.Append(nil, o.client.version)
	if o.client.noReasons || len(encoded) > o.client.maxPacketBytes {
		answer.Reason = ""
		encoded = answer.Append(nil, o.client.version)
	}
	defer o.wake()
	return o.write(encoded)
}

func sharedAndNoLocal(s packet.Subscription) bool {
	return s.NoLocal && strings.HasPrefix(s.Filter, sharePrefix)
}

func (o *Outbox) countSubscriptions(before int) {
	o.shared.subscriptions.Add(int64(o.table.current - before))
}

func codeOf(refusal error) packet.Code {
	switch problem.From(refusal).Code {
	case problem.InvalidFilter, problem.InvalidRequest:
		return packet.TopicFilterInvalid
	case problem.Forbidden, problem.Unauthorized:
		return packet.NotAuthorized
	case problem.LimitReached, problem.StorageFull:
		return packet.QuotaExceeded
	}
	return packet.UnspecifiedError
}

// prepare checks each subscription, and joins the groups of those that pass.
func (o *Outbox) prepare(p *packet.Subscribe, position uint64) []request {
	where, whereErr := whereOf(p.User)
	requests, used := make([]request, len(p.Subscriptions)), o.table.usage
	for i, asked := range p.Subscriptions {
		s, err := o.newSub(asked, where, p.SubscriptionID)
		if err = cmp.Or(whereErr, err); err == nil {
			err = o.reserveFor(s)
		}
		if err == nil {
			err = used.admit(s, o.table.find(s.Filter))
		}
		switch {
		case err != nil:
		case s.inbox != "":
			err = o.broker.CheckInbox(o.ctx, s.inbox)
		case s.group != "":
			err = o.shared.joinGroup(o.ctx, s, subscription.Bound{Kind: subscription.AtPosition, Value: int64(position + 1)})
		}
		if requests[i] = (request{Subscription: asked, refusal: err}); err == nil {
			requests[i].sub = s
		}
	}
	return requests
}

// reserveFor lets a client repeat what it has, as many do when they reconnect, however short memory is.
func (o *Outbox) reserveFor(s *sub) error {
	if old := o.table.find(s.Filter); old != nil && s.sameAs(old) {
		return nil
	}
	return o.broker.Sessions().Reserve(s.memoryBytes())
}

func whereOf(properties []packet.UserProperty) (where string, err error) {
	for _, p := range properties {
		if p.Name != whereProperty {
			continue
		}
		if where != "" {
			return "", errFilter("give one user property %q, with all the conditions in it", whereProperty)
		}
		where = p.Value
	}
	return where, nil
}

func (o *Outbox) newSub(asked packet.Subscription, where string, id uint32) (*sub, error) {
	t, err := parseTarget(asked.Filter, where)
	if err != nil {
		return nil, err
	}
	scope := access.Watch
	if o.persistent() || t.pulled() {
		scope = access.Subscribe
	}
	caller, err := access.Require(o.ctx, scope)
	if err != nil {
		return nil, err
	}
	s := &sub{target: t, Subscription: session.Subscription{
		Filter: asked.Filter, Where: where, QoS: asked.QoS, NoLocal: asked.NoLocal, RetainAsPublished: asked.RetainAsPublished, ID: id,
	}}
	if t.group != "" {
		s.Group = groupName(caller, &t)
	}
	if t.pulled() {
		s.QoS = min(s.QoS, 1)
	} else if o.persistent() {
		s.Match = superset([]*target{&t})
	}
	return s, nil
}

// store puts a persistent session's requests in the journal, and returns the position after which they hold.
func (o *Outbox) store(requests []request, position uint64) (uint64, error) {
	command := session.Subscribe{Fence: o.fence}
	var sent []*request
	for i := range requests {
		if r := &requests[i]; r.refusal == nil && o.persistent() {
			sent, command.Subscriptions = append(sent, r), append(command.Subscriptions, r.sub.Subscription)
		}
	}
	if len(sent) == 0 {
		return position, nil
	}
	pending := o.broker.Sessions().Submit(o.ctx, &command)
	effects, err := pending.Wait(o.ctx)
	for i, r := range sent {
		if r.refusal = err; err == nil {
			r.refusal = effects.Refusals[i]
		}
		if r.refusal != nil {
			o.leaveGroup(r.sub)
		}
	}
	if pending.Refused() != nil {
		return position, nil
	}
	return effects.Position, err
}

// install puts the requests that have passed in force after a position.
func (o *Outbox) install(requests []request, position uint64) error {
	first := o.follower == nil
	if first {
		o.read = position
	}
	// From a position near the head, the new watch has little history to read.
	err := o.skipUnmatched(o.ctx)
	o.read = min(o.read, position) // the new subscriptions may want what the old ones did not
	for _, r := range requests {
		if r.refusal == nil {
			o.replace(r, position)
		}
	}
	if err != nil {
		return err
	}
	o.table.dropPassed(o.read)
	refusal := o.follow()
	if refusal == nil || !first {
		return refusal
	}
	// There can be no watch, perhaps for the token's limit. All plain subscriptions are new, and are taken back.
	var filters []string
	for i := range requests {
		if r := &requests[i]; r.refusal == nil && !r.sub.pulled() {
			r.refusal, filters = refusal, append(filters, r.Filter)
		}
	}
	_, err = o.remove(filters)
	return err
}

// replace makes a version the one in force. The one before still judges what was published up to the position.
func (o *Outbox) replace(r request, position uint64) {
	s, old := r.sub, o.table.find(r.Filter)
	if !s.pulled() && (r.RetainHandling == packet.SendRetained || r.RetainHandling == packet.SendRetainedIfNew && old == nil) {
		o.cancelRetained(s.Filter)
		o.retainedDue = append(o.retainedDue, retainedWalk{filter: s.Filter, position: position})
	}
	switch {
	case old == nil:
	case s.sameAs(old):
		o.leaveGroup(s)
		return
	case old.pulled() || max(old.After, o.read) >= position:
		o.table.remove(func(other *sub) bool { return other == old })
	default:
		o.table.end(old, position)
	}
	if s.After = position; old != nil && o.persistent() {
		o.saveSoon() // the ledger keeps the old version until the cursor has passed it
	}
	if o.table.add(s); s.pulled() {
		o.startPull(s)
	}
}

func (o *Outbox) leaveGroup(s *sub) {
	if s.group != "" {
		ctx, cancel := o.lasting()
		defer cancel()
		o.shared.leaveGroup(ctx, s.Group)
	}
}

// Unsubscribe carries out an UNSUBSCRIBE, and answers it. A subscription's backlog goes with it. An error must end the connection.
func (o *Outbox) Unsubscribe(p *packet.Unsubscribe) error {
	o.turn.Lock()
	defer o.turn.Unlock()
	defer o.countSubscriptions(o.table.current)
	codes, err := o.remove(p.Filters)
	if err = cmp.Or(err, o.skipUnmatched(o.ctx)); err != nil {
		return err
	}
	o.narrow()
	return o.write((&packet.Unsuback{ID: p.ID, Codes: codes}).Append(nil, o.client.version))
}

// remove ends subscriptions, and returns a code for each.
func (o *Outbox) remove(filters []string) (codes []packet.Code, err error) {
	var existing []string
	for _, filter := range filters {
		if o.table.find(filter) == nil {
			codes = append(codes, packet.NoSubscriptionExisted)
		} else {
			codes, existing = append(codes, packet.Success), append(existing, filter)
		}
	}
	if o.persistent() && len(existing) > 0 {
		if _, err := o.broker.Sessions().Propose(o.ctx, &session.Unsubscribe{Fence: o.fence, Filters: existing}); err != nil {
			return nil, err
		}
	}
	for _, filter := range existing {
		o.table.remove(func(s *sub) bool { return s.Filter == filter })
		o.cancelRetained(filter)
	}
	return codes, nil
}
