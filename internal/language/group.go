package language

import (
	"cmp"
	"slices"
	"strings"
)

// continuesRow reports whether a group or another predicate comes next.
func (p *parser) continuesRow() bool {
	return p.accept(",") || p.peek() == '[' || p.startsGroup()
}

func (p *parser) startsGroup() bool {
	return p.hasRules() && (p.peek() == '{' || p.peek()|0x20 == 'n' && strings.EqualFold(p.peekWord(), "not"))
}

// filterGroup reads [ "not" ] "{" row { "||" row } "}" into the pending predicates.
func (p *parser) filterGroup() error {
	at := p.next()
	negated := p.acceptKeyword("not")
	if p.peek() != '{' {
		return p.bareNot(at)
	}
	if err := p.openBrace(); err != nil {
		return err
	}
	p.groups++
	var branches [][]Predicate
	for more := true; more; more = p.accept("||") {
		row, err := p.row(nil, nil)
		if err != nil {
			return err
		}
		branches = appendBranch(branches, row)
	}
	if c := p.peek(); c == '&' || c == '-' {
		return p.errorAt(p.at, `a group is about one publication, so it holds no "&&" or "->"; for "and", write the predicates side by side`)
	}
	if !p.accept("}") {
		return cmp.Or(p.misplacedJoiner(), p.expected(`"}", "||" or another predicate`))
	}
	p.groups--
	p.depth--
	p.pending = appendGroup(p.pending, branches, negated)
	return nil
}

// isChoice reports whether a row is one group, with no "not".
func isChoice(row []Predicate) bool { return len(row) == 1 && row[0].Op == OpGroup && !row[0].Negated }

// appendBranch opens a branch that is only a choice itself.
func appendBranch(branches [][]Predicate, row []Predicate) [][]Predicate {
	if isChoice(row) {
		return append(branches, row[0].Branches()...)
	}
	return append(branches, row)
}

// appendGroup leaves out braces that say nothing.
func appendGroup(row []Predicate, branches [][]Predicate, negated bool) []Predicate {
	if len(branches) == 1 && !negated {
		return append(row, branches[0]...)
	}
	return append(row, Predicate{Op: OpGroup, Negated: negated, compiled: branches})
}

// constantFilter returns the filter that a node is, if it could stand in a group.
func (p *parser) constantFilter(n *Node) *Filter {
	if n.Kind != NodeFilter || !p.hasRules() {
		return nil
	}
	f := p.pattern.Filters[n.Term]
	if f.hasRange() || slices.ContainsFunc(f.Predicates, func(q Predicate) bool { return q.Variable != nil }) {
		return nil
	}
	return f
}

// mergeChoices turns the constant filters of an || into one, which is a group,
// so that they count as one alternative.
func (p *parser) mergeChoices(whole part) part {
	if whole.node.Kind != NodeOr {
		return whole
	}
	var (
		merged   *Filter
		branches [][]Predicate
		kept     []*Node
	)
	for _, child := range whole.node.Children {
		f := p.constantFilter(child)
		if f != nil {
			branches = appendBranch(branches, f.Predicates)
		}
		if f == nil || merged == nil {
			kept = append(kept, child)
		} else {
			whole.alternatives--
		}
		if merged == nil {
			merged = f
		}
	}
	if len(kept) == len(whole.node.Children) {
		return whole
	}
	merged.Predicates, p.termsDropped = appendGroup(nil, branches, false), true
	if whole.node.Children = kept; len(kept) == 1 {
		whole.node = kept[0]
	}
	return whole
}

// continueRow reads the rest of a filter whose first group was taken for a
// part of the pattern, since both begin with a brace.
func (p *parser) continueRow(first part, at int) (part, error) {
	f := p.constantFilter(first.node)
	if f == nil {
		return part{}, p.errorAt(at, `braces beside other predicates are a group, which holds only filters joined by "||", with no variable or time range; `+
			`to join different publications, put "&&" or "->" between them`)
	}
	p.pattern.Filters = p.pattern.Filters[:first.node.Term+1] // any later ones were merged into it
	var h history
	row, err := p.row(&h, f.Predicates)
	if f.Predicates = row; err == nil {
		h.apply(f)
	}
	return first, err
}

// renumberTerms closes the gaps that merging has left.
func (p *parser) renumberTerms() {
	all, numbers := p.pattern.Filters, make([]int, len(p.pattern.Filters))
	p.pattern.Filters = nil
	p.pattern.Root.eachFilter(func(n *Node) {
		numbers[n.Term] = len(p.pattern.Filters)
		p.pattern.Filters, n.Term = append(p.pattern.Filters, all[n.Term]), numbers[n.Term]
	})
	for i := range p.uses {
		p.uses[i].term = numbers[p.uses[i].term]
	}
}

func (n *Node) eachFilter(visit func(*Node)) {
	if n.Kind == NodeFilter {
		visit(n)
	}
	for _, child := range n.Children {
		child.eachFilter(visit)
	}
}
