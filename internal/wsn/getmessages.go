package wsn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/wsn/xmltree"
)

const (
	faultGetMessages = "wsnt:UnableToGetMessages"

	// A reply stops at maxMessages, or once it has passed maxReplyBytes.
	maxMessages   = 10_000
	maxReplyBytes = 32 << 20

	// bookmarkLifetime frees the bookmark of a subscription that has gone.
	bookmarkLifetime = 30 * 24 * time.Hour
)

func (s *service) getMessages(q *request) (markup, error) {
	if _, err := s.resource(q); err != nil {
		return "", err
	}
	limit, err := readMaximum(q.body)
	if err != nil || limit == 0 {
		return "", err
	}
	// Once messages are leased, a client that leaves must not strand them.
	c := &collector{service: s, ctx: context.WithoutCancel(q.Context()), request: q, limit: limit, wanted: map[string]details{}}
	for most := limit; ; {
		pulled, err := s.broker.Pull(q.Context(), broker.PullRequest{Inbox: q.name, Max: most})
		if err != nil || len(pulled.Notifications) == 0 {
			return "", err
		}
		messages, fitting, err := c.collect(pulled.Notifications)
		if err == nil && fitting == len(pulled.Notifications) {
			return xmltree.Join(messages), c.finish(pulled)
		}
		// A receipt is acknowledged whole, so hand it back and ask for what fits.
		if err = cmp.Or(err, s.broker.Release(c.ctx, q.name, pulled.Receipt)); err != nil || fitting == 0 {
			return xmltree.Join(messages), err
		}
		most = fitting
	}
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

// A collector renders the notifications of one GetMessages.
//
// A match stays in one reply, unless it alone has more publications than the
// reply may hold. Then it goes out in parts, and stays unacknowledged until the
// last; a bookmark among the broker's resources counts those that have gone.
type collector struct {
	*service
	ctx     context.Context
	request *request
	limit   int
	wanted  map[string]details
	// finished holds the keys of the bookmarks that the reply makes needless.
	finished []string
}

// collect returns the messages of the notifications that fit, and how many
// those are. If none does, it returns a part of the first.
func (c *collector) collect(notifications []notification.Notification) (messages []markup, fitting int, err error) {
	var size int
	c.finished = nil
	for i := range notifications {
		n := &notifications[i]
		gone, err := c.bookmark(n)
		if err != nil {
			return nil, 0, err
		}
		next := c.detailsFor(n.Subscription).render(n)[gone:]
		switch fits := len(messages)+len(next) <= c.limit && size < maxReplyBytes; {
		case !fits && i > 0:
			return nil, i, nil
		case !fits:
			expires := time.Now().Add(bookmarkLifetime).UnixNano()
			return next[:c.limit], 0, c.broker.PutResource(c.ctx, c.bookmarkKey(n), strconv.Itoa(gone+c.limit), expires)
		case gone > 0:
			c.finished = append(c.finished, c.bookmarkKey(n))
		}
		for _, message := range next {
			messages, size = append(messages, message), size+len(message)
		}
	}
	return messages, len(notifications), nil
}

func (c *collector) finish(pulled broker.Pulled) error {
	if err := c.broker.Ack(c.ctx, c.request.name, pulled.Receipt, nil); err != nil {
		return err
	}
	for _, key := range c.finished {
		_ = c.broker.PutResource(c.ctx, key, "", 0) // one that stays is never read again, and expires
	}
	return nil
}

func (c *collector) bookmarkKey(n *notification.Notification) string {
	return fmt.Sprintf("/wsn/bookmarks/%s/%s/%d", c.request.name, n.SubscriptionID, n.Seq)
}

func (c *collector) bookmark(n *notification.Notification) (gone int, err error) {
	if len(n.Events) < 2 || n.Kind != notification.Match {
		return 0, nil
	}
	stored, found, err := c.broker.Resource(c.ctx, c.bookmarkKey(n))
	if !found {
		return 0, err
	}
	return strconv.Atoi(stored.Value)
}

// detailsFor falls back on the defaults if the subscription has just gone.
func (c *collector) detailsFor(name string) details {
	d, known := c.wanted[name]
	if !known {
		status, _ := c.broker.Get(c.ctx, name)
		d = details{Base: c.request.base, Dialect: detailsOf(status.Policy).Dialect}
		c.wanted[name] = d
	}
	return d
}
