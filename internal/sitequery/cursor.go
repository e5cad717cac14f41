package sitequery

import (
	"encoding/base64"
	"strings"

	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/subscription"
)

// cursorPrefix is no base64, so no watch takes such a cursor for its own.
const cursorPrefix = "sites1."

// A cursor is how far a query has come. It goes through this space's journal, and then
// through the other sites by name.
type cursor struct {
	// home is the site that was asked.
	home        string
	id          uint64
	from, until subscription.Bound
	seq         uint64
	// local is the last position given from this space's journal, and copies how many up to there were forwarded ones.
	local, copies uint64
	// site is "" during this space's journal. after is the last position given of that site, or siteDone.
	site  string
	after uint64
	ended bool
}

const siteDone = lastPosition + 1

func (c *cursor) append(text []byte, scratch *codec.Writer) []byte {
	w := scratch
	*w = (*w)[:0]
	w.Text(c.home)
	w.Uint(c.id)
	c.from.Write(w)
	c.until.Write(w)
	w.Uint(c.seq)
	w.Uint(c.local)
	w.Uint(c.copies)
	w.Text(c.site)
	w.Uint(c.after)
	w.Bool(c.ended)
	return base64.RawURLEncoding.AppendEncode(append(text, cursorPrefix...), *w)
}

func parseCursor(text, home string) (cursor, error) {
	text, marked := strings.CutPrefix(text, cursorPrefix)
	data, err := base64.RawURLEncoding.DecodeString(text)
	r := codec.NewReader(data)
	c := cursor{
		home: r.Text(), id: r.Uint(), from: subscription.ReadBound(r), until: subscription.ReadBound(r),
		seq: r.Uint(), local: r.Uint(), copies: r.Uint(), site: r.Text(), after: r.Uint(), ended: r.Bool(),
	}
	switch {
	case !marked || err != nil || r.Close() != nil || !isFixedRange(c.from, c.until) || c.after > siteDone:
		return c, problem.New(problem.InvalidRequest, `that is not a cursor of a query of all sites; give the "cursor" of one of its notifications unchanged`)
	case c.home != home:
		return c, problem.New(problem.InvalidRequest, "the cursor is from the site %.80q, and this is %q", c.home, home)
	}
	return c, nil
}
