package index

import (
	"cmp"
	"math/bits"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/bytescan"
)

// A name is a key that some filter steps through. Names form a tree that
// mirrors the publication, and the scan skips whatever is not in it.
type name struct {
	// What the scan reads of every member comes first.
	spelling spelling
	parent   *name // nil once it is dropped
	key      string
	// Most names need nothing but their text or number put in a column, which the
	// scan then does by a short cut. Zero is no column.
	text, number uint32
	// sought is set if a string here is only a haystack, which is another short cut. The string
	// is put in a case, and the mark of its attribute or reading is set.
	sought     *dictionary
	soughtMark uint32
	soughtCase bytescan.Case
	// needsFullScan says that a column will not do: an attribute here has another
	// view or a dotted name, or there is an argument.
	needsFullScan bool
	// escaped says that the key has a backslash, and so is never spelt in JSON as it reads.
	escaped bool

	digest uint64 // of the key
	// sibling chains the names in one of the parent's buckets.
	sibling    *name
	buckets    []*name // a power of two, or none if there is no child
	childCount int
	// childBits has the keyBit of each child, and may have those of former ones.
	childBits uint64
	// feeds holds the attributes whose path ends here.
	feeds []*attribute
	// argument is nil unless readings start from this key, or at the root from "*".
	argument *argument
	// lowered is the early reading lower(NAME), if no other starts from here. The scan can then compute it.
	lowered *reading
}

func (n *name) bucket(digest uint64) **name {
	return &n.buckets[bits.ReverseBytes64(digest*oddA)&uint64(len(n.buckets)-1)]
}

// child returns the name for a key, or nil. n must have children.
func (n *name) child(key string, digest uint64) *name {
	child := *n.bucket(digest)
	for child != nil && (child.digest != digest || len(child.key) != len(key) || len(key) >= 8 && child.key != key) {
		child = child.sibling
	}
	return child
}

// descend returns a name below n, making it if need be.
func (n *name) descend(keys []string) *name {
	for _, key := range keys {
		if 2*n.childCount >= len(n.buckets) {
			n.rehash(max(2*len(n.buckets), 2))
		}
		digest := digestOf(key)
		child := n.child(key, digest)
		if child == nil {
			child = &name{key: strings.Clone(key), digest: digest, escaped: strings.Contains(key, `\`), parent: n, spelling: spellingOf(key)}
			n.link(child)
			n.childCount++
		}
		n = child
	}
	return n
}

func (n *name) link(child *name) {
	n.childBits |= keyBit(cmp.Or(child.key, `"`)[0], len(child.key))
	bucket := n.bucket(child.digest)
	child.sibling, *bucket = *bucket, child
}

func (n *name) unlink(child *name) {
	link := n.bucket(child.digest)
	for *link != child {
		link = &(*link).sibling
	}
	*link = child.sibling
	switch n.childCount--; {
	case n.childCount == 0:
		n.buckets = nil
	case 8*n.childCount < len(n.buckets):
		n.rehash(len(n.buckets) / 2)
	}
}

func (n *name) rehash(size int) {
	old := n.buckets
	n.buckets, n.childBits = make([]*name, size), 0
	for _, child := range old {
		for child != nil {
			next := child.sibling
			n.link(child)
			child = next
		}
	}
}

// refresh keeps the short cuts in step with the feeds and their views.
func (n *name) refresh() {
	n.text, n.number, n.lowered, n.needsFullScan = 0, 0, nil, n.argument != nil
	for _, a := range n.feeds {
		n.text, n.number = a.columns[textView], a.columns[numberView]
		n.needsFullScan = n.needsFullScan || a.literal != nil || a.views&^(1<<textView|1<<numberView) != 0
	}
	if a := n.argument; a != nil && a.readings == 1 && len(a.early) == 1 && a.early[0].stepwise == n {
		n.lowered = a.early[0]
	}
	n.refreshSought()
}

func (n *name) refreshSought() {
	switch n.sought = nil; {
	case n.lowered != nil && len(n.feeds) == 0 && len(n.lowered.output.feeds) == 1:
		if a := n.lowered.output.feeds[0]; a.views&^(1<<numberView|1<<nullView) == 1<<literalView {
			n.sought, n.soughtCase, n.soughtMark = a.literals, bytescan.ToLower, n.lowered.mark
		}
	case n.argument == nil && len(n.feeds) == 1 && n.feeds[0].literal == nil:
		switch a := n.feeds[0]; a.views {
		case 1 << literalView:
			n.sought, n.soughtCase, n.soughtMark = a.literals, bytescan.AsItIs, a.mark
		case 1 << foldedLiteralView:
			n.sought, n.soughtCase, n.soughtMark = a.foldedLiterals, bytescan.ToUpper, a.mark
		}
	}
}

// stopFeeding drops an attribute, and the names that only it needed.
func (n *name) stopFeeding(a *attribute) {
	i := slices.Index(n.feeds, a)
	n.feeds = slices.Delete(n.feeds, i, i+1)
	n.prune()
}

// prune refreshes a name, and drops it and its ancestors if nothing needs them.
func (n *name) prune() {
	n.refresh()
	for n.parent != nil && len(n.feeds) == 0 && n.argument == nil && n.childCount == 0 {
		parent := n.parent
		parent.unlink(n)
		n.parent, n = nil, parent
	}
}
