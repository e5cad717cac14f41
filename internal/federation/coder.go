package federation

import (
	"fmt"

	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/interest"
)

// A coder writes fields, or reads them if it has a Reader. So one method for each type gives its
// layout and its bounds, and the two directions cannot disagree. Writing changes no field.
type coder struct {
	w codec.Writer
	r *codec.Reader
}

type encodable interface{ code(c *coder) }

func field[T any](c *coder, v *T, write func(*codec.Writer, T), read func(*codec.Reader) T) {
	if c.r != nil {
		*v = read(c.r)
	} else {
		write(&c.w, *v)
	}
}

func (c *coder) uint(v *uint64) {
	if c.r != nil {
		*v = c.r.Uint()
	} else {
		c.w.Uint(*v)
	}
}

func (c *coder) uints(vs ...*uint64) {
	for _, v := range vs {
		c.uint(v)
	}
}

func (c *coder) int(v *int64)    { field(c, v, (*codec.Writer).Int, (*codec.Reader).Int) }
func (c *coder) bool(v *bool)    { field(c, v, (*codec.Writer).Bool, (*codec.Reader).Bool) }
func (c *coder) text(v *string)  { field(c, v, (*codec.Writer).Text, (*codec.Reader).Text) }
func (c *coder) bytes(v *[]byte) { field(c, v, (*codec.Writer).Bytes, (*codec.Reader).Bytes) }

func (c *coder) set(v *interest.Set) {
	field(c, v, func(w *codec.Writer, s interest.Set) { s.Write(w) }, interest.Read)
}

func (c *coder) difference(v *interest.Difference) {
	field(c, v, func(w *codec.Writer, d interest.Difference) { d.Write(w) }, interest.ReadDifference)
}

// require fails a read.
func (c *coder) require(holds bool, what string) {
	if c.r != nil && !holds {
		c.r.Fail(fmt.Errorf("%s: %w", what, codec.ErrMalformed))
	}
}

func (c *coder) name(v *string) {
	c.text(v)
	c.require(c.r == nil || CheckName(*v) == nil, "a site's name")
}

// small codes a number from 0 through most.
func small[T ~uint8 | ~int](c *coder, v *T, most T) {
	n := uint64(*v)
	c.uint(&n)
	c.require(n <= uint64(most), "a number is out of range")
	if c.r != nil && n <= uint64(most) {
		*v = T(n)
	}
}

// list codes at most so many items. An empty list is read as nil.
func list[T any](c *coder, items *[]T, most int, code func(*T, *coder)) {
	if c.r == nil {
		c.w.Count(len(*items))
	} else if n := c.r.Count(); n > most {
		c.require(false, "a list is too long")
	} else if n > 0 {
		*items = make([]T, n)
	}
	for i := range *items {
		code(&(*items)[i], c)
	}
}

// ordered is list for items in order of name, no two alike.
func ordered[T any](c *coder, items *[]T, most int, code func(*T, *coder), name func(*T) string) {
	list(c, items, most, code)
	for i := 1; c.r != nil && c.r.Err() == nil && i < len(*items); i++ {
		c.require(name(&(*items)[i-1]) < name(&(*items)[i]), "names are out of order")
	}
}

func codeUint(v *uint64, c *coder) { c.uint(v) }

func (s *Site) code(c *coder) {
	c.name(&s.Name)
	c.uint(&s.ID)
}

func (m *Member) code(c *coder) {
	m.Site.code(c)
	c.uint(&m.Claim)
	c.bool(&m.Mute)
	c.bool(&m.Unheard)
}

// members allows for the sites of a link that is about to be refused for their number.
func (c *coder) members(v *[]Member) {
	ordered(c, v, 2*MaxSites, (*Member).code, func(m *Member) string { return m.Name })
}

func (s *SiteChanges) code(c *coder) {
	c.members(&s.Put)
	ordered(c, &s.Drop, 2*MaxSites, func(name *string, c *coder) { c.name(name) }, func(name *string) string { return *name })
}

func (u *Cursor) code(c *coder) { c.uints(&u.Incarnation, &u.Position, &u.Losses) }

func (l *Loss) code(c *coder) {
	c.name(&l.Site)
	small(c, &l.Cause, causes-1)
}

func (c *coder) echoes(waves *[waveKinds]Echo) {
	for i := range waves {
		c.uints(&waves[i].Count, &waves[i].Acked)
	}
}

func (s *Settings) code(c *coder) {
	c.text(&s.URL)
	c.text(&s.Token)
	small(c, &s.Direction, In)
	c.text(&s.Send)
	c.text(&s.Always)
}
