package xmltree

import "strings"

// The limits on one document.
const (
	MaxDepth = 128
	// MaxNodes counts elements, attributes, comments and runs of text.
	MaxNodes = 500_000
	// MaxDeclarations bounds the namespace declarations in scope at one element.
	MaxDeclarations = 512
	// MaxSpaceBytes bounds a namespace's URI, which is stated once and used often.
	MaxSpaceBytes = 2048
)

var (
	predeclared = &binding{prefix: "xml", uri: SpaceXML}
	lineEnds    = strings.NewReplacer("\r\n", "\n", "\r", "\n")
)

type parser struct {
	scanner
	nodes int32
}

// Parse returns the root element of a document in UTF-8. It refuses a DOCTYPE,
// and whatever is not well-formed, namespaces included.
func Parse(source string) (*Node, error) {
	if strings.Contains(source, "\r") {
		source = lineEnds.Replace(source)
	}
	p := &parser{scanner: scanner{source: source}}
	p.checkCharacters()
	if p.space(); p.accept("<?xml ") || p.accept("<?xml\n") || p.accept("<?xml\t") {
		p.until("?>")
	}
	p.skipMiscellany()
	if strings.HasPrefix(p.rest(), "<!DOCTYPE") {
		p.fail("a DOCTYPE is not allowed")
	}
	p.expect("<")
	root := p.element(predeclared, 1)
	if p.skipMiscellany(); !p.done() {
		p.unexpected("nothing after the root element")
	}
	if p.err != nil {
		return nil, p.err
	}
	return root, nil
}

// MostNodes bounds the nodes that Parse would make of a document, and is far quicker.
func MostNodes(source string) int {
	return min(2*strings.Count(source, "<")+strings.Count(source, "="), MaxNodes)
}

func (p *parser) skipMiscellany() {
	for {
		switch p.space(); {
		case p.accept("<!--"):
			p.comment()
		case p.accept("<?"):
			p.instruction()
		default:
			return
		}
	}
}

func (p *parser) count() {
	if p.nodes++; p.nodes > MaxNodes {
		p.fail("the document has more than the limit of %d nodes", MaxNodes)
	}
}

// element reads from just after the "<".
func (p *parser) element(scope *binding, depth int) *Node {
	p.count()
	start, n := p.at, &Node{Order: p.nodes, scope: scope}
	if depth > MaxDepth {
		p.fail("elements are nested deeper than the limit of %d", MaxDepth)
	}
	n.Prefix, n.Local = p.qname()
	written := p.source[start:p.at]
	p.attributes(n)
	empty := p.accept("/")
	p.expect(">")
	if p.resolve(n); !empty {
		p.children(n, depth)
		if !p.accept("</") {
			p.fail("<%.100s> is never closed", written)
		}
		endStart := p.at
		if prefix, local := p.qname(); prefix != n.Prefix || local != n.Local {
			closing := p.source[endStart:p.at]
			p.fail("<%.100s> is closed by </%.100s>", written, closing)
		}
		p.space()
		p.expect(">")
	}
	if p.err == nil {
		n.content = p.source[start-1 : p.at]
	}
	return n
}

func (p *parser) attributes(n *Node) {
	outer := n.scope
	for p.space() && NameLength(p.rest()) > 0 {
		p.count()
		prefix, local := p.qname()
		p.space()
		p.expect("=")
		p.space()
		switch value := p.attributeValue(); {
		case prefix == "xmlns":
			p.declare(n, outer, local, value)
		case prefix == "" && local == "xmlns":
			p.declare(n, outer, "", value)
		default:
			n.Attrs = append(n.Attrs, Attr{Name{Local: local}, prefix, value})
		}
	}
}

func (p *parser) declare(n *Node, outer *binding, prefix, uri string) {
	if prefix == "xmlns" || uri == SpaceXMLNS || (prefix == "xml") != (uri == SpaceXML) || prefix != "" && uri == "" {
		p.fail("the prefix %.100q cannot stand for %.100q", prefix, uri)
	}
	if len(uri) > MaxSpaceBytes {
		p.fail("a namespace's URI is longer than the limit of %d bytes", MaxSpaceBytes)
	}
	for b := n.scope; b != outer; b = b.outer {
		if b.prefix == prefix {
			p.fail("the prefix %.100q is declared twice", prefix)
		}
	}
	if n.scope = (&binding{prefix, uri, n.scope, n.scope.count + 1}); n.scope.count > MaxDeclarations {
		p.fail("more than the limit of %d namespace declarations are in scope", MaxDeclarations)
	}
}

func (p *parser) resolve(n *Node) {
	lookup := func(prefix string) string {
		uri, bound := n.Lookup(prefix)
		if !bound {
			p.fail("%w", Unbound(prefix))
		}
		return uri
	}
	n.Space = lookup(n.Prefix)
	seen := map[Name]bool{}
	for i := 0; i < len(n.Attrs) && p.err == nil; i++ {
		a := &n.Attrs[i]
		if a.Prefix != "" {
			a.Space = lookup(a.Prefix)
		}
		if seen[a.Name] {
			p.fail("the attribute %.100q appears twice", a.Local)
		}
		seen[a.Name] = true
	}
}

// children reads up to an end tag.
func (p *parser) children(n *Node, depth int) {
	var last *Node
	add := func(child *Node) {
		if child.Parent, child.Previous = n, last; last == nil {
			n.First = child
		} else {
			last.Next = child
		}
		last = child
	}
	run := make([]string, 0, 2) // text and CDATA sections that make one node
	endRun := func() {
		if text := strings.Join(run, ""); text != "" {
			add(&Node{Kind: Text, Order: p.nodes, content: text})
		}
		run = run[:0]
	}
	for !p.done() && !strings.HasPrefix(p.rest(), "</") {
		switch {
		case !p.accept("<"):
			p.count()
			run = append(run, p.text())
		case p.accept("![CDATA["):
			p.count()
			run = append(run, p.until("]]>"))
		case p.accept("?"):
			p.instruction()
		case p.accept("!--"):
			endRun()
			p.count()
			add(&Node{Kind: Comment, Order: p.nodes, content: p.comment()})
		default:
			endRun()
			add(p.element(n.scope, depth+1))
		}
	}
	endRun()
}
