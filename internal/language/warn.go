package language

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/prose"
)

const maxWarnings = 8

// warn notes something that is legal, and probably not what was meant.
func (p *parser) warn(offset int, format string, args ...any) {
	if p.hasRules() && len(p.pattern.Warnings) < maxWarnings {
		p.pattern.Warnings = append(p.pattern.Warnings, newError(p.source, offset, fmt.Sprintf(format, args...)))
	}
}

// warnOfAggregateName is for a name such as sum(bytes), which reads a key spelt so.
func (p *parser) warnOfAggregateName(n name) {
	word, rest, found := strings.Cut(n.bare, "(")
	if !found || !strings.HasSuffix(rest, ")") {
		return
	}
	if kind := ExprKind(slices.Index(exprNames[:ExprAbs], strings.ToLower(word))); word != "" && kind.IsAggregate() {
		p.warn(n.at, "this reads the attribute named %s; for an aggregate of several publications, write %s",
			cite(n.bare), havingExample(kind, strings.TrimSuffix(rest, ")")))
	}
}

// An andJoin is a run of "&&", and the offset of its first.
type andJoin struct {
	node *Node
	at   int
}

// warnOfLooseJoins is for "&&" written to mean "and" within one publication.
func (p *parser) warnOfLooseJoins() {
	for _, join := range p.joins {
		if p.pattern.Within > 0 || p.sharesVariable(join.node) || slices.ContainsFunc(join.node.Children, func(n *Node) bool { return !n.choosesFilter() }) {
			continue
		}
		w := printer{pattern: p.pattern}
		for _, child := range join.node.Children {
			if child.Kind == NodeFilter {
				w.node(child)
			} else {
				w.braced(func() { w.node(child) })
			}
		}
		p.warn(join.at, `"&&" joins different publications, and with no shared variable and no "within" it matches every pairing; `+
			"for one publication that passes them all, write %s", prose.Shorten(w.text.String(), 400))
	}
}

// sharesVariable reports whether two of a node's children use one variable.
func (p *parser) sharesVariable(n *Node) (shared bool) {
	user := map[int]*Node{}
	for _, child := range n.Children {
		child.eachFilter(func(leaf *Node) {
			for _, u := range p.uses {
				if u.term == leaf.Term {
					shared = shared || user[u.variable] != nil && user[u.variable] != child
					user[u.variable] = child
				}
			}
		})
	}
	return shared
}
