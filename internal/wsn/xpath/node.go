package xpath

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/wsn/xmltree"
)

// A node is the document if its Node is nil.
type node struct {
	*xmltree.Node
	// attribute counts from 1, and is 0 at the element itself.
	attribute int
}

// A nodeSet is in document order, without repeats, and is never changed.
type nodeSet []node

func (n node) order() int64 {
	if n.Node == nil {
		return 0
	}
	return int64(n.Order)<<32 | int64(n.attribute)
}

func (r *run) sorted(nodes []node) nodeSet {
	if !r.spend(len(nodes)) {
		return nil
	}
	slices.SortFunc(nodes, func(a, b node) int { return cmp.Compare(a.order(), b.order()) })
	return slices.Compact(nodes)
}

func (n node) is(kind xmltree.Kind) bool { return n.Node != nil && n.attribute == 0 && n.Kind == kind }

// named returns the name and prefix of an element or an attribute.
func (n node) named() xmltree.Attr {
	switch {
	case n.Node == nil:
		return xmltree.Attr{}
	case n.attribute > 0:
		return n.Attrs[n.attribute-1]
	default:
		return xmltree.Attr{Name: n.Name, Prefix: n.Prefix}
	}
}

// textOf returns a node's string-value.
func (r *run) textOf(n node) string {
	switch {
	case !r.spend(1):
		return ""
	case n.attribute > 0:
		return r.paid(n.named().Value)
	case n.is(xmltree.Text), n.is(xmltree.Comment):
		return r.paid(n.Value())
	}
	var text strings.Builder
	descendants(r, n, func(inner node) {
		if inner.Kind == xmltree.Text {
			text.WriteString(r.paid(inner.Value()))
		}
	})
	return text.String()
}

// An axis visits nodes from the nearest on.
type axis func(r *run, from node, visit func(node))

var axes = map[string]axis{
	"self": self, "child": children, "parent": parent, "attribute": attributes,
	"descendant": descendants, "descendant-or-self": withSelf(descendants),
	"ancestor": ancestors, "ancestor-or-self": withSelf(ancestors),
	"following-sibling": laterSiblings, "preceding-sibling": earlierSiblings,
	"following": following, "preceding": preceding,
}

func self(r *run, n node, visit func(node)) {
	if r.spend(1) {
		visit(n)
	}
}

func withSelf(others axis) axis {
	return func(r *run, n node, visit func(node)) {
		self(r, n, visit)
		others(r, n, visit)
	}
}

func children(r *run, n node, visit func(node)) {
	if n.Node == nil {
		self(r, node{Node: r.root}, visit)
	} else if n.attribute == 0 {
		for child := n.First; child != nil && r.spend(1); child = child.Next {
			visit(node{Node: child})
		}
	}
}

func parent(r *run, n node, visit func(node)) {
	switch {
	case n.attribute > 0:
		self(r, node{Node: n.Node}, visit)
	case n.Node == r.root:
		self(r, node{}, visit)
	case n.Node != nil:
		self(r, node{Node: n.Parent}, visit)
	}
}

func attributes(r *run, n node, visit func(node)) {
	for i := 0; n.is(xmltree.Element) && i < len(n.Attrs) && r.spend(1); i++ {
		visit(node{n.Node, i + 1})
	}
}

func descendants(r *run, n node, visit func(node)) {
	children(r, n, func(child node) {
		visit(child)
		descendants(r, child, visit)
	})
}

func ancestors(r *run, n node, visit func(node)) {
	parent(r, n, func(above node) {
		visit(above)
		ancestors(r, above, visit)
	})
}

func (r *run) hasSiblings(n node) bool { return n.Node != nil && n.attribute == 0 && n.Node != r.root }

func laterSiblings(r *run, n node, visit func(node)) {
	for r.hasSiblings(n) && n.Next != nil && r.spend(1) {
		n.Node = n.Next
		visit(n)
	}
}

func earlierSiblings(r *run, n node, visit func(node)) {
	for r.hasSiblings(n) && n.Previous != nil && r.spend(1) {
		n.Node = n.Previous
		visit(n)
	}
}

func following(r *run, n node, visit func(node)) {
	if n.attribute > 0 {
		descendants(r, node{Node: n.Node}, visit)
	}
	withSelf(ancestors)(r, n, func(above node) {
		laterSiblings(r, above, func(sibling node) { withSelf(descendants)(r, sibling, visit) })
	})
}

func preceding(r *run, n node, visit func(node)) {
	withSelf(ancestors)(r, n, func(above node) {
		earlierSiblings(r, above, func(sibling node) {
			var subtree []node
			withSelf(descendants)(r, sibling, func(inner node) { subtree = append(subtree, inner) })
			for _, inner := range slices.Backward(subtree) {
				visit(inner)
			}
		})
	})
}
