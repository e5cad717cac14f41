package xpath

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/wsn/xmltree"
)

// An expression gives a nodeSet, a string, a float64 or a bool. With no
// variables, the parser always knows whether it is the first.
type expression struct {
	evaluate func(focus) any
	isNodes  bool
}

func (e expression) value(f focus) any {
	if !f.spend(1) {
		return nodeSet(nil)
	}
	return e.evaluate(f)
}

func (e expression) nodes(f focus) nodeSet { return e.value(f).(nodeSet) }

func (e expression) boolean(f focus) bool { return truth(e.value(f)) }

func (e expression) number(f focus) float64 { return f.number(e.value(f)) }

func truth(value any) bool {
	switch v := value.(type) {
	case nodeSet:
		return len(v) > 0
	case string:
		return v != ""
	case float64:
		return v != 0 && !math.IsNaN(v)
	default:
		return v == true
	}
}

func (r *run) text(value any) string {
	switch v := value.(type) {
	case nodeSet:
		if len(v) == 0 {
			return ""
		}
		return r.textOf(v[0])
	case string:
		return r.paid(v)
	case float64:
		if v == 0 {
			return "0" // without its sign
		}
		return r.paid(infinities.Replace(strconv.FormatFloat(v, 'f', -1, 64)))
	default:
		return strconv.FormatBool(v == true)
	}
}

var (
	infinities = strings.NewReplacer("+Inf", "Infinity", "-Inf", "-Infinity")
	numeral    = regexp.MustCompile(`^(?:\d+\.?\d*|\.\d+)`)
)

func (r *run) number(value any) float64 {
	switch v := value.(type) {
	case float64:
		return v
	case bool:
		if v {
			return 1
		}
		return 0
	}
	// An exponent is not XPath 1.0, but payloads have them and libxml2 reads them.
	text := xmltree.Trim(r.text(value))
	if strings.Trim(text, "0123456789.eE+-") != "" {
		return math.NaN()
	}
	// XPath has no plus sign, though earlier levels read one.
	if strings.HasPrefix(text, "+") && r.level >= level.Rules {
		return math.NaN()
	}
	n, err := strconv.ParseFloat(text, 64)
	if err != nil && !math.IsInf(n, 0) {
		return math.NaN()
	}
	return n
}

// compare holds if some member of each node-set makes it hold.
func (r *run) compare(operator string, left, right any) bool {
	_, leftBool := left.(bool)
	_, rightBool := right.(bool)
	rights := r.members(right, leftBool)
	return slices.ContainsFunc(r.members(left, rightBool), func(a any) bool {
		return r.spend(len(rights)) && slices.ContainsFunc(rights, func(b any) bool { return r.compareSingle(operator, a, b) })
	})
}

func (r *run) members(value any, asBoolean bool) (members []any) {
	nodes, isNodes := value.(nodeSet)
	switch {
	case !isNodes:
		return []any{value}
	case asBoolean:
		return []any{truth(nodes)}
	}
	for _, n := range nodes {
		members = append(members, r.textOf(n))
	}
	return members
}

func (r *run) compareSingle(operator string, a, b any) bool {
	switch operator {
	case "=":
		return r.equal(a, b)
	case "!=":
		return !r.equal(a, b)
	case "<":
		return r.number(a) < r.number(b)
	case "<=":
		return r.number(a) <= r.number(b)
	case ">":
		return r.number(a) > r.number(b)
	default:
		return r.number(a) >= r.number(b)
	}
}

func (r *run) equal(a, b any) bool {
	switch {
	case either[bool](a, b):
		return truth(a) == truth(b)
	case either[float64](a, b):
		return r.number(a) == r.number(b)
	default:
		return r.text(a) == r.text(b)
	}
}

func either[T any](a, b any) bool {
	_, first := a.(T)
	_, second := b.(T)
	return first || second
}

var arithmetic = map[string]func(a, b float64) float64{
	"+":   func(a, b float64) float64 { return a + b },
	"-":   func(a, b float64) float64 { return a - b },
	"*":   func(a, b float64) float64 { return a * b },
	"div": func(a, b float64) float64 { return a / b },
}

// remainder pays for math.Mod, which subtracts once for each bit of the quotient.
func (r *run) remainder(a, b float64) float64 {
	_, bits := math.Frexp(a)
	_, divisorBits := math.Frexp(b)
	r.spend(max(bits-divisorBits, 0) / 4)
	return math.Mod(a, b)
}

func binary(operator string, left, right expression) expression {
	calculate := arithmetic[operator]
	return expression{evaluate: func(f focus) any {
		switch {
		case operator == "or":
			return left.boolean(f) || right.boolean(f)
		case operator == "and":
			return left.boolean(f) && right.boolean(f)
		case operator == "mod":
			return f.remainder(left.number(f), right.number(f))
		case calculate != nil:
			return calculate(left.number(f), right.number(f))
		default:
			return f.compare(operator, left.value(f), right.value(f))
		}
	}}
}

func constant(value any) expression { return expression{evaluate: func(focus) any { return value }} }
