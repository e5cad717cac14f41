// Package language parses, prints, evaluates and explains subscriptions.
package language

import (
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/regex"
)

// A Pattern is a parsed subscription. Nothing changes it after Parse, so it is
// safe for concurrent use.
type Pattern struct {
	// Filters holds each filter in text order, ! terms included. A term number
	// is an index into it.
	Filters []*Filter
	Root    *Node
	// Variables holds the names, without "$", in order of first use.
	Variables []string

	// Within and Quiet are positive, or zero if not given.
	Within, Quiet time.Duration
	// Once is set by the option, and by any count.
	Once bool
	// Per holds the variables named after "per", as indexes into Variables.
	Per []int
	// By is nil on log time.
	By *EventTime
	// Having is set for an aggregate, whose Root is its one filter.
	Having *Having

	// Level is the one whose rules it was read by, and is run by.
	Level level.Level
	// NeedsRules: its text would mean something else before level.Rules.
	NeedsRules bool
	// Warnings holds what is legal, and probably not what was meant.
	Warnings []*Error
	// RegexpCost is what its regular expressions took to read beyond the ordinary, and may keep.
	RegexpCost regex.Cost
	// Regexps is how many there are.
	Regexps int

	source string
}

// EventTime is the "by" option, with its defaults filled in.
type EventTime struct {
	Path publication.Path
	Late time.Duration
	// Idle is zero or more, or Never.
	Idle time.Duration
	// Per holds the variables whose values each have a clock, as indexes into Variables.
	Per []int
}

// The defaults of "late" and "idle", and the value of "idle never".
const (
	DefaultLate               = 5 * time.Second
	DefaultIdle               = time.Minute
	Never       time.Duration = -1
)

// Plain reports whether p is one filter, or an || of filters, with no variable
// and no option. Such a pattern needs no correlation.
func (p *Pattern) Plain() bool {
	return len(p.Variables) == 0 && !p.Once && !p.Timed() && p.Root.choosesFilter()
}

// HasRange reports whether any filter of p sets a start or an end in log time.
func (p *Pattern) HasRange() bool {
	return slices.ContainsFunc(p.Filters, func(f *Filter) bool { return f.Start.Kind != BoundUnset || f.End.Kind != BoundUnset })
}

// Timed reports whether p has "within", "quiet" or "by".
func (p *Pattern) Timed() bool { return p.Within > 0 || p.Quiet > 0 || p.By != nil }

// TimeBasis returns the canonical text of the name after "by", or "" on log time.
func (p *Pattern) TimeBasis() string {
	if p.By == nil {
		return ""
	}
	basis := p.By.Path.String()
	for _, variable := range p.By.Per {
		// What chooses the clock is part of it, whatever the variable is called.
		var names []string
		for _, f := range p.Filters {
			for i := range f.Predicates {
				if q := &f.Predicates[i]; q.Binds() && q.Variable.Index == variable {
					names = append(names, q.Path.String())
				}
			}
		}
		slices.Sort(names)
		basis += " per " + strings.Join(slices.Compact(names), " or ")
	}
	return basis
}

// Instants returns the values that the pattern takes for instants.
func (p *Pattern) Instants() publication.Instants {
	if p.Level < level.Rules {
		return publication.FirstInstants
	}
	return publication.AllInstants
}

// A NodeKind says how a node combines its children.
type NodeKind uint8

// The kinds of node.
const (
	// NodeFilter is a leaf: the filter numbered Term.
	NodeFilter NodeKind = iota
	// NodeOr is ||. No child is itself a NodeOr.
	NodeOr
	// NodeAnd is &&.
	NodeAnd
	// NodeSequence is ->. It starts or ends with a NodeNot, but not both, only
	// if it is the root or a child of a NodeOr at the root, and Within is set.
	NodeSequence
	// NodeNot is a ! term, always directly in a sequence. Its one child is a
	// NodeFilter, or a NodeOr of them.
	NodeNot
	// NodeRepeat is its one child, Count times in sequence.
	NodeRepeat
)

// A Node is a part of a pattern. Braces leave no node of their own.
type Node struct {
	Kind     NodeKind
	Term     int
	Count    int
	Children []*Node
}

// choosesFilter reports whether n is a filter or an || of filters.
func (n *Node) choosesFilter() bool {
	if n.Kind != NodeOr {
		return n.Kind == NodeFilter
	}
	for _, child := range n.Children {
		if child.Kind != NodeFilter {
			return false
		}
	}
	return true
}

// A Filter holds for a publication if all its predicates do. It may have none,
// when it was written with only a range.
type Filter struct {
	// Predicates leaves out the history attributes, which set Start and End.
	Predicates []Predicate
	Start, End Bound
}

func (f *Filter) hasRange() bool { return f.Start != (Bound{}) || f.End != (Bound{}) }

// A BoundKind says how a Bound is measured.
type BoundKind uint8

// The kinds of bound.
const (
	// BoundUnset leaves the bound to the subscription.
	BoundUnset BoundKind = iota
	// BoundEarliest is the earliest publication retained.
	BoundEarliest
	// BoundInstant is Nanos in Unix time.
	BoundInstant
	// BoundRelative is Nanos, never positive, from the subscription's creation.
	BoundRelative
)

// A Bound is one edge of a filter's range in log time, and is included in it.
type Bound struct {
	Kind  BoundKind
	Nanos int64
}

// A Predicate is one [name, operator, operand], or an OpGroup, which has no name.
//
// The parser settles the synonyms: neq is a negated OpEq, [x, neq, null] is
// OpPresent, and isPresent with a variable is OpEq.
type Predicate struct {
	Path    publication.Path
	Op      Op
	Negated bool
	// Operand is the constant as written. It is missing for OpIn, OpHas,
	// OpPresent and OpAbsent, and where there is a Variable or there are Choices.
	Operand publication.Value
	// Variable is nil in a constant predicate.
	Variable *Variable
	// Expression is set if the operand is arithmetic. Variable is then its first.
	Expression *Expr
	// Instants is for OpBefore and OpAfter.
	Instants publication.Instants

	// compiled is what List, Choices, Branches, Nested, Regexp, Network or Instant returns.
	compiled any
}

// List returns the items of an OpIn, distinct and sorted by publication.Compare.
func (p *Predicate) List() []publication.Value { return p.compiled.([]publication.Value) }

// Choices returns nil, unless an operator other than OpIn has a list. Then it
// returns the predicate with each item for its operand, none of them negated. A
// value passes if it passes one of those.
func (p *Predicate) Choices() []Predicate {
	items, _ := p.compiled.(listOfChoices)
	return items
}

type listOfChoices []Predicate

// Branches returns the rows of an OpGroup, which are all constant. It holds if
// one of them does, or if it is Negated, whenever none does.
func (p *Predicate) Branches() [][]Predicate { return p.compiled.([][]Predicate) }

// Nested returns the predicates of an OpHas, which are all constant.
func (p *Predicate) Nested() []Predicate { return p.compiled.([]Predicate) }

// Regexp returns the expression of an OpMatches.
func (p *Predicate) Regexp() *regex.Expression { return p.compiled.(*regex.Expression) }

// Network returns the masked network of an OpCIDR.
func (p *Predicate) Network() netip.Prefix { return p.compiled.(netip.Prefix) }

// Instant returns the operand of a constant OpBefore or OpAfter.
func (p *Predicate) Instant() time.Time { return p.compiled.(time.Time) }

// Binds reports whether p gives its variable a value.
func (p *Predicate) Binds() bool {
	return p.Variable != nil && p.Op == OpEq && !p.Negated && p.Expression == nil
}

// A Variable is one use of a variable. Uses of one name share an Index, and
// may differ in Type.
type Variable struct {
	Name string
	// Index is the place of Name in Pattern.Variables.
	Index int
	Type  VariableType
}

// A VariableType restricts a variable's value.
type VariableType uint8

// The types of $x, $S$x, $I$x and $F$x.
const (
	AnyVariable VariableType = iota
	TextVariable
	WholeVariable
	NumberVariable
)

// Admits reports whether a variable of this type can have the value v.
func (t VariableType) Admits(v publication.Value) bool {
	switch t {
	case TextVariable:
		return v.Kind() == publication.Text
	case WholeVariable:
		return v.Whole()
	case NumberVariable:
		return v.Kind() == publication.Number
	}
	return v.Kind() == publication.Text || v.Kind() == publication.Number
}

// An Op is an operator.
type Op uint8

// The operators.
const (
	OpEq Op = iota // the operand is text, a number or null
	OpIn
	OpLess
	OpLessEq
	OpGreater
	OpGreaterEq
	OpTextLess
	OpTextLessEq
	OpTextGreater
	OpTextGreaterEq
	OpPrefix
	OpSuffix
	OpContains
	OpEqIgnoreCase
	OpTopic
	OpLike
	OpMatches
	OpCIDR
	OpBefore
	OpAfter
	OpHas
	OpPresent
	OpPresentAs // isPresent with an operand: some value has its kind
	OpAbsent
	OpGroup
)

var opNames = [...]string{
	OpEq: "eq", OpIn: "in", OpLess: "<", OpLessEq: "<=", OpGreater: ">", OpGreaterEq: ">=",
	OpTextLess: "str-lt", OpTextLessEq: "str-le", OpTextGreater: "str-gt", OpTextGreaterEq: "str-ge",
	OpPrefix: "str-prefix", OpSuffix: "str-postfix", OpContains: "str-contains", OpEqIgnoreCase: "eq-ignore-case",
	OpTopic: "topic-filter", OpLike: "like", OpMatches: "matches", OpCIDR: "cidr", OpBefore: "before", OpAfter: "after", OpHas: "has",
	OpPresent: "isPresent", OpPresentAs: "isPresent", OpAbsent: "isAbsent",
}

// String returns the operator's usual name.
func (op Op) String() string {
	if op == OpGroup {
		return "group"
	}
	return opNames[op]
}

func (op Op) takesChoices() bool { return op >= OpPrefix && op <= OpLike || op == OpCIDR }

func (op Op) comparesNumbers() bool { return op >= OpLess && op <= OpGreaterEq }

func (op Op) takesText() bool { return op >= OpTextLess && op <= OpMatches }
