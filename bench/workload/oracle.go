package workload

import (
	"cmp"
	"slices"
	"sort"
	"strings"
)

// An oracle finds the events that match a subscription. It narrows them by the
// most selective predicate, then tests every predicate plainly.
type oracle struct {
	events  []map[string]any
	byValue map[string][]int    // numeric attribute -> events, ascending by value
	cache   map[Predicate][]int // string predicate -> events that satisfy it
}

func newOracle(events [][]pair) *oracle {
	o := &oracle{byValue: map[string][]int{}, cache: map[Predicate][]int{}}
	for i, e := range events {
		attrs := map[string]any{}
		for _, p := range e {
			attrs[p.attr] = p.val
			if _, isString := p.val.(string); isString {
				exact := Predicate{p.attr, "eq", p.val}
				o.cache[exact] = append(o.cache[exact], i)
			} else {
				o.byValue[p.attr] = append(o.byValue[p.attr], i)
			}
		}
		o.events = append(o.events, attrs)
	}
	for attr, order := range o.byValue {
		slices.SortFunc(order, func(a, b int) int {
			return cmp.Compare(number(o.events[a][attr]), number(o.events[b][attr]))
		})
	}
	return o
}

func (o *oracle) matching(sub []Predicate) []int {
	candidates := o.narrow(sub, sub[0])
	for _, p := range sub[1:] {
		if c := o.narrow(sub, p); len(c) < len(candidates) {
			candidates = c
		}
	}
	var found []int
	for _, e := range candidates {
		if !slices.ContainsFunc(sub[1:], func(p Predicate) bool { return !holds(p, o.events[e]) }) &&
			holds(sub[0], o.events[e]) {
			found = append(found, e)
		}
	}
	return found
}

// narrow returns a superset of the events that satisfy p, a predicate of sub.
func (o *oracle) narrow(sub []Predicate, p Predicate) []int {
	if _, isString := p.Value.(string); isString {
		found, known := o.cache[p]
		if !known && p.Op != "eq" {
			for i, e := range o.events {
				if holds(p, e) {
					found = append(found, i)
				}
			}
			o.cache[p] = found
		}
		return found
	}
	order := o.byValue[p.Attr]
	for _, q := range sub {
		if q.Attr != p.Attr {
			continue
		}
		at := func(i int) float64 { return number(o.events[order[i]][p.Attr]) }
		if q.Op == "=" || q.Op == ">" || q.Op == ">=" {
			order = order[sort.Search(len(order), func(i int) bool { return at(i) >= number(q.Value) }):]
		}
		if q.Op == "=" || q.Op == "<" || q.Op == "<=" {
			order = order[:sort.Search(len(order), func(i int) bool { return at(i) > number(q.Value) })]
		}
	}
	return order
}

func holds(p Predicate, event map[string]any) bool {
	got, present := event[p.Attr]
	if !present {
		return false
	}
	switch p.Op {
	case "eq":
		return got == p.Value
	case "str-prefix":
		return strings.HasPrefix(got.(string), p.Value.(string))
	case "str-postfix":
		return strings.HasSuffix(got.(string), p.Value.(string))
	case "str-contains":
		return strings.Contains(got.(string), p.Value.(string))
	case "=":
		return number(got) == number(p.Value)
	case "<>":
		return number(got) != number(p.Value)
	case "<":
		return number(got) < number(p.Value)
	case "<=":
		return number(got) <= number(p.Value)
	case ">":
		return number(got) > number(p.Value)
	case ">=":
		return number(got) >= number(p.Value)
	}
	panic("unknown operator " + p.Op)
}

func number(v any) float64 {
	if i, ok := v.(int); ok {
		return float64(i)
	}
	return v.(float64)
}
