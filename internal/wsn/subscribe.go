package wsn

import (
	"cmp"
	"time"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/subscription"
	"github.com/tidings/tidings/internal/wsn/xmltree"
)

const (
	faultSubscribe   = "wsnt:SubscribeCreationFailed"
	faultRenewalTime = "wsnt:UnacceptableTerminationTime"
	faultSetTime     = "rl:UnableToSetTerminationTime"
)

func (s *service) subscribe(q *request) (markup, error) {
	parts, err := fields(q.body, "ConsumerReference", "Filter", "InitialTerminationTime", "SubscriptionPolicy")
	if err != nil {
		return "", refuse(faultSubscribe, "%v", err)
	}
	d, now := subscription.Definition{Name: newName("wsn-")}, present()
	adopt(&d.Policy, q)
	if err := cmp.Or(
		setFilter(&d.Spec, parts["Filter"], new(access.MaxRegexpWork(q.Context()))),
		setPolicy(&d.Policy, parts["SubscriptionPolicy"]),
		s.setConsumer(q, &d.Consumer, parts["ConsumerReference"]),
	); err != nil {
		return "", err
	}
	if d.Policy.Expires, err = readExpiry(parts["InitialTerminationTime"], now, faultInitialTime); err != nil {
		return "", err
	}
	if _, err := s.broker.Create(q.Context(), d); err != nil {
		return "", lateness(err, d.Policy.Expires, faultInitialTime)
	}
	return reference("wsnt:SubscriptionReference", atSubscription.address(q.base, d.Name)) +
		tag("wsnt:CurrentTime").Text(dateTime(now)) + expiry("wsnt:TerminationTime", d.Policy.Expires), nil
}

// lateness gives the right fault to a time that passed on its way to the broker.
func lateness(err error, expires int64, faultName string) error {
	if problem.Is(err, problem.InvalidRequest) && expires != 0 && expires <= time.Now().UnixNano() {
		return unacceptableTime(faultName, present(), "%v", err)
	}
	return err
}

func (s *service) renew(q *request) (markup, error) {
	return s.setExpiry(q, q.body.Child(spaceBase, "TerminationTime"), faultRenewalTime, "wsnt:TerminationTime", "wsnt:CurrentTime")
}

func (s *service) setTerminationTime(q *request) (markup, error) {
	requested := cmp.Or(q.body.Child(spaceLifetime, "RequestedTerminationTime"), q.body.Child(spaceLifetime, "RequestedLifetimeDuration"))
	return s.setExpiry(q, requested, faultSetTime, "rl:NewTerminationTime", "rl:CurrentTime")
}

func (s *service) setExpiry(q *request, requested *xmltree.Node, faultName, granted, current string) (markup, error) {
	var expires int64
	now := present()
	_, err := s.broker.Update(q.Context(), q.name, broker.Change{Edit: func(spec *subscription.Spec) (err error) {
		if requested == nil {
			return unacceptableTime(faultName, now, "%s needs the new termination time", q.body.Local)
		}
		expires, err = readExpiry(requested, now, faultName)
		spec.Policy.Expires = expires
		return err
	}})
	return expiry(granted, expires) + tag(current).Text(dateTime(now)), lateness(err, expires, faultName)
}

func (s *service) unsubscribe(q *request) (markup, error) {
	return "", s.broker.Delete(q.Context(), q.name)
}

func (s *service) pause(q *request) (markup, error) {
	_, err := s.broker.Pause(q.Context(), q.name)
	return "", err
}

func (s *service) resume(q *request) (markup, error) {
	_, err := s.broker.Resume(q.Context(), q.name)
	return "", err
}
