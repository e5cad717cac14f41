package peers

import (
	"strings"
	"unsafe"

	"github.com/valyala/fastjson"

	"github.com/tidings/tidings/bench/workload"
)

// A checker parses an event once, with fastjson, and tests predicates on it.
type checker struct {
	parser fastjson.Parser
	root   field
	filled []*field
	// The checks of subscription i are checks[ends[i]:ends[i+1]].
	checks []check
	ends   []int32
	texts  map[string]string // shared, to keep operands in cache
}

// A field is an attribute, with its value in the current event.
type field struct {
	path             string
	children         map[string]*field
	isText, isNumber bool
	text             string
	number           float64
}

type check struct {
	field  *field
	op     op
	text   string
	number float64
}

type op uint8

const (
	opText op = iota
	opPrefix
	opSuffix
	opContains
	opEqual
	opUnequal
	opLess
	opAtMost
	opGreater
	opAtLeast
)

var ops = map[string]op{
	"eq": opText, "str-prefix": opPrefix, "str-postfix": opSuffix, "str-contains": opContains,
	"=": opEqual, "<>": opUnequal, "<": opLess, "<=": opAtMost, ">": opGreater, ">=": opAtLeast,
}

func newChecker() *checker { return &checker{ends: []int32{0}, texts: map[string]string{}} }

func (c *checker) field(path string) *field {
	f := &c.root
	for key := range strings.SplitSeq(path, ".") {
		if f.children == nil {
			f.children = map[string]*field{}
		}
		if f.children[key] == nil {
			f.children[key] = new(field)
		}
		f = f.children[key]
	}
	f.path = path
	return f
}

// add takes the predicates to be tested for the next subscription.
func (c *checker) add(predicates []workload.Predicate) {
	for _, p := range predicates {
		next := check{field: c.field(p.Attr), op: ops[p.Op], number: numberOf(p)}
		if text, ok := p.Value.(string); ok {
			if _, known := c.texts[text]; !known {
				c.texts[text] = text
			}
			next.text = c.texts[text]
		}
		c.checks = append(c.checks, next)
	}
	c.ends = append(c.ends, int32(len(c.checks)))
}

func numberOf(p workload.Predicate) float64 {
	if n, ok := p.Value.(int); ok {
		return float64(n)
	}
	f, _ := p.Value.(float64)
	return f
}

func (c *checker) read(event []byte) error {
	for _, f := range c.filled {
		f.isText, f.isNumber = false, false
	}
	c.filled = c.filled[:0]
	v, err := c.parser.ParseBytes(event)
	if err == nil {
		c.fill(&c.root, v)
	}
	return err
}

func (c *checker) fill(f *field, v *fastjson.Value) {
	switch v.Type() {
	case fastjson.TypeObject:
		v.GetObject().Visit(func(key []byte, member *fastjson.Value) {
			if child := f.children[string(key)]; child != nil {
				c.fill(child, member)
			}
		})
		return
	case fastjson.TypeString:
		text := v.GetStringBytes()
		f.isText, f.text = true, unsafe.String(unsafe.SliceData(text), len(text))
	case fastjson.TypeTrue, fastjson.TypeFalse:
		f.isText, f.text = true, v.Type().String()
	case fastjson.TypeNumber:
		f.isNumber, f.number = true, v.GetFloat64()
	default:
		return
	}
	c.filled = append(c.filled, f)
}

func (c *checker) passes(subscription int) bool {
	for i := c.ends[subscription]; i < c.ends[subscription+1]; i++ {
		if !c.checks[i].holds() {
			return false
		}
	}
	return true
}

func (c *check) holds() bool {
	switch f := c.field; c.op {
	case opText:
		return f.isText && f.text == c.text
	case opPrefix:
		return f.isText && strings.HasPrefix(f.text, c.text)
	case opSuffix:
		return f.isText && strings.HasSuffix(f.text, c.text)
	case opContains:
		return f.isText && strings.Contains(f.text, c.text)
	case opEqual:
		return f.isNumber && f.number == c.number
	case opUnequal:
		return f.isNumber && f.number != c.number
	case opLess:
		return f.isNumber && f.number < c.number
	case opAtMost:
		return f.isNumber && f.number <= c.number
	case opGreater:
		return f.isNumber && f.number > c.number
	default:
		return f.isNumber && f.number >= c.number
	}
}
