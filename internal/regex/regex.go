// Package regex compiles regular expressions, and says what each costs.
//
// Most take time and memory in proportion to their text, which other limits bound. A few bytes of
// some take milliseconds or megabytes. Only that excess is counted here, so an ordinary one costs 0.
package regex

import (
	"regexp"
	"regexp/syntax"
	"strings"
)

// A Cost is an estimate of what compiling takes beyond the ordinary. Work is in about nanoseconds.
type Cost struct{ Work, Bytes int }

// An Expression is compiled, and is safe for concurrent use.
type Expression struct {
	*regexp.Regexp
	// Tree spares others parsing it again, and must not be changed.
	Tree   *syntax.Regexp
	Size   Size
	cost   Cost
	source string
}

// String returns the expression as it was written.
func (e *Expression) String() string { return e.source }

// A Parsed expression can be refused for its Size or its Cost, before it takes the memory.
type Parsed struct {
	Size Size
	// Cost has no Bytes if the expression is in use already.
	Cost   Cost
	source string
	tree   *syntax.Regexp
	inUse  *Expression
}

// Parse takes about ParseWork. Its errors are those of package syntax.
func Parse(source string) (Parsed, error) {
	if e := costly.find(source); e != nil {
		return Parsed{Size: e.Size, Cost: Cost{Work: e.cost.Work}, inUse: e}, nil
	}
	source = strings.Clone(source) // which may be a small part of a request
	tree, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return Parsed{}, err
	}
	size := sizeOf(tree)
	bytes := size.excessBytes(source)
	// Package regexp parses it a second time.
	cost := Cost{Work: 2*ParseWork(source) + workPerCompiledByte*bytes, Bytes: bytes}
	return Parsed{Size: size, Cost: cost, source: source, tree: tree}, nil
}

// Compile cannot fail, as package regexp refuses only what does not parse.
func (p Parsed) Compile() *Expression {
	if p.inUse != nil {
		return p.inUse
	}
	e := &Expression{p.standard(), p.tree, p.Size, p.Cost, p.source}
	if e.isCostly() {
		costly.add(e)
	}
	return e
}

func (p Parsed) standard() *regexp.Regexp {
	if p.hasLargeTables() {
		// This changes no match of an anchored expression, but package regexp then builds no tables.
		if re, err := regexp.Compile("(?m:^)" + p.source); err == nil { // it may be nested too deep now
			return re
		}
	}
	return regexp.MustCompile(p.source)
}

func (p Parsed) hasLargeTables() bool {
	return isAnchored(p.tree) && p.Size.tableBytes() > OrdinaryBytes(p.source)
}

func (e *Expression) isCostly() bool { return e.cost != Cost{} }

// A Stub stands for an expression that may never run.
type Stub struct {
	Source string
	Size   Size
	kept   *Expression
}

// Stub lets go of an ordinary expression, which is quick to make again. It keeps a costly one,
// so that nobody waits for it later, and so that its memory shows from the start.
func (e *Expression) Stub() Stub {
	s := Stub{Source: e.source, Size: e.Size}
	if e.isCostly() {
		s.kept = e
	}
	return s
}

// Tree returns the expression's, which must not be changed.
func (s *Stub) Tree() *syntax.Regexp {
	if s.kept != nil {
		return s.kept.Tree
	}
	return s.parse().tree
}

// Regexp returns the expression as package regexp runs it.
func (s *Stub) Regexp() *regexp.Regexp {
	if s.kept != nil {
		return s.kept.Regexp
	}
	return s.parse().standard()
}

func (s *Stub) parse() Parsed {
	parsed, err := Parse(s.Source)
	if err != nil {
		panic(err) // it has parsed before
	}
	return parsed
}
