package xpath

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidings/tidings/internal/wsn/xmltree"
)

const maxNesting = 32

var (
	// arity holds the least and most arguments of XPath 1.0's functions and node
	// tests. The engine's further functions do work that cannot be charged for.
	arity = map[string][2]int{
		"last": {0, 0}, "position": {0, 0}, "count": {1, 1}, "local-name": {0, 1}, "namespace-uri": {0, 1}, "name": {0, 1},
		"string": {0, 1}, "concat": {2, MaxBytes}, "starts-with": {2, 2}, "contains": {2, 2}, "substring-before": {2, 2},
		"substring-after": {2, 2}, "substring": {2, 3}, "string-length": {0, 1}, "normalize-space": {0, 1}, "translate": {3, 3},
		"boolean": {1, 1}, "not": {1, 1}, "true": {0, 0}, "false": {0, 0}, "lang": {1, 1},
		"number": {0, 1}, "sum": {1, 1}, "floor": {1, 1}, "ceiling": {1, 1}, "round": {1, 1},
		"node": {0, 0}, "text": {0, 0}, "comment": {0, 0},
	}
	operand  = regexp.MustCompile(`^(?:"[^"]*"|'[^']*'|\d+\.?\d*|\.\d+|\.\.?)`)
	operator = regexp.MustCompile(`^(?:::|//|[!<>]=|[-+=<>|/@])`)
)

// A rewriter checks an expression's tokens, and spells out the name tests that
// the engine gets wrong: it lets an unprefixed name match in a default
// namespace, and p:* match nothing.
type rewriter struct {
	scope  *xmltree.Node
	spaces map[string]string
	out    strings.Builder
	open   []bracket
	// afterOperand tells the operators *, and, or, div and mod from names.
	afterOperand bool
}

type bracket struct {
	closer    byte
	function  string
	arguments int
}

func (r *rewriter) rewrite(text string) (err error) {
	for text = xmltree.Trim(text); text != "" && err == nil; text = xmltree.Trim(text) {
		if last := len(r.open) - 1; last >= 0 && text[0] != r.open[last].closer {
			r.open[last].arguments = max(r.open[last].arguments, 1)
		}
		text, err = r.token(text)
	}
	switch {
	case err != nil:
		return err
	case len(r.open) > 0:
		return fmt.Errorf("a %c is missing", r.open[len(r.open)-1].closer)
	case r.out.Len() == 0:
		return errors.New("the expression is empty")
	}
	return nil
}

func (r *rewriter) emit(token string, isOperand bool) {
	r.out.WriteString(token)
	r.afterOperand = isOperand
}

func (r *rewriter) token(text string) (rest string, err error) {
	if xmltree.NameLength(text) > 0 {
		return r.name(text)
	}
	if token := operand.FindString(text); token != "" {
		if r.afterOperand {
			return "", fmt.Errorf("expected an operator before %.40q", text)
		}
		r.emit(token, true)
		return text[len(token):], nil
	}
	if token := operator.FindString(text); token != "" {
		r.emit(" "+token+" ", false)
		return text[len(token):], nil
	}
	last := len(r.open) - 1
	switch c := text[0]; {
	case c == '*':
		r.emit(" * ", !r.afterOperand)
	case c == '(':
		err = r.enter("(", bracket{closer: ')'})
	case c == '[':
		err = r.enter("[", bracket{closer: ']'})
	case last >= 0 && c == r.open[last].closer:
		err = r.leave()
	case last >= 0 && c == ',' && r.open[last].function != "":
		r.open[last].arguments++
		r.emit(",", false)
	case c == '$':
		err = errors.New("no variables are defined")
	default:
		err = fmt.Errorf("unexpected %.40q", text)
	}
	return text[1:], err
}

func (r *rewriter) enter(token string, b bracket) error {
	if r.open = append(r.open, b); len(r.open) > maxNesting {
		return fmt.Errorf("brackets are nested deeper than the limit of %d", maxNesting)
	}
	r.emit(token, false)
	return nil
}

func (r *rewriter) leave() error {
	b := r.open[len(r.open)-1]
	if limits, call := arity[b.function]; call && (b.arguments < limits[0] || b.arguments > limits[1]) {
		return fmt.Errorf("%s() cannot take %d arguments", b.function, b.arguments)
	}
	r.open = r.open[:len(r.open)-1]
	r.emit(string(b.closer), true)
	return nil
}

func (r *rewriter) name(text string) (rest string, err error) {
	name := text[:xmltree.NameLength(text)]
	rest = text[len(name):]
	switch next := xmltree.Trim(rest); {
	case r.afterOperand:
		if !slices.Contains([]string{"and", "or", "div", "mod"}, name) {
			return "", fmt.Errorf("expected an operator before %.40q", text)
		}
		r.emit(" "+name+" ", false)
	case strings.HasPrefix(next, "("):
		if _, known := arity[name]; !known {
			return "", fmt.Errorf("the function %.40s() is not offered", name)
		}
		return next[1:], r.enter(name+"(", bracket{closer: ')', function: name})
	case strings.HasPrefix(next, "::"):
		if name == "namespace" {
			return "", errors.New("the namespace axis is not offered")
		}
		r.emit(name+"::", false)
		return next[2:], nil
	case strings.HasPrefix(rest, ":"):
		return r.prefixed(name, rest[1:])
	default:
		r.nameTest("", name)
	}
	return rest, nil
}

func (r *rewriter) prefixed(prefix, text string) (rest string, err error) {
	space, bound := r.scope.Lookup(prefix)
	length := xmltree.NameLength(text)
	switch {
	case !bound:
		return "", xmltree.Unbound(prefix)
	case length > 0:
		r.nameTest(space, text[:length])
		return text[length:], nil
	case strings.HasPrefix(text, "*") && !strings.Contains(space, `"`):
		r.emit(`*[namespace-uri()="`+space+`"]`, true)
		return text[1:], nil
	}
	return "", fmt.Errorf("expected a name after %.40q", prefix+":")
}

// nameTest gives every name a prefix, so that the engine compares namespaces.
func (r *rewriter) nameTest(space, local string) {
	prefix := "n" + strconv.Itoa(len(r.spaces))
	r.spaces[prefix] = space
	r.emit(prefix+":"+local, true)
}
