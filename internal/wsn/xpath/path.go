package xpath

// A path starts at the document if it is absolute, else at start if that is
// given, else at the context node.
type path struct {
	absolute bool
	start    *expression
	// predicates narrow start.
	predicates []expression
	steps      []step
}

type step struct {
	axis       axis
	test       func(node) bool
	predicates []expression
}

func anyNode(node) bool { return true }

// anyDepth is what "//" stands for.
var anyDepth = step{axis: withSelf(descendants), test: anyNode}

func (p *path) evaluate(f focus) any {
	switch {
	case p.start != nil:
		return f.walk(f.narrow(p.start.nodes(f), p.predicates), p.steps)
	case !p.absolute:
		return f.walk(nodeSet{f.node}, p.steps)
	}
	nodes, known := f.absolute[p]
	if !known {
		if nodes = f.walk(nodeSet{{}}, p.steps); f.absolute == nil {
			f.absolute = map[*path]nodeSet{}
		}
		f.absolute[p] = nodes
	}
	return nodes
}

func (r *run) walk(nodes nodeSet, steps []step) nodeSet {
	for i := 0; i < len(steps) && len(nodes) > 0; i++ {
		if !r.spend(len(nodes)) {
			return nil
		}
		var reached, candidates []node
		s := steps[i]
		visit := func(n node) {
			if s.test(n) {
				candidates = append(candidates, n)
			}
		}
		for _, from := range nodes {
			candidates = candidates[:0]
			s.axis(r, from, visit)
			reached = append(reached, r.narrow(candidates, s.predicates)...)
		}
		nodes = r.sorted(reached)
	}
	return nodes
}

func (r *run) narrow(nodes []node, predicates []expression) []node {
	for i := 0; i < len(predicates) && len(nodes) > 0; i++ {
		var kept []node
		for place, n := range nodes {
			value := predicates[i].value(focus{r, n, place + 1, len(nodes)})
			if position, isNumber := value.(float64); isNumber {
				value = position == float64(place+1)
			}
			if truth(value) {
				kept = append(kept, n)
			}
		}
		nodes = kept
	}
	return nodes
}
