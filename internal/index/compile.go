package index

import (
	"cmp"
	"math"
	"slices"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/publication"
)

// A draft is a test on its way into a record.
type draft struct {
	test
	payload string
	upper   test    // the upper bound of an opRange
	rank    float32 // the lowest is tested first
}

// ranks guess at the share of publications that pass each op, and rise past 1
// for the costly ones. An equality's share is taken from its popularity.
var ranks = [...]float32{
	opRange: 0.1, opAtLeast: 0.5, opAtMost: 0.5, opPrefix: 0.6, opSuffix: 0.6, opList: 0.7,
	opExists: 0.9, opContains: 1.1, opRegexp: 3, opPredicate: 6,
}

// compile stores a filter as a record that is not yet in the tree.
func (x *core) compile(f *language.Filter, tag uint64) ref {
	for i := range f.Predicates {
		if p := &f.Predicates[i]; p.Variable == nil {
			x.draftPredicate(p)
		}
	}
	x.pairBounds()
	cells := headerCells
	for i := range x.drafts {
		x.drafts[i].rank = x.rank(&x.drafts[i].test)
		cells += x.drafts[i].cells()
	}
	slices.SortStableFunc(x.drafts, func(a, b draft) int { return cmp.Compare(a.rank, b.rank) })

	record := x.records.alloc(cells)
	h := x.header(record)
	*h = header{placement: placement{record: record}, tag: tag, cells: cells, copies: 1}
	ts := h.tests()
	for _, d := range x.drafts {
		if ts[0] = d.test; d.op == opRange {
			ts[1] = d.upper
		} else if d.op >= opText {
			copy(ts.payload(), d.payload)
		}
		ts = ts.next()
	}
	clear(x.drafts)
	x.drafts = x.drafts[:0]
	return record
}

func (x *core) rank(t *test) float32 {
	if count := x.popularityOf(t); count != nil {
		*count++
		return min(float32(*count)/float32(x.filters), 1)
	}
	if t.negated {
		return ranks[t.op] + 1
	}
	return ranks[t.op]
}

// pairBounds joins each lower bound with an upper bound on the same column.
func (x *core) pairBounds() {
	for i := 0; i < len(x.drafts); i++ {
		lower := &x.drafts[i]
		if lower.op != opAtLeast || lower.negated {
			continue
		}
		j := slices.IndexFunc(x.drafts, func(upper draft) bool {
			width := floatOf(upper.order) - floatOf(lower.order)
			return upper.op == opAtMost && !upper.negated && upper.column == lower.column && width >= 0 && width < maxWidth
		})
		if j >= 0 {
			lower.op, lower.upper = opRange, x.drafts[j].test
			if x.drafts = slices.Delete(x.drafts, j, j+1); j < i {
				i--
			}
		}
	}
}

// draftPredicate drafts tests that all hold exactly when a predicate does.
func (x *core) draftPredicate(p *language.Predicate) {
	at := location{stepwise: p.Path.Steps}
	if p.Path.Literal != "" {
		at.literal = []string{p.Path.Literal}
	}
	switch {
	case p.Op == language.OpGroup || p.Path.Reading != nil:
		x.drafts = append(x.drafts, draft{test: test{op: opPredicate, order: x.operands.acquirePredicate(*p)}})
	case p.Op == language.OpAbsent:
		x.draft(at, presentView, test{op: opExists, negated: true}, "")
	case needsEvaluator(p):
		x.drafts = append(x.drafts, draft{test: test{op: opPredicate, order: x.operands.acquirePredicate(*p)}})
		x.draftImplied(at, p)
	case p.Negated:
		// Negation needs a value of the kind that the operator looks at.
		x.draft(at, operandView(p), test{op: opExists}, "")
		x.draftOperator(at, p)
	default:
		x.draftOperator(at, p)
	}
}

// needsEvaluator is true of the predicates that columns cannot decide: "has",
// text ordering, and instants at which nanoseconds saturate.
func needsEvaluator(p *language.Predicate) bool {
	switch p.Op {
	case language.OpHas, language.OpLike, language.OpTextLess, language.OpTextLessEq, language.OpTextGreater, language.OpTextGreaterEq:
		return true
	case language.OpBefore, language.OpAfter:
		nanos := publication.Nanos(p.Instant())
		return nanos == math.MinInt64 || nanos == math.MaxInt64
	}
	return p.Choices() != nil
}

// draftImplied drafts tests that follow from a predicate, so that the tree has
// something to go by: [a, has, {[b, eq, 1]}] implies [a.b, eq, 1].
func (x *core) draftImplied(at location, p *language.Predicate) {
	switch {
	case p.Op == language.OpAbsent || p.Op == language.OpGroup || p.Path.Reading != nil:
	case !p.Negated && p.Op == language.OpHas:
		x.draft(at, presentView, test{op: opExists}, "")
		for _, inner := range p.Nested() {
			if inner.Path.Literal == "" {
				x.draftImplied(at.below(inner.Path.Steps), &inner)
			}
		}
	case p.Negated || needsEvaluator(p):
		x.draft(at, operandView(p), test{op: opExists}, "")
	default:
		x.draftOperator(at, p)
	}
}

func (at location) below(steps []string) location {
	if at.literal != nil {
		at.literal = slices.Concat(at.literal, steps)
	}
	return location{slices.Concat(at.stepwise, steps), at.literal}
}

// operandView returns the view that has a value wherever the operator looks at one.
func operandView(p *language.Predicate) view {
	kind := p.Operand.Kind()
	switch p.Op {
	case language.OpPresent, language.OpHas:
		return presentView
	case language.OpCIDR:
		return addressView
	case language.OpBefore, language.OpAfter:
		if p.Instants == publication.FirstInstants {
			return firstInstantView
		}
		return instantView
	case language.OpIn:
		items := p.List()
		if kind = items[0].Kind(); kind != items[len(items)-1].Kind() {
			return scalarView
		}
	}
	switch kind {
	case publication.Number:
		return numberView
	case publication.Null:
		return nullView
	}
	return textView
}

func (x *core) draftOperator(at location, p *language.Predicate) {
	switch text := p.Operand.Text(); p.Op {
	case language.OpEq:
		x.draftEqual(at, p.Operand, p.Negated)
	case language.OpIn:
		x.draftList(at, p)
	case language.OpLess:
		x.draftNumber(at, numberView, test{op: opAtMost, rest: -1, negated: p.Negated}, p.Operand)
	case language.OpLessEq:
		x.draftNumber(at, numberView, test{op: opAtMost, negated: p.Negated}, p.Operand)
	case language.OpGreater:
		x.draftNumber(at, numberView, test{op: opAtLeast, rest: 1, negated: p.Negated}, p.Operand)
	case language.OpGreaterEq:
		x.draftNumber(at, numberView, test{op: opAtLeast, negated: p.Negated}, p.Operand)
	case language.OpBefore:
		x.draftNumber(at, operandView(p), test{op: opAtMost, rest: -1, negated: p.Negated}, nanosOf(p))
	case language.OpAfter:
		x.draftNumber(at, operandView(p), test{op: opAtLeast, rest: 1, negated: p.Negated}, nanosOf(p))
	case language.OpPrefix:
		x.draftText(at, textView, opPrefix, text, p.Negated)
	case language.OpSuffix:
		x.draftText(at, textView, opSuffix, text, p.Negated)
	case language.OpContains:
		x.draftText(at, textView, opContains, text, p.Negated)
	case language.OpEqIgnoreCase:
		x.draftText(at, foldedView, opText, text, p.Negated)
	case language.OpCIDR:
		network := p.Network()
		x.draftText(at, addressView, opPrefix, asText(appendAddress(nil, network.Addr(), network.Bits())), p.Negated)
	case language.OpMatches:
		x.draftExpression(at, p)
	default: // isPresent, with an operand or without
		x.draft(at, operandView(p), test{op: opExists, negated: p.Negated}, "")
	}
}

func nanosOf(p *language.Predicate) publication.Value {
	return publication.IntValue(publication.Nanos(p.Instant()))
}

func (x *core) draftEqual(at location, operand publication.Value, negated bool) {
	switch operand.Kind() {
	case publication.Number:
		x.draftNumber(at, numberView, test{op: opNumber, negated: negated}, operand)
	case publication.Null:
		x.draft(at, nullView, test{op: opExists, negated: negated}, "")
	default:
		x.draftText(at, textView, opText, operand.Text(), negated)
	}
}

func (x *core) draftList(at location, p *language.Predicate) {
	if len(p.List()) == 1 {
		x.draftEqual(at, p.List()[0], p.Negated)
		return
	}
	v := operandView(p)
	if v != textView {
		v = scalarView
	}
	items := make([]string, len(p.List()))
	for i, item := range p.List() {
		if items[i] = item.Text(); v == scalarView {
			items[i] = asText(item.AppendKey(nil))
		}
	}
	order, payload := encodeList(items)
	x.draft(at, v, test{op: opList, order: order, negated: p.Negated}, payload)
}

func (x *core) draftExpression(at location, p *language.Predicate) {
	source, negated := p.Operand.Text(), p.Negated
	literals, whole := requiredLiterals(source)
	if !whole {
		x.draft(at, textView, test{op: opRegexp, order: x.operands.acquireExpression(source, p.WorkPerByte()), negated: negated}, "")
		if negated {
			return
		}
	}
	for _, l := range literals {
		v := textView
		if l.folded {
			v = foldedView
		}
		x.draftText(at, v, l.op(), l.text, negated)
	}
}

// draftNumber adds the operand to t. A rest of 1 or -1 there makes a bound strict.
func (x *core) draftNumber(at location, v view, t test, operand publication.Value) {
	order, rest := numberOrder(operand)
	t.order, t.rest = order, t.rest+rest
	x.draft(at, v, t, "")
}

func (x *core) draftText(at location, v view, op op, text string, negated bool) {
	if v == foldedView {
		text = asText(appendFolded(nil, text))
	}
	x.draft(at, v, test{op: op, order: textOrder(text), negated: negated}, text)
}

func (x *core) draft(at location, v view, t test, payload string) {
	t.column = x.schema.acquire(at, v)
	x.drafts = append(x.drafts, draft{test: t, payload: payload})
}
