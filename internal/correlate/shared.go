package correlate

import (
	"fmt"
	"runtime"
	"strings"
	"sync"
	"weak"

	"github.com/tidings/tidings/internal/language"
)

// Patterns that differ only in their constants share a plan. Thousands of rules
// made from one template then keep one plan in the processor's cache.
var sharedPlans sync.Map // from a shape to a weak.Pointer[plan]

func planFor(p *language.Pattern) *plan {
	shape := shapeOf(p)
	if known, found := sharedPlans.Load(shape); found {
		if pl := known.(weak.Pointer[plan]).Value(); pl != nil {
			return pl
		}
	}
	pl := newPlan(p)
	pointer := weak.Make(pl)
	sharedPlans.Store(shape, pointer)
	runtime.AddCleanup(pl, func(shape string) { sharedPlans.CompareAndDelete(shape, pointer) }, shape)
	return pl
}

// shapeOf spells out all that newPlan reads.
func shapeOf(p *language.Pattern) string {
	var shape strings.Builder
	fmt.Fprint(&shape, p.Level, p.Variables, quietVariables(p), p.Having != nil)
	if p.Having != nil {
		fmt.Fprint(&shape, p.Having.Per, p.Having.Measures)
	}
	writeNode(&shape, p.Root)
	for _, f := range p.Filters {
		shape.WriteByte(';')
		for i := range f.Predicates {
			if f.Predicates[i].Variable != nil {
				shape.WriteString(f.Predicates[i].String())
			}
		}
	}
	return shape.String()
}

func writeNode(shape *strings.Builder, n *language.Node) {
	fmt.Fprint(shape, "(", n.Kind, n.Term, n.Count)
	for _, child := range n.Children {
		writeNode(shape, child)
	}
	shape.WriteByte(')')
}
