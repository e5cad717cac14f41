package sitequery

import (
	"context"
	"fmt"
	"slices"

	"github.com/tidings/tidings/internal/link"
)

// A receiver takes a site's answers. With more, another is at hand, so it need not flush.
type receiver func(a answer, more bool) error

// ask puts a question over the link that leads to its site, and hands on what the link lets
// in. The last answer is an end or a failure, unless ctx ends or receive returns an error.
func ask(ctx context.Context, links []link.Neighbour, q question, receive receiver) error {
	fail := func(format string, args ...any) error {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return receive(failure(format, args...), false)
	}
	i := towards(links, q.site)
	if q.hops++; i < 0 || q.hops > maxHops {
		return fail("no connected link leads to it")
	}
	via := links[i]
	if !via.Receives {
		return fail("the link to %s only sends", via.Site)
	}
	broken := func(err error) error {
		if via.Site == q.site {
			return fail("%v", err)
		}
		return fail("on the way to %s, %v", via.Site, err)
	}
	stream, err := via.Open()
	if err != nil {
		return broken(err)
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, func() { _ = stream.Close() })()
	c := newConversation(stream)
	if err = c.send(q.write); err == nil {
		err = c.flush()
	}
	for err == nil {
		var a answer
		if a, err = nextAnswer(c, &q); err != nil {
			break
		}
		if a.kind == kindMatch && !via.MayEnter(a.body) {
			a = answer{kind: kindAlive}
		}
		last := a.kind == kindEnd || a.kind == kindFailure
		if err := receive(a, !last && c.in.Buffered() > 0); err != nil || last {
			return err
		}
	}
	return broken(err)
}

// towards returns the index of the link that leads to a site, or -1. News of a link's admission
// takes a moment to spread, so a site that is joining is tried too, and the sites nearer to it decide.
func towards(links []link.Neighbour, site string) int {
	if i := slices.IndexFunc(links, func(n link.Neighbour) bool { return slices.Contains(n.Behind, site) }); i >= 0 {
		return i
	}
	return slices.IndexFunc(links, func(n link.Neighbour) bool { return slices.Contains(n.Joining, site) })
}

// nextAnswer moves q.after on, and refuses an answer that does not.
func nextAnswer(c *conversation, q *question) (answer, error) {
	body, err := c.receive()
	if err != nil {
		return answer{}, err
	}
	a, err := parseAnswer(body)
	if err != nil || a.kind != kindMatch && a.kind != kindGap {
		return a, err
	}
	if a.position <= q.after {
		return a, fmt.Errorf("position %d came after %d", a.position, q.after)
	}
	q.after = a.position
	return a, nil
}

func failure(format string, args ...any) answer {
	return answer{kind: kindFailure, body: fmt.Appendf(nil, format, args...)}
}
