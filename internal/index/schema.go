package index

import (
	"slices"
	"strings"
)

// A view is one reading of an attribute. Views reduce many operators to a few:
// eq-ignore-case is equality on folded text, cidr is a prefix of an address,
// and "after" is a threshold on instants.
type view uint8

const (
	textView view = iota
	numberView
	presentView // has a value if the attribute is there and not null
	nullView    // has a value for each null
	foldedView
	addressView
	instantView // Unix nanoseconds, as numbers
	scalarView  // text and numbers alike, as the text of Value.AppendKey
	viewCount
)

// A name is a key that some filter steps through. Names form a tree that
// mirrors the publication, and the scan skips whatever is not in it.
type name struct {
	key      string
	parent   *name
	children map[string]*name
	// lengths has a bit for the length of each child's key, modulo 64. It saves
	// looking up most keys that are not there.
	lengths uint64
	// feeds holds the attributes whose path ends here.
	feeds []*attribute
}

// A source says where an attribute's values are. A dotted name has two places,
// and literal hides stepwise in a publication that has both.
type source struct{ stepwise, literal *name }

// An attribute is a path that filters test, with a column for each view in use.
type attribute struct {
	source
	columns [viewCount]uint32 // zero where not in use
	views   uint8             // a bit for each that is in use
	// The numbers of the last publications that had each of the two places.
	stepwiseSeen, literalSeen uint64
}

// A columnUse records who needs a column.
type columnUse struct {
	attribute *attribute
	view      view
	tests     uint32
}

// The schema numbers the columns that filters test, and frees each with its last test.
type schema struct {
	root       *name
	attributes map[source]*attribute
	columns    []columnUse
	idle       []uint32
}

// always is the column that every publication has, with every value.
const always = 0

func newSchema() schema {
	return schema{root: new(name), attributes: map[source]*attribute{}, columns: make([]columnUse, always+1)}
}

// A location is a path before it is interned. literal is nil unless it is dotted.
type location struct{ stepwise, literal []string }

// acquire returns a column for one more test.
func (s *schema) acquire(at location, v view) uint32 {
	a := s.attribute(at)
	if a.columns[v] == 0 {
		if len(s.idle) == 0 {
			s.idle = append(s.idle, uint32(len(s.columns)))
			s.columns = append(s.columns, columnUse{})
		}
		a.columns[v] = pop(&s.idle)
		a.views |= 1 << v
		s.columns[a.columns[v]] = columnUse{attribute: a, view: v}
	}
	s.columns[a.columns[v]].tests++
	return a.columns[v]
}

func (s *schema) attribute(at location) *attribute {
	from := source{stepwise: s.root.descend(at.stepwise)}
	if at.literal != nil {
		from.literal = s.root.descend(at.literal)
	}
	a := s.attributes[from]
	if a == nil {
		a = &attribute{source: from}
		s.attributes[from] = a
		from.stepwise.feeds = append(from.stepwise.feeds, a)
		if from.literal != nil {
			from.literal.feeds = append(from.literal.feeds, a)
		}
	}
	return a
}

func (s *schema) release(column uint32) {
	use := &s.columns[column]
	if use.tests--; use.tests > 0 {
		return
	}
	a := use.attribute
	a.columns[use.view] = 0
	a.views &^= 1 << use.view
	*use = columnUse{}
	s.idle = append(s.idle, column)
	if a.views == 0 {
		delete(s.attributes, a.source)
		a.stepwise.stopFeeding(a)
		if a.literal != nil {
			a.literal.stopFeeding(a)
		}
	}
}

// descend returns the name below n, making it if need be.
func (n *name) descend(keys []string) *name {
	for _, key := range keys {
		child := n.children[key]
		if child == nil {
			if n.children == nil {
				n.children = map[string]*name{}
			}
			child = &name{key: strings.Clone(key), parent: n}
			n.children[child.key] = child
			n.lengths |= 1 << (len(key) % 64)
		}
		n = child
	}
	return n
}

func (n *name) stopFeeding(a *attribute) {
	i := slices.Index(n.feeds, a)
	n.feeds = slices.Delete(n.feeds, i, i+1)
	for ; n.parent != nil && len(n.feeds) == 0 && n.children == nil; n = n.parent {
		if delete(n.parent.children, n.key); len(n.parent.children) == 0 {
			n.parent.children, n.parent.lengths = nil, 0
		}
	}
}
