package xpath

import (
	"strings"

	engine "github.com/antchfx/xpath"

	"github.com/tidings/tidings/internal/wsn/xmltree"
)

const bytesPerStep = 16

// exhausted is the panic that stops the engine, which has no other way out.
type exhausted struct{}

// A walk is what the navigators of one evaluation share.
type walk struct {
	root  *xmltree.Node
	steps int
}

func (w *walk) charge(steps int) {
	if w.steps -= steps; w.steps < 0 {
		panic(exhausted{})
	}
}

// A navigator is a place in a tree, and charges for all that it does.
type navigator struct {
	*walk
	// node is nil at the document.
	node *xmltree.Node
	// attribute counts from 1, and is 0 at the node itself.
	attribute int
}

func (n *navigator) NodeType() engine.NodeType {
	switch n.charge(1); {
	case n.node == nil:
		return engine.RootNode
	case n.attribute > 0:
		return engine.AttributeNode
	case n.node.Kind == xmltree.Text:
		return engine.TextNode
	case n.node.Kind == xmltree.Comment:
		return engine.CommentNode
	default:
		return engine.ElementNode
	}
}

func (n *navigator) named() (a xmltree.Attr) {
	if n.attribute > 0 {
		a = n.node.Attrs[n.attribute-1]
	} else if n.node != nil {
		a = xmltree.Attr{Name: n.node.Name, Prefix: n.node.Prefix}
	}
	return a
}

func (n *navigator) paid(text string) string {
	n.charge(len(text) / bytesPerStep)
	return text
}

func (n *navigator) LocalName() string { return n.paid(n.named().Local) }

func (n *navigator) Prefix() string { return n.paid(n.named().Prefix) }

// NamespaceURL has the name that the engine looks for.
func (n *navigator) NamespaceURL() string { return n.paid(n.named().Space) }

func (n *navigator) Value() string {
	switch n.charge(1); {
	case n.attribute > 0:
		return n.paid(n.named().Value)
	case n.node != nil && n.node.Kind != xmltree.Element:
		return n.paid(n.node.Value())
	}
	var text strings.Builder
	if n.node == nil {
		n.gather(&text, n.root)
	} else {
		n.gather(&text, n.node)
	}
	return text.String()
}

func (w *walk) gather(text *strings.Builder, element *xmltree.Node) {
	for child := element.First; child != nil; child = child.Next {
		if w.charge(1); child.Kind == xmltree.Text {
			w.charge(len(child.Value()) / bytesPerStep)
			text.WriteString(child.Value())
		}
		w.gather(text, child)
	}
}

// Identity spares the engine a walk over all earlier siblings to tell nodes apart.
func (n *navigator) Identity() uint64 {
	if n.node == nil {
		return 0
	}
	return uint64(n.node.Order)<<32 | uint64(n.attribute)
}

func (n *navigator) Copy() engine.NodeNavigator {
	n.charge(1)
	other := *n
	return &other
}

func (n *navigator) MoveTo(other engine.NodeNavigator) bool {
	place, ok := other.(*navigator)
	if ok {
		*n = *place
	}
	return ok
}

func (n *navigator) MoveToRoot() { n.node, n.attribute = nil, 0 }

func (n *navigator) MoveToParent() bool {
	switch n.charge(1); {
	case n.node == nil:
		return false
	case n.attribute > 0:
		n.attribute = 0
	case n.node == n.root:
		n.node = nil
	default:
		n.node = n.node.Parent
	}
	return true
}

func (n *navigator) MoveToNextAttribute() bool {
	if n.charge(1); n.node == nil || n.attribute == len(n.node.Attrs) {
		return false
	}
	n.attribute++
	return true
}

func (n *navigator) MoveToChild() bool {
	if n.node == nil {
		return n.move(n.root)
	}
	return n.move(n.node.First)
}

func (n *navigator) hasSiblings() bool { return n.node != nil && n.node != n.root }

func (n *navigator) MoveToFirst() bool {
	return n.hasSiblings() && n.node.Previous != nil && n.move(n.node.Parent.First)
}

func (n *navigator) MoveToNext() bool { return n.hasSiblings() && n.move(n.node.Next) }

func (n *navigator) MoveToPrevious() bool { return n.hasSiblings() && n.move(n.node.Previous) }

func (n *navigator) move(to *xmltree.Node) bool {
	if n.charge(1); to == nil || n.attribute > 0 {
		return false
	}
	n.node = to
	return true
}
