package language

import (
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/prose"
)

var variablePrefixes = [...]string{AnyVariable: "$", TextVariable: "$S$", WholeVariable: "$I$", NumberVariable: "$F$"}

// String returns the variable as it is written.
func (v Variable) String() string { return variablePrefixes[v.Type] + v.Name }

// variable reads l as a variable, without its Index.
func (l literal) variable() (Variable, bool) {
	if l.quoted || !strings.HasPrefix(l.text, "$") {
		return Variable{}, false
	}
	for kind, prefix := range variablePrefixes {
		if name, ok := strings.CutPrefix(l.text, prefix); ok && isVariableName(name) {
			return Variable{Name: name, Type: VariableType(kind)}, true
		}
	}
	return Variable{}, false
}

func isVariableName(name string) bool {
	for i, c := range []byte(name) {
		if letter := c|0x20 >= 'a' && c|0x20 <= 'z'; !letter && c != '_' && (i == 0 || c < '0' || c > '9') {
			return false
		}
	}
	return name != ""
}

// A use is a variable in a predicate.
type use struct {
	term, variable, at int
	binds              bool
}

func (p *parser) variableOperand(predicate *Predicate, v Variable, l literal) error {
	switch {
	case p.groups+p.hasDepth > 0:
		return p.nestedVariable(l)
	case predicate.Op == OpMatches || predicate.Op == OpCIDR || predicate.Op == OpLike || predicate.Op == OpTopic:
		return p.errorAt(l.at, "%s cannot take a variable; for the text %s, put it in quotes", predicate.Op, cite(l.text))
	case predicate.Op == OpPresent:
		predicate.Op = OpEq
	}
	if predicate.Variable = &v; predicate.Binds() && readsEverything(predicate.Path) {
		p.warn(l.at, `"*" has many values, so it never binds %s; name one attribute`, cite(l.text))
	}
	p.useVariable(&v, l.at, predicate.Binds())
	return nil
}

func (p *parser) nestedVariable(l literal) error {
	if p.hasDepth > 0 {
		return p.errorAt(l.at, `a variable cannot stand inside "has"; for the text %s, put it in quotes`, cite(l.text))
	}
	return p.errorAt(l.at, `a variable cannot stand inside a group; move its predicate out of the braces, or repeat it in whole filters, `+
		`as in [a, eq, 1][name, eq, $X] || [b, eq, 1][name, eq, $X]; if %s is text, quote it`, cite(l.text))
}

// useVariable gives v its Index.
func (p *parser) useVariable(v *Variable, at int, binds bool) {
	if v.Index = slices.Index(p.pattern.Variables, v.Name); v.Index < 0 {
		v.Index = len(p.pattern.Variables)
		p.pattern.Variables = append(p.pattern.Variables, v.Name)
	}
	p.uses = append(p.uses, use{term: len(p.pattern.Filters) - 1, variable: v.Index, at: at, binds: binds})
}

func (p *parser) unknownVariable(at int, written string) error {
	return p.errorAt(at, "%s is not in the pattern; bind it with [name, eq, %s]", cite(written), prose.Shorten(written, 60))
}

// A bitSet holds numbers of variables or of terms.
type bitSet [max(MaxTerms, MaxVariables) / 64]uint64

func (s *bitSet) add(n int) { s[n/64] |= 1 << (n % 64) }

func (s *bitSet) has(n int) bool { return s[n/64]&(1<<(n%64)) != 0 }

func (s *bitSet) addAll(other bitSet) {
	for i := range s {
		s[i] |= other[i]
	}
}

func (s *bitSet) meets(other bitSet) bool {
	for i := range s {
		if s[i]&other[i] != 0 {
			return true
		}
	}
	return false
}

// An alternative is one way through the || of a pattern.
type alternative struct {
	present, absent bitSet // terms
	// several is true if one publication alone cannot complete it.
	several bool
}

// alternatives multiplies out the || below n. It takes a repeated node once,
// as mixing its alternatives leaves no variable unbound that repeating one binds.
func (n *Node) alternatives() []alternative {
	all := make([]alternative, 1)
	switch n.Kind {
	case NodeFilter:
		all[0].present.add(n.Term)
	case NodeNot:
		for _, choice := range choices(n.Children[0]) {
			all[0].absent.add(choice.Term)
		}
	case NodeOr:
		all = nil
		for _, child := range n.Children {
			all = append(all, child.alternatives()...)
		}
	default:
		all[0].several = n.Kind != NodeAnd && !n.endsAbsence()
		for _, child := range n.Children {
			all = multiply(all, child.alternatives())
		}
	}
	return all
}

// endsAbsence reports whether n is a sequence with nothing but "!" terms before its last.
func (n *Node) endsAbsence() bool {
	return n.Kind == NodeSequence && slices.IndexFunc(n.Children, func(c *Node) bool { return c.Kind != NodeNot }) == len(n.Children)-1
}

func multiply(left, right []alternative) []alternative {
	product := make([]alternative, 0, len(left)*len(right))
	for _, a := range left {
		for _, b := range right {
			b.present.addAll(a.present)
			b.absent.addAll(a.absent)
			b.several = b.several || a.several
			product = append(product, b)
		}
	}
	return product
}

// checkVariables refuses a variable that some alternative reads but never binds.
func (p *parser) checkVariables() error {
	if len(p.uses) == 0 {
		return nil
	}
	alternatives := p.pattern.Root.alternatives()
	where := ""
	if len(alternatives) > 1 {
		where = ` in one alternative of the "||"`
	}
	for _, a := range alternatives {
		if variable, at, found := p.unbound(a); found {
			name := prose.Shorten(p.pattern.Variables[variable], 60)
			return p.errorAt(at, `$%s gets no value%s; bind it with [name, eq, $%s] in a filter that is not under "!"`, name, where, name)
		}
	}
	return nil
}

func (p *parser) unbound(a alternative) (variable, at int, found bool) {
	var bound bitSet
	local := make([]bitSet, len(p.pattern.Filters))
	for _, u := range p.uses {
		if !u.binds {
			continue
		}
		if local[u.term].add(u.variable); a.present.has(u.term) {
			bound.add(u.variable)
		}
	}
	for _, u := range p.uses {
		if !bound.has(u.variable) && !local[u.term].has(u.variable) && (a.present.has(u.term) || a.absent.has(u.term)) {
			return u.variable, u.at, true
		}
	}
	for _, variable := range p.pattern.Per {
		if !bound.has(variable) {
			return variable, p.perAt[variable], true
		}
	}
	return 0, 0, false
}
