package language

import (
	"math"
	"strconv"

	"github.com/tidings/tidings/internal/publication"
)

// An Expr is arithmetic on variables and numbers. After "having" it may also
// hold aggregates, and is a condition.
type Expr struct {
	Kind ExprKind
	// Number is for ExprNumber.
	Number publication.Value
	// Variable is for ExprVariable, and for every aggregate but count.
	Variable *Variable
	// Measure is an aggregate's index in Having.Measures.
	Measure     int
	Left, Right *Expr // one with a single operand has only Left
}

// An ExprKind says what an Expr computes.
type ExprKind uint8

// The kinds of expression.
const (
	ExprNumber ExprKind = iota
	ExprVariable

	ExprCount
	ExprDistinct
	ExprSum
	ExprAvg
	ExprMin
	ExprMax
	ExprOldest

	ExprAbs
	ExprNegate
	ExprMultiply
	ExprDivide
	ExprAdd
	ExprSubtract

	ExprEqual
	ExprUnequal
	ExprLessEq
	ExprLess
	ExprGreaterEq
	ExprGreater
	ExprAnd
	ExprOr
)

var exprNames = [...]string{
	ExprCount: "count", ExprDistinct: "distinct", ExprSum: "sum", ExprAvg: "avg", ExprMin: "min", ExprMax: "max", ExprOldest: "oldest",
	ExprAbs: "abs", ExprNegate: "-", ExprMultiply: "*", ExprDivide: "/", ExprAdd: "+", ExprSubtract: "-",
	ExprEqual: "=", ExprUnequal: "!=", ExprLessEq: "<=", ExprLess: "<", ExprGreaterEq: ">=", ExprGreater: ">", ExprAnd: "and", ExprOr: "or",
}

// IsAggregate reports whether k is computed from a window.
func (k ExprKind) IsAggregate() bool { return k >= ExprCount && k <= ExprOldest }

func (k ExprKind) isCondition() bool { return k >= ExprEqual }

// The precedences, from the loosest binding.
const (
	orPrecedence = iota
	andPrecedence
	comparePrecedence
	addPrecedence
	multiplyPrecedence
	unaryPrecedence
)

func (k ExprKind) precedence() int {
	switch {
	case k == ExprOr:
		return orPrecedence
	case k == ExprAnd:
		return andPrecedence
	case k.isCondition():
		return comparePrecedence
	case k >= ExprAdd:
		return addPrecedence
	case k >= ExprMultiply:
		return multiplyPrecedence
	default:
		return unaryPrecedence
	}
}

// Operands gives an expression the values of its variables, by index, and of its aggregates.
type Operands struct {
	Variables, Measures []publication.Value
}

// Value computes arithmetic in float64. It is missing if an operand is no
// number, or after a division by zero.
func (e *Expr) Value(o *Operands) publication.Value {
	var v publication.Value
	switch {
	case e.Kind == ExprNumber:
		return e.Number
	case e.Kind == ExprVariable:
		if v = o.Variables[e.Variable.Index]; !e.Variable.Type.Admits(v) {
			return publication.Value{}
		}
	case e.Kind.IsAggregate():
		v = o.Measures[e.Measure]
	default:
		return e.compute(o)
	}
	if v.Kind() != publication.Number {
		return publication.Value{}
	}
	return v
}

func (e *Expr) compute(o *Operands) publication.Value {
	left := e.Left.Value(o)
	right := left
	if e.Right != nil {
		right = e.Right.Value(o)
	}
	if left.Kind() == publication.Missing || right.Kind() == publication.Missing {
		return publication.Value{}
	}
	// Each conversion rounds, so that no processor fuses two operations into one.
	a, b, result := left.Float(), right.Float(), math.NaN()
	switch e.Kind {
	case ExprAbs:
		result = math.Abs(a)
	case ExprNegate:
		result = -a
	case ExprMultiply:
		result = float64(a * b)
	case ExprAdd:
		result = float64(a + b)
	case ExprSubtract:
		result = float64(a - b)
	default:
		if b != 0 {
			result = float64(a / b)
		}
	}
	if math.IsNaN(result) {
		return publication.Value{}
	}
	return publication.FloatValue(result)
}

// Holds judges a condition. A comparison with a missing value is false.
func (e *Expr) Holds(o *Operands) bool {
	switch e.Kind {
	case ExprAnd:
		return e.Left.Holds(o) && e.Right.Holds(o)
	case ExprOr:
		return e.Left.Holds(o) || e.Right.Holds(o)
	default:
	}
	left, right := e.Left.Value(o), e.Right.Value(o)
	if left.Kind() == publication.Missing || right.Kind() == publication.Missing {
		return false
	}
	return e.Kind.Admits(publication.Compare(left, right))
}

// Admits reports whether a comparison holds of two values that publication.Compare has put in an order.
func (k ExprKind) Admits(order int) bool {
	switch k {
	case ExprEqual:
		return order == 0
	case ExprUnequal:
		return order != 0
	case ExprLess:
		return order < 0
	case ExprLessEq:
		return order <= 0
	case ExprGreater:
		return order > 0
	default:
		return order >= 0
	}
}

// Constant reports whether e has neither a variable nor an aggregate.
func (e *Expr) Constant() bool {
	return e == nil || e.Kind != ExprVariable && !e.Kind.IsAggregate() && e.Left.Constant() && e.Right.Constant()
}

// EachVariable calls visit with every use of a variable, from the left.
func (e *Expr) EachVariable(visit func(*Variable)) {
	if e == nil {
		return
	}
	if e.Variable != nil {
		visit(e.Variable)
	}
	e.Left.EachVariable(visit)
	e.Right.EachVariable(visit)
}

// String returns the expression as it is written.
func (e *Expr) String() string {
	operand := func(inner *Expr, least int) string {
		if inner.Kind.precedence() < least {
			return "(" + inner.String() + ")"
		}
		return inner.String()
	}
	switch name := exprNames[e.Kind]; {
	case e.Kind == ExprNumber:
		return numberText(e.Number)
	case e.Kind == ExprVariable:
		return e.Variable.String()
	case e.Kind == ExprCount:
		return "count()"
	case e.Kind.IsAggregate():
		return name + "(" + e.Variable.String() + ")"
	case e.Kind == ExprAbs:
		return "abs(" + e.Left.String() + ")"
	case e.Kind == ExprNegate:
		return name + operand(e.Left, unaryPrecedence)
	default:
		return operand(e.Left, e.Kind.precedence()) + " " + name + " " + operand(e.Right, e.Kind.precedence()+1)
	}
}

func numberText(v publication.Value) string {
	if n, exact := v.Int(); exact {
		return strconv.FormatInt(n, 10)
	}
	return v.String()
}
