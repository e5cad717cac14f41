package index

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/dfa"
	"github.com/tidings/tidings/internal/testkit"
)

// A purse is a meter that refuses any single charge above its limit.
type purse struct{ limit, spent, refusals int }

func (p *purse) Allow(_ uint64, work int) bool {
	if work > p.limit {
		p.refusals++
		return false
	}
	p.spent += work
	return true
}

func (p *purse) Undecided(uint64) {}

func TestAnExpressionPaysForWhatItNeeds(t *testing.T) {
	r := testkit.Rand(t)
	var letters strings.Builder
	for range 10_000 {
		letters.WriteString(oneOf(r, "a", "b"))
	}
	// The automaton needs a state for each combination of 20 letters, so only the second text fills it.
	const expression, limit = `[s,matches,'a[ab]{20}c']`, 250_000
	ending := strings.Repeat("a", 21) + "c"
	plain, varied := []byte(`{"s":"`+strings.Repeat("b", 10_000)+ending+`"}`), []byte(`{"s":"`+letters.String()+ending+`"}`)
	for filter, matches := range map[string]int{expression: 1, "[s,isPresent] not {" + expression + "}": 0, "{[t,eq,1] || " + expression + "}": 1} {
		m := newModel(t)
		m.add(filter)
		pay := func(data []byte, limit int) (*purse, int) {
			p := &purse{limit: limit}
			tags, _ := m.MatchMetered(data, nil, p, false)
			return p, len(tags)
		}
		pay(plain, limit)
		if p, got := pay(plain, limit); got != matches || p.refusals > 0 || p.spent > 2*dfa.WorkPerByte*len(plain) {
			t.Errorf("%s on plain text: %d matches, %+v", filter, got, p)
		}
		for range 3 {
			if p, got := pay(varied, limit); got != 0 || p.refusals == 0 {
				t.Errorf("%s with too little to pay: %d matches, %+v", filter, got, p)
			}
			if p, got := pay(varied, 1<<30); got != matches || p.spent < 50*len(varied) {
				t.Errorf("%s on varied text: %d matches, %+v", filter, got, p)
			}
		}
	}
}

func TestLargeClassesArePaidFor(t *testing.T) {
	spent := func(expression string) (first, later int) {
		m, data := newModel(t), []byte(`{"s":"`+strings.Repeat("ж", 20)+`x"}`)
		m.add("[s,matches,'" + expression + "']")
		p, q := &purse{limit: 1 << 30}, &purse{limit: 1 << 30}
		m.MatchMetered(data, nil, p, false)
		m.MatchMetered(data, nil, q, false)
		return p.spent, q.spent
	}
	smallFirst, smallLater := spent(`[а-я]+.x`)
	largeFirst, largeLater := spent(`\pL+.x`)
	if smallFirst < 20*smallLater || largeFirst < 3*smallFirst || largeLater < 3*smallLater {
		t.Errorf("a small class pays %d and then %d, and a large one %d and %d", smallFirst, smallLater, largeFirst, largeLater)
	}
}

func TestManyExpressionsShareABudgetAndReturnIt(t *testing.T) {
	m := newModel(t)
	m.add("[kept,eq,1]")
	for i := range 3000 {
		m.add(fmt.Sprintf(`[s,matches,'a\d+(b|%d)']`, i))
	}
	if got := m.check(`{"s":"a1b"}`); got != 3000 {
		t.Errorf("%d matches", got)
	}
	if spent := m.operands.automata.Spent(); spent > dfa.BudgetBytes || spent < dfa.BudgetBytes*9/10 {
		t.Errorf("the automata take %d bytes", spent)
	}
	for len(m.held) > 1 {
		m.remove(len(m.held) - 1)
	}
	if spent := m.operands.automata.Spent(); spent != 0 {
		t.Errorf("%d bytes are still taken", spent)
	}
}
