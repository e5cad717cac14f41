// Package xpath evaluates XPath 1.0 conditions in a bounded number of steps.
// It fences in github.com/antchfx/xpath, which sets no bound, reports errors by
// panicking, and keeps state in a compiled expression.
package xpath

import (
	"errors"
	"fmt"

	engine "github.com/antchfx/xpath"

	"github.com/tidings/tidings/internal/wsn/xmltree"
)

// MaxBytes bounds the text of a condition.
const MaxBytes = 8 << 10

// ErrBudget says that a condition was not decided within its steps.
var ErrBudget = errors.New("the expression takes too many steps")

// A Condition is an expression whose result is taken as a boolean. It is safe
// for concurrent use.
type Condition struct {
	text   string
	spaces map[string]string
	// stride is the price of a step. The engine works between moves too, and
	// more so for a long expression.
	stride int
}

// Compile reads an expression, whose prefixes are those in scope at an element.
func Compile(text string, scope *xmltree.Node) (*Condition, error) {
	if len(text) > MaxBytes {
		return nil, fmt.Errorf("the expression is longer than the limit of %d bytes", MaxBytes)
	}
	r := rewriter{scope: scope, spaces: map[string]string{}}
	if err := r.rewrite(text); err != nil {
		return nil, err
	}
	// The engine ignores what follows an expression, but not inside a call.
	c := &Condition{text: "boolean(" + r.out.String() + ")", spaces: r.spaces, stride: 1 + len(text)/256}
	if _, err := c.Holds(scope, 1000); err != nil && !errors.Is(err, ErrBudget) {
		return nil, err
	}
	return c, nil
}

// Holds evaluates c with root as both the context node and the only element of
// its document.
func (c *Condition) Holds(root *xmltree.Node, steps int) (holds bool, err error) {
	defer func() {
		switch reason := recover().(type) {
		case nil:
		case exhausted:
			err = ErrBudget
		default:
			err = fmt.Errorf("the expression cannot be evaluated: %.200v", reason)
		}
	}()
	// Compiling each time keeps one evaluation, finished or not, from bearing on the next.
	expression, err := engine.CompileWithNS(c.text, c.spaces)
	if err != nil {
		return false, errors.New("this is not an XPath 1.0 expression; look for a missing operand, operator or argument")
	}
	holds, _ = expression.Evaluate(&navigator{walk: &walk{root, steps / c.stride}, node: root}).(bool)
	return holds, nil
}
