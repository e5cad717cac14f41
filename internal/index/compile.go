package index

import (
	"math"
	"slices"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/publication"
)

// draftPredicate drafts tests that all hold exactly when a predicate does.
func (x *core) draftPredicate(p *language.Predicate, underNot bool) {
	switch {
	case p.Op == language.OpGroup:
		rows := p.Branches()
		x.draftGroup(len(rows), p.Negated, func(row int) {
			for i := range rows[row] {
				x.draftPredicate(&rows[row][i], underNot || p.Negated)
			}
		})
	case p.Path.Reading != nil:
		x.draftReading(p, underNot)
	case needsEvaluator(p):
		x.draftEvaluated(p)
		x.draftImplied(locationOf(p.Path), p)
	default:
		x.draftOnColumns(locationOf(p.Path), p)
	}
}

func locationOf(path publication.Path) location {
	if path.Literal == "" {
		return location{stepwise: path.Steps}
	}
	return location{stepwise: path.Steps, literal: []string{path.Literal}}
}

func (x *core) draftEvaluated(p *language.Predicate) {
	x.drafts = append(x.drafts, draft{test: test{op: opPredicate, order: x.operands.acquirePredicate(*p)}})
}

func (x *core) draftOnColumns(at location, p *language.Predicate) {
	if p.Op == language.OpAbsent {
		x.draft(at, presentView, test{op: opExists, negated: true}, "")
		return
	}
	if p.Negated {
		// Negation needs a value of the kind that the operator looks at.
		x.draft(at, operandView(p), test{op: opExists}, "")
	}
	x.draftOperator(at, p)
}

// draftReading has a reading computed before the search if the tree could go by
// its values, and otherwise only once the filter's other tests have passed.
func (x *core) draftReading(p *language.Predicate, underNot bool) {
	if needsEvaluator(p) || len(x.draftReadings) == maxFilterReadings && !x.hasDrafted(p.Path) {
		x.draftEvaluated(p)
		return
	}
	guarded := !underNot && x.schema.hasFewReaders(p.Path) && x.draftExtractGuard(p)
	r := x.schema.reading(p.Path)
	routable := !guarded && !underNot && !p.Negated && p.Op != language.OpAbsent
	early := routable && (!x.draftHasEquality || !r.costly)
	x.noteDrafted(r, early)
	if early {
		x.draftOnColumns(location{reading: r}, p)
		return
	}
	x.draftGroup(1, false, func(int) {
		// The column only names the reading, and that of nulls costs the least to fill.
		x.draft(location{reading: r}, nullView, test{op: opRead}, "")
		x.draftOnColumns(location{reading: r}, p)
	})
}

// needsEvaluator is true of the predicates that columns cannot decide: "has",
// text ordering, and instants at which nanoseconds saturate.
func needsEvaluator(p *language.Predicate) bool {
	switch p.Op {
	case language.OpHas, language.OpTextLess, language.OpTextLessEq, language.OpTextGreater, language.OpTextGreaterEq:
		return true
	case language.OpBefore, language.OpAfter:
		nanos := publication.Nanos(p.Instant())
		return nanos == math.MinInt64 || nanos == math.MaxInt64
	}
	return false
}

// draftImplied drafts tests that follow from a predicate, so that the tree has
// something to go by: [a, has, {[b, eq, 1]}] implies [a.b, eq, 1].
func (x *core) draftImplied(at location, p *language.Predicate) {
	switch {
	case p.Op == language.OpAbsent:
	case !p.Negated && p.Op == language.OpHas:
		x.draft(at, presentView, test{op: opExists}, "")
		x.draftImpliedInside(at, p.Nested())
	case p.Negated || needsEvaluator(p):
		x.draft(at, operandView(p), test{op: opExists}, "")
	default:
		x.draftOperator(at, p)
	}
}

// draftImpliedInside is draftImplied for a row that holds for some object at a location.
func (x *core) draftImpliedInside(at location, row []language.Predicate) {
	for i := range row {
		switch p := &row[i]; {
		case p.Op == language.OpGroup && !p.Negated:
			x.draftGroup(len(p.Branches()), false, func(branch int) { x.draftImpliedInside(at, p.Branches()[branch]) })
		case p.Op != language.OpGroup && p.Path.Reading == nil && p.Path.Literal == "":
			x.draftImplied(at.below(p.Path.Steps), p)
		}
	}
}

func (at location) below(steps []string) location {
	if at.literal != nil {
		at.literal = slices.Concat(at.literal, steps)
	}
	return location{stepwise: slices.Concat(at.stepwise, steps), literal: at.literal}
}

// operandView returns the view that has a value wherever the operator looks at one.
func operandView(p *language.Predicate) view {
	kind := p.Operand.Kind()
	switch p.Op {
	case language.OpPresent, language.OpAbsent, language.OpHas:
		return presentView
	case language.OpPrefix, language.OpSuffix, language.OpContains, language.OpEqIgnoreCase, language.OpLike, language.OpTopic:
		return textView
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
	switch p.Op {
	case language.OpPrefix, language.OpSuffix, language.OpContains, language.OpEqIgnoreCase, language.OpMatches, language.OpLike:
		x.draftTextOperator(at, p)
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
	case language.OpCIDR:
		x.draftNetworks(at, p)
	case language.OpTopic:
		x.draftTopics(at, p)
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

func (x *core) draftNetworks(at location, p *language.Predicate) {
	if items := p.Choices(); items != nil {
		x.draftGroup(len(items), p.Negated, func(i int) { x.draftNetworks(at, &items[i]) })
		return
	}
	network := p.Network()
	x.draftText(at, addressView, opPrefix, asText(appendAddress(nil, network.Addr(), network.Bits())), p.Negated)
}

// draftNumber adds the operand to t. A rest of 1 or -1 there makes a bound strict.
func (x *core) draftNumber(at location, v view, t test, operand publication.Value) {
	order, rest := numberOrder(operand)
	t.order, t.rest = order, t.rest+rest
	x.draft(at, v, t, "")
}

func (x *core) draftText(at location, v view, op op, text string, negated bool) {
	if op == opText && len(text) <= maxShortText {
		x.draft(at, v, shortTextTest(text, negated), "")
		return
	}
	x.draft(at, v, test{op: op, order: textOrder(text), negated: negated}, text)
}

func (x *core) draft(at location, v view, t test, payload string) {
	t.column = x.schema.acquire(at, v)
	x.drafts = append(x.drafts, draft{test: t, payload: payload})
	switch a := x.schema.columns[t.column].attribute; t.op {
	case opShortText:
		a.expect(t.shortText())
	case opText:
		a.expect(payload)
	case opList:
		for l, i := (list{[]byte(payload), int(t.order >> 32)}), 0; i < l.len; i++ {
			_, item := l.item(i)
			a.expect(item)
		}
	}
}
