package diagnose

import (
	"slices"

	"github.com/tidings/tidings/internal/language"
)

// variant returns a pattern with a change, or nil if the result is not legal. It
// goes by way of text, so what is tried is just what a user could write.
func variant(p *language.Pattern, change func(draft *language.Pattern)) *language.Pattern {
	draft := *p
	draft.Root, draft.Filters = cloneNode(p.Root), make([]*language.Filter, len(p.Filters))
	for term, f := range p.Filters {
		draft.Filters[term] = &language.Filter{Predicates: slices.Clone(f.Predicates), Start: f.Start, End: f.End}
	}
	if p.By != nil {
		draft.By = new(*p.By)
	}
	if change(&draft); draft.Root.Kind == language.NodeFilter {
		draft.Filters, draft.Root = draft.Filters[draft.Root.Term:][:1], &language.Node{}
	}
	parsed, err := language.ParseAt(draft.String(), p.Level)
	if err != nil {
		return nil
	}
	return parsed
}

func cloneNode(n *language.Node) *language.Node {
	clone := *n
	clone.Children = make([]*language.Node, len(n.Children))
	for i, child := range n.Children {
		clone.Children[i] = cloneNode(child)
	}
	return &clone
}

// nodesOf lists the nodes of one kind, in text order. A draft has its own at the same indexes.
func nodesOf(n *language.Node, kind language.NodeKind) (nodes []*language.Node) {
	if n.Kind == kind {
		nodes = append(nodes, n)
	}
	for _, child := range n.Children {
		nodes = append(nodes, nodesOf(child, kind)...)
	}
	return nodes
}

// setCount changes a repeat, to as little as once.
func setCount(repeat *language.Node, count int) {
	if repeat.Count = count; count == 1 {
		*repeat = *repeat.Children[0]
	}
}

func isAbsence(n *language.Node) bool { return n.Kind == language.NodeNot }

func dropAbsences(n *language.Node) {
	n.Children = slices.DeleteFunc(n.Children, isAbsence)
	for _, child := range n.Children {
		dropAbsences(child)
	}
}

// part writes a node of a pattern, with no options.
func part(p *language.Pattern, n *language.Node) string {
	if n.Kind == language.NodeFilter {
		return brief(p.Filters[n.Term])
	}
	return brief(&language.Pattern{Filters: p.Filters, Root: n})
}

// alternatives splits a pattern at its outermost ||.
func alternatives(p *language.Pattern) (all []*language.Pattern) {
	if p.Root.Kind != language.NodeOr {
		return []*language.Pattern{p}
	}
	for i := range p.Root.Children {
		if one := variant(p, func(d *language.Pattern) { d.Root = d.Root.Children[i] }); one != nil {
			all = append(all, one)
		}
	}
	return all
}

// requiredTerms leaves out the ! terms, which are no worse for never holding.
func requiredTerms(node *language.Node) (terms []int) {
	if node.Kind == language.NodeFilter {
		return []int{node.Term}
	}
	if node.Kind != language.NodeNot {
		for _, child := range node.Children {
			terms = append(terms, requiredTerms(child)...)
		}
	}
	return terms
}
