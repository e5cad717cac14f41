package index

import (
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/publication"
)

// draftTextOperator drafts an operator on text, with one operand or a list.
// Whatever comes down to literals becomes one test, and the rest is rows beside it.
func (x *core) draftTextOperator(at location, p *language.Predicate) {
	items := p.Choices()
	if items == nil {
		items = []language.Predicate{*p}
	}
	var (
		sure   []string
		folded bool // no operator with a list folds only some of its items
		rows   []func()
	)
	for i := range items {
		s := sketchOperand(&items[i])
		sure, folded = append(sure, s.sure...), s.folded
		if !s.complete {
			rows = append(rows, func() { x.draftExpression(at, items[i], s) })
		}
	}
	switch {
	case len(rows) == 0:
		x.draftLiterals(at, folded, sure, p.Negated)
		return
	case len(sure) > 0:
		rows = slices.Insert(rows, 0, func() { x.draftLiterals(at, folded, sure, false) })
	case len(rows) == 1 && !p.Negated:
		rows[0]()
		return
	}
	x.draftGroup(len(rows), p.Negated, func(row int) { rows[row]() })
}

func sketchOperand(p *language.Predicate) sketch {
	text := p.Operand.Text()
	switch p.Op {
	case language.OpMatches:
		return sketchExpression(p.Regexp())
	case language.OpLike:
		return sketchLike(text)
	case language.OpPrefix:
		text = startMark + text
	case language.OpSuffix:
		text += endMark
	case language.OpEqIgnoreCase:
		text = startMark + asText(appendFolded(nil, text)) + endMark
	}
	return sketch{folded: p.Op == language.OpEqIgnoreCase, sure: []string{text}, complete: true}
}

// draftExpression drafts "matches" or "like", behind the literals that it needs.
func (x *core) draftExpression(at location, p language.Predicate, s sketch) {
	p.Path = publication.Path{} // a reading is paid for where it is computed
	x.draft(at, textView, test{op: opExpression, order: x.operands.acquireExpression(p, s)}, "")
	x.draftNeeded(at, s)
}

func (x *core) draftNeeded(at location, s sketch) {
	for _, set := range s.needed {
		for i := range set {
			set[i] = set[i][:min(len(set[i]), maxLiteralBytes)]
		}
		x.draftLiterals(at, s.folded, set, false)
	}
}

// draftLiterals drafts a test for any of some literals.
func (x *core) draftLiterals(at location, folded bool, literals []string, negated bool) {
	slices.Sort(literals)
	literals = slices.Compact(literals)
	v, searched := textView, literalView
	if folded {
		v, searched = foldedView, foldedLiteralView
	}
	firstOp, firstText := plainTest(literals[0])
	switch {
	case slices.ContainsFunc(literals, isInAllText):
		x.draft(at, textView, test{op: opExists, negated: negated}, "")
	case len(literals) > 1 && !slices.ContainsFunc(literals, isPartial):
		for i := range literals {
			_, literals[i] = plainTest(literals[i])
		}
		order, payload := encodeList(literals)
		x.draft(at, v, test{op: opList, order: order, negated: negated}, payload)
	case len(literals) > 1 && slices.ContainsFunc(literals, isLong):
		x.draftLongAndShort(at, folded, literals, negated)
	case len(literals) > 1:
		x.draftSearch(at, searched, literals, negated)
	// The tree finds a lone prefix or suffix with one probe, and in less memory. Tests
	// without case come in sets of rules, which search the whole value anyway.
	case firstOp == opText, isLong(literals[0]), firstOp != opContains && !folded && at.reading == nil:
		x.draftText(at, v, firstOp, firstText, negated)
		if firstOp == opContains && !negated {
			x.draftSearch(at, searched, []string{firstText[:maxLiteralBytes]}, false)
		}
	default:
		x.draftSearch(at, searched, literals, negated)
	}
}

func isInAllText(literal string) bool {
	return literal == "" || literal == startMark || literal == endMark
}

func isLong(literal string) bool { return len(literal) > maxLiteralBytes }

func isPartial(literal string) bool {
	op, _ := plainTest(literal)
	return op != opText
}

// plainTest returns the test that finds a literal without a dictionary.
func plainTest(literal string) (op, string) {
	text, atStart := strings.CutPrefix(literal, startMark)
	text, atEnd := strings.CutSuffix(text, endMark)
	switch {
	case atStart && atEnd:
		return opText, text
	case atStart:
		return opPrefix, text
	case atEnd:
		return opSuffix, text
	}
	return opContains, text
}

// draftLongAndShort gives a row of its own to each literal that is too long for a dictionary.
func (x *core) draftLongAndShort(at location, folded bool, literals []string, negated bool) {
	var rows [][]string
	if short := slices.DeleteFunc(slices.Clone(literals), isLong); len(short) > 0 {
		rows = append(rows, short)
	}
	for _, literal := range literals {
		if isLong(literal) {
			rows = append(rows, []string{literal})
		}
	}
	x.draftGroup(len(rows), negated, func(row int) { x.draftLiterals(at, folded, rows[row], false) })
}

func (x *core) draftSearch(at location, v view, literals []string, negated bool) {
	t := test{op: opLiteral, column: x.schema.acquire(at, v), negated: negated}
	d := x.schema.dictionaryOf(t.column)
	if len(literals) == 1 {
		t.order = literalOrder(d.acquire(literals[0]))
		x.drafts = append(x.drafts, draft{test: t})
		return
	}
	values := make([]value, len(literals))
	for i, literal := range literals {
		values[i].order = literalOrder(d.acquire(literal))
	}
	var payload string
	t.op = opLiterals
	t.order, payload = encodeValues(values)
	x.drafts = append(x.drafts, draft{test: t, payload: payload})
}
