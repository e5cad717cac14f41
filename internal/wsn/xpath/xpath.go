// Package xpath evaluates XPath 1.0 conditions in a bounded number of steps.
//
// Conditions run as the journal is applied, so an answer must be the same on
// every node and in every release. github.com/antchfx/xpath 1.4.1 cannot serve:
// its queries keep state and move their context node, so it misjudges the likes
// of "//a[2] = b" and "//a > (//a)[1]".
package xpath

import (
	"errors"
	"fmt"

	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/wsn/xmltree"
)

// MaxBytes bounds the text of a condition.
const MaxBytes = 16 << 10

// ErrBudget says that a condition was not decided within its steps.
var ErrBudget = errors.New("the expression takes too many steps")

// A Condition is an expression whose result is taken as a boolean. It is safe
// for concurrent use.
type Condition struct {
	test  expression
	level level.Level
}

// Compile reads an expression, whose prefixes are those in scope at an element.
// It is evaluated by the rules of a level.
func Compile(text string, scope *xmltree.Node, at level.Level) (*Condition, error) {
	if len(text) > MaxBytes {
		return nil, fmt.Errorf("the expression is longer than the limit of %d bytes", MaxBytes)
	}
	p := &parser{rest: xmltree.Trim(text), scope: scope}
	test := p.expression()
	if p.rest != "" {
		p.unexpected("an operator")
	}
	if p.err != nil {
		return nil, p.err
	}
	return &Condition{test, at}, nil
}

// Holds evaluates c with root as both the context node and the only element of
// its document. The one possible error is ErrBudget.
func (c *Condition) Holds(root *xmltree.Node, steps int) (bool, error) {
	return c.Spend(root, &steps)
}

// Spend is Holds, but leaves in steps how many it did not need.
func (c *Condition) Spend(root *xmltree.Node, steps *int) (bool, error) {
	r := &run{root: root, steps: *steps, level: c.level}
	holds := c.test.boolean(focus{r, node{Node: root}, 1, 1})
	if *steps = max(r.steps, 0); r.steps < 0 {
		return false, ErrBudget
	}
	return holds, nil
}

const bytesPerStep = 16

// A run is one evaluation. Once its steps are spent, every expression and axis
// comes up empty, so that it unwinds at once.
type run struct {
	root  *xmltree.Node
	steps int
	level level.Level
	// absolute remembers the paths that do not depend on the context.
	absolute map[*path]nodeSet
}

// spend reports whether the run may go on.
func (r *run) spend(steps int) bool {
	r.steps -= steps
	return r.steps >= 0
}

func (r *run) paid(text string) string {
	if !r.spend(len(text) / bytesPerStep) {
		return ""
	}
	return text
}

// A focus is the context of an expression.
type focus struct {
	*run
	node           node
	position, size int
}
