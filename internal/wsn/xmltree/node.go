// Package xmltree reads and writes the XML of SOAP messages.
//
// It exists because a broker passes parts of one document on inside another.
// That takes each element's source and the namespaces in scope there, and a
// reader that lets nothing ill-formed through; encoding/xml has neither.
package xmltree

import (
	"fmt"
	"iter"
	"slices"
	"strings"
)

// The namespaces that XML itself defines.
const (
	SpaceXML      = "http://www.w3.org/XML/1998/namespace"
	SpaceInstance = "http://www.w3.org/2001/XMLSchema-instance"
	SpaceXMLNS    = "http://www.w3.org/2000/xmlns/"
)

// A Name is an expanded name: a namespace's URI, and a local name.
type Name struct{ Space, Local string }

func (n Name) String() string {
	if n.Space == "" {
		return n.Local
	}
	return "{" + n.Space + "}" + n.Local
}

// An Attr is an attribute other than a namespace declaration.
type Attr struct {
	Name
	Prefix, Value string
}

// A Kind is a type of node. Processing instructions leave no node.
type Kind uint8

// The kinds.
const (
	Element Kind = iota
	Text
	Comment
)

// A Node is never changed after Parse, so goroutines may share a tree.
type Node struct {
	Kind Kind
	// Order rises in document order.
	Order int32
	Name
	Prefix string
	Attrs  []Attr

	Parent, First, Previous, Next *Node

	// content is an element's source, or the value of another node.
	content string
	scope   *binding
}

// A binding is one namespace declaration, chained to those made before it.
type binding struct {
	prefix, uri string
	outer       *binding
	count       int
}

func (b *binding) lookup(prefix string) (uri string, bound bool) {
	for ; b != nil; b = b.outer {
		if b.prefix == prefix {
			return b.uri, true
		}
	}
	return "", prefix == ""
}

// Lookup returns the namespace that a prefix has at an element.
func (n *Node) Lookup(prefix string) (uri string, bound bool) { return n.scope.lookup(prefix) }

// Resolve expands a QName that stands in an element's text or attributes.
func (n *Node) Resolve(qname string) (Name, error) {
	prefix, local, ok := SplitQName(Trim(qname))
	if !ok {
		return Name{}, fmt.Errorf("%.100q is not a qualified name", Trim(qname))
	}
	uri, bound := n.Lookup(prefix)
	if !bound {
		return Name{}, Unbound(prefix)
	}
	return Name{uri, local}, nil
}

// Unbound returns the error for a prefix that has no declaration.
func Unbound(prefix string) error {
	return fmt.Errorf(`the prefix %.100q is not declared; add xmlns:%.100s="..." to this element or one around it`, prefix, prefix)
}

// Elements iterates over the child elements. A nil node has none.
func (n *Node) Elements() iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		if n == nil {
			return
		}
		for child := n.First; child != nil; child = child.Next {
			if child.Kind == Element && !yield(child) {
				return
			}
		}
	}
}

// Child returns the first child element of a name, or nil.
func (n *Node) Child(space, local string) *Node {
	for child := range n.Elements() {
		if child.Is(space, local) {
			return child
		}
	}
	return nil
}

// Only returns the child element, or nil if there is not exactly one.
func (n *Node) Only() (only *Node) {
	for child := range n.Elements() {
		if only != nil {
			return nil
		}
		only = child
	}
	return only
}

// HasElements reports whether there is a child element.
func (n *Node) HasElements() bool {
	for range n.Elements() {
		return true
	}
	return false
}

// Is reports whether n has this name.
func (n *Node) Is(space, local string) bool { return n.Local == local && n.Space == space }

// Attr returns an attribute's value without the white space around it, or "".
func (n *Node) Attr(space, local string) string {
	for _, a := range n.Attrs {
		if a.Name == (Name{space, local}) {
			return Trim(a.Value)
		}
	}
	return ""
}

// Nil reports whether an element has xsi:nil set.
func (n *Node) Nil() bool { return IsTrue(n.Attr(SpaceInstance, "nil")) }

// IsTrue reads an xs:boolean.
func IsTrue(text string) bool { return text == "true" || text == "1" }

// Value returns the content of a text node or a comment.
func (n *Node) Value() string { return n.content }

// Text returns the text directly in an element, without the white space around
// it. A nil node has none.
func (n *Node) Text() string {
	if n == nil {
		return ""
	}
	parts := make([]string, 0, 2)
	for child := n.First; child != nil; child = child.Next {
		if child.Kind == Text {
			parts = append(parts, child.content)
		}
	}
	return Trim(strings.Join(parts, ""))
}

// Trim removes XML's white space from both ends of text.
func Trim(text string) string { return strings.Trim(text, whiteSpace) }

// Detach returns an element as it was written, with the declarations that it
// inherited, since its text may use them too. The extra attributes are names
// and values in turn.
func (n *Node) Detach(extra ...string) Markup {
	inherited := predeclared
	if n.Parent != nil {
		inherited = n.Parent.scope
	}
	var attributes []string
	seen := map[string]bool{}
	own := true
	for b := n.scope; b != predeclared; b = b.outer {
		own = own && b != inherited
		if !own && !seen[b.prefix] && b.uri != "" {
			attributes = append(attributes, b.uri, strings.TrimSuffix("xmlns:"+b.prefix, ":"))
		}
		seen[b.prefix] = true
	}
	slices.Reverse(attributes)
	nameEnd := strings.IndexAny(n.content, whiteSpace+"/>")
	start := Tag(n.content[1:nameEnd], append(attributes, extra...)...)
	return Markup(start.open + n.content[nameEnd:])
}
