package xpath

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidings/tidings/internal/wsn/xmltree"
)

const maxNesting = 64

// precedence lists the binary operators from the loosest on.
var precedence = [][]string{{"or"}, {"and"}, {"=", "!="}, {"<=", ">=", "<", ">"}, {"+", "-"}, {"*", "div", "mod"}}

var nodeTests = map[string]func(node) bool{
	"node":    anyNode,
	"text":    func(n node) bool { return n.is(xmltree.Text) },
	"comment": func(n node) bool { return n.is(xmltree.Comment) },
}

// A parser has no text left after its first error, so loops stop by themselves.
type parser struct {
	// rest never starts with white space.
	rest  string
	scope *xmltree.Node
	depth int
	err   error
}

func (p *parser) fail(format string, args ...any) {
	if p.rest = ""; p.err == nil {
		p.err = fmt.Errorf(format, args...)
	}
}

func (p *parser) unexpected(wanted string) {
	if p.rest == "" {
		p.fail("%s is missing at the end", wanted)
	}
	p.fail("expected %s before %.40q", wanted, p.rest)
}

func (p *parser) skip(length int) { p.rest = xmltree.Trim(p.rest[length:]) }

func (p *parser) accept(token string) bool {
	found := strings.HasPrefix(p.rest, token) && (!xmltree.IsName(token) || xmltree.NameLength(p.rest) == len(token))
	if found {
		p.skip(len(token))
	}
	return found
}

func (p *parser) expect(token string) {
	if !p.accept(token) {
		p.unexpected(token)
	}
}

// nameBefore returns the next name, if a token follows it.
func (p *parser) nameBefore(token string) string {
	if name := p.rest[:xmltree.NameLength(p.rest)]; strings.HasPrefix(xmltree.Trim(p.rest[len(name):]), token) {
		return name
	}
	return ""
}

func (p *parser) needNodes(e expression, what string) {
	if !e.isNodes {
		p.fail("%s needs nodes, not text, a number or a boolean", what)
	}
}

func (p *parser) expression() expression {
	if p.depth++; p.depth > maxNesting {
		p.fail("brackets are nested deeper than the limit of %d", maxNesting)
	}
	defer func() { p.depth-- }()
	return p.operation(precedence)
}

func (p *parser) operation(levels [][]string) expression {
	if len(levels) == 0 {
		return p.unary()
	}
	left := p.operation(levels[1:])
	for {
		i := slices.IndexFunc(levels[0], p.accept)
		if i < 0 {
			return left
		}
		left = binary(levels[0][i], left, p.operation(levels[1:]))
	}
}

func (p *parser) unary() expression {
	if p.accept("-") {
		return binary("*", constant(-1.0), p.unary())
	}
	left := p.path()
	for p.accept("|") {
		first, second := left, p.path()
		p.needNodes(first, "|")
		p.needNodes(second, "|")
		left.evaluate = func(f focus) any { return f.sorted(slices.Concat(first.nodes(f), second.nodes(f))) }
	}
	return left
}

func (p *parser) path() expression {
	w := &path{absolute: strings.HasPrefix(p.rest, "/")}
	if primary, found := p.primary(); found {
		if w.predicates = p.predicates(); w.predicates == nil && !strings.HasPrefix(p.rest, "/") {
			return primary
		}
		p.needNodes(primary, "a predicate or a path")
		w.start = &primary
	} else if !w.absolute {
		w.steps = append(w.steps, p.step())
	}
	for {
		switch {
		case p.accept("//"):
			w.steps = append(w.steps, anyDepth, p.step())
		case !p.accept("/"):
			return expression{w.evaluate, true}
		case w.absolute && w.steps == nil && xmltree.NameLength(p.rest) == 0 && strings.IndexAny(p.rest, ".@*") != 0:
			return expression{w.evaluate, true} // the document itself
		default:
			w.steps = append(w.steps, p.step())
		}
	}
}

func (p *parser) primary() (e expression, found bool) {
	switch digits, called := numeral.FindString(p.rest), p.nameBefore("("); {
	case digits != "":
		n, _ := strconv.ParseFloat(digits, 64) // infinite if huge
		p.skip(len(digits))
		return constant(n), true
	case strings.IndexAny(p.rest, `"'`) == 0:
		text, _, closed := strings.Cut(p.rest[1:], p.rest[:1])
		if closed {
			p.skip(len(text) + 2)
		} else {
			p.fail("a closing quote is missing")
		}
		return constant(text), true
	case p.accept("("):
		e = p.expression()
		p.expect(")")
		return e, true
	case p.accept("$"):
		p.fail("no variables are defined")
	case called != "" && nodeTests[called] == nil:
		return p.call(called), true
	}
	return e, false
}

func (p *parser) call(name string) expression {
	fn, known := functions[name]
	if p.skip(len(name)); !known {
		p.fail("%.40s() is not offered; the functions are those of XPath 1.0", name)
	}
	p.expect("(")
	var arguments []expression
	if !p.accept(")") {
		for arguments = append(arguments, p.expression()); p.accept(","); {
			arguments = append(arguments, p.expression())
		}
		p.expect(")")
	}
	switch {
	case len(arguments) < fn.least || len(arguments) > fn.most:
		p.fail("%s() cannot take %d arguments", name, len(arguments))
	case len(arguments) == 0 && fn.most == 1:
		arguments = []expression{{new(path).evaluate, true}}
	case fn.takesNodes:
		p.needNodes(arguments[0], name+"()")
	}
	return expression{isNodes: name == "id", evaluate: func(f focus) any {
		values := make([]any, len(arguments))
		for i, argument := range arguments {
			values[i] = argument.value(f)
		}
		return fn.call(f, values)
	}}
}

func (p *parser) predicates() (predicates []expression) {
	for p.accept("[") {
		predicates = append(predicates, p.expression())
		p.expect("]")
	}
	return predicates
}

func (p *parser) step() step {
	along := p.nameBefore("::")
	switch {
	case p.accept(".."):
		return step{axis: parent, test: anyNode}
	case p.accept("."):
		return step{axis: self, test: anyNode}
	case p.accept("@"):
		along = "attribute"
	case along == "":
		along = "child"
	case axes[along] == nil:
		p.fail("the axis %.40s:: is not offered", along)
	default:
		p.skip(len(along))
		p.expect("::")
	}
	test := p.nodeTest(along == "attribute")
	return step{axes[along], test, p.predicates()}
}

// nodeTest never applies the default namespace, as XPath 1.0 has it.
func (p *parser) nodeTest(ofAttributes bool) func(node) bool {
	if kind := p.nameBefore("("); nodeTests[kind] != nil {
		p.skip(len(kind))
		p.expect("(")
		p.expect(")")
		return nodeTests[kind]
	}
	var space string
	prefix := p.nameBefore(":")
	if prefix != "" && p.rest[len(prefix)] == ':' {
		var bound bool
		p.rest = p.rest[len(prefix)+1:]
		if space, bound = p.scope.Lookup(prefix); !bound {
			p.fail("%w", xmltree.Unbound(prefix))
		}
	}
	local := p.rest[:xmltree.NameLength(p.rest)]
	if local != "" {
		p.skip(len(local))
	} else if !p.accept("*") {
		p.unexpected("a name or a value")
	}
	return func(n node) bool {
		name := n.named()
		return (ofAttributes || n.is(xmltree.Element)) && (local == "" || name.Local == local) && (name.Space == space || prefix == "" && local == "")
	}
}
