package wsn

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/wsn/xmltree"
)

const (
	faultGetMessages = "wsnt:UnableToGetMessages"

	// A reply stops at maxMessages, or once it has passed maxReplyBytes.
	maxMessages   = 10_000
	maxReplyBytes = 32 << 20
)

func (s *service) getMessages(q *request) (markup, error) {
	if _, err := s.resource(q); err != nil {
		return "", err
	}
	limit, err := readMaximum(q.body)
	if err != nil || limit == 0 {
		return "", err
	}
	r := &renderer{service: s, request: q, wanted: map[string]details{}}
	err = s.broker.Consume(q.Context(), q.name, limit, r.render)
	return xmltree.Join(r.messages), err
}

func readMaximum(body *xmltree.Node) (int, error) {
	parts, err := fields(body, "MaximumNumber")
	if err != nil {
		return 0, refuse(faultGetMessages, "%v", err)
	}
	maximum := parts["MaximumNumber"]
	if maximum == nil || maximum.Nil() {
		return maxMessages, nil
	}
	n, err := strconv.ParseUint(strings.TrimPrefix(maximum.Text(), "+"), 10, 64)
	if err != nil && (!errors.Is(err, strconv.ErrRange) || n != math.MaxUint64) {
		return 0, refuse(faultGetMessages, "MaximumNumber is a whole number from 0, not %.40q", maximum.Text())
	}
	return int(min(n, maxMessages)), nil
}

// A renderer makes the messages of one GetMessages.
type renderer struct {
	*service
	request  *request
	wanted   map[string]details
	messages []markup
}

// render starts the reply afresh, and returns how many notifications fit in it.
func (r *renderer) render(notifications []notification.Notification) int {
	r.messages = nil
	size := 0
	for i := range notifications {
		if size >= maxReplyBytes {
			return i
		}
		n := &notifications[i]
		for _, message := range r.detailsFor(n.Subscription).render(n) {
			r.messages, size = append(r.messages, message), size+len(message)
		}
	}
	return len(notifications)
}

// detailsFor falls back on the defaults if the subscription has just gone.
func (r *renderer) detailsFor(name string) details {
	d, known := r.wanted[name]
	if !known {
		status, _ := r.broker.Get(r.request.Context(), name)
		d = details{Base: r.request.base, Dialect: detailsOf(status.Policy).Dialect}
		r.wanted[name] = d
	}
	return d
}
