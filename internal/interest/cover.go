package interest

import (
	"math/bits"
	"slices"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/topic"
)

const (
	// maxCandidates is how many of the newest filters under one anchor are tried. To miss a cover costs only room.
	maxCandidates = 48
	// maxAnchorBytes is the longest prefix that is an anchor.
	maxAnchorBytes = 63
)

// An anchor is the hash of a name, alone or with a value or a prefix that a filter needs there.
type anchor uint64

func (a anchor) with(data string) anchor {
	for i := range len(data) {
		a = (a ^ anchor(data[i])) * 0x100000001b3
	}
	return a
}

func nameAnchor(name string) anchor { return anchor(0xcbf29ce484222325).with(name) }

func (a anchor) withPrefix(text string) anchor { return a.with("\x00").with(text) }

func (a anchor) withValue(v publication.Value) anchor {
	var room [32]byte
	return a.with("\x01").with(string(v.AppendKey(room[:0])))
}

// A coverIndex finds a filter that covers a row. Each filter is filed under the
// anchors of one of its tests, which any row that it covers must lead to.
type coverIndex struct {
	filed map[anchor][]*filter
	// prefixLengths has a bit for the length of each prefix that is an anchor.
	prefixLengths uint64
	everything    *filter
}

// anchors returns where a filter may be filed for the sake of t, and the lengths of any prefixes among them.
func (t test) anchors() (anchors []anchor, prefixLengths uint64) {
	name := nameAnchor(t.name)
	if !t.isEquality() && (t.Negated || t.Op != language.OpPrefix && t.Op != language.OpTopic) {
		return []anchor{name}, 0
	}
	for _, v := range t.operands() {
		if t.isEquality() {
			anchors = append(anchors, name.withValue(v))
			continue
		}
		prefix := v.Text()
		if t.Op == language.OpTopic {
			prefix = topic.Stem(prefix)
		}
		prefix = prefix[:min(len(prefix), maxAnchorBytes)]
		anchors, prefixLengths = append(anchors, name.withPrefix(prefix)), prefixLengths|1<<len(prefix)
	}
	return anchors, prefixLengths
}

func (x *coverIndex) add(f *filter) {
	if len(f.row) == 0 {
		x.everything = f
		return
	}
	var (
		best       []anchor
		leastCrowd int
	)
	for _, t := range f.row {
		anchors, lengths := t.anchors()
		crowd := len(x.filed[anchors[0]])
		if anchors[0] == nameAnchor(t.name) {
			crowd += maxCandidates // every row with the name leads here
		}
		if best == nil || crowd < leastCrowd || crowd == leastCrowd && len(anchors) > len(best) {
			best, leastCrowd = anchors, crowd
		}
		x.prefixLengths |= lengths
	}
	if x.filed == nil {
		x.filed = map[anchor][]*filter{}
	}
	for _, a := range best {
		x.filed[a] = append(x.filed[a], f)
	}
}

// covers reports whether one filter, other than self, covers a row.
func (x *coverIndex) covers(r row, self *filter) bool {
	if x.everything != nil && x.everything != self {
		return true
	}
	under := func(a anchor) bool {
		filed := x.filed[a]
		for _, f := range slices.Backward(filed[max(0, len(filed)-maxCandidates):]) {
			if f != self && !f.covered && f.covers(r) {
				return true
			}
		}
		return false
	}
	for _, t := range r {
		name, v := nameAnchor(t.name), t.firstOperand()
		if t.isEquality() && under(name.withValue(v)) || under(name) {
			return true
		}
		for lengths := x.prefixLengths; lengths != 0 && v.Kind() == publication.Text; lengths &= lengths - 1 {
			if n := bits.TrailingZeros64(lengths); n <= len(v.Text()) && under(name.withPrefix(v.Text()[:n])) {
				return true
			}
		}
	}
	return false
}

func (t test) firstOperand() publication.Value {
	if t.Op == language.OpIn {
		return t.List()[0]
	}
	if choices := t.Choices(); choices != nil {
		return choices[0].Operand
	}
	return t.Operand
}

// coversJointly is covers, but each item of the row's longest list may have a cover of its own.
func (x *coverIndex) coversJointly(r row) bool {
	if x.covers(r, nil) {
		return true
	}
	at, values := 0, []publication.Value(nil)
	for i, t := range r {
		if t.Op == language.OpIn && !t.Negated && len(t.List()) > len(values) {
			at, values = i, t.List()
		}
	}
	if len(values) < 2 {
		return false
	}
	single := slices.Clone(r)
	single[at] = test{Predicate: &language.Predicate{Path: r[at].Path, Op: language.OpEq}, name: r[at].name}
	return !slices.ContainsFunc(values, func(v publication.Value) bool {
		single[at].Operand = v
		return !x.covers(single, nil)
	})
}
