package interest

import (
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/topic"
)

// A name may have several values, and each predicate picks its own. So [n, eq, 1]
// does not imply [n, neq, 2], nor exclude [n, eq, 2]. What follows reasons only
// from "some value passes" to "some value passes", and answers no when in doubt.

// maxComparisons bounds the work of comparing two lists.
const maxComparisons = 4096

// isEquality reports whether t needs one of its operands to be a value.
func (t test) isEquality() bool {
	return !t.Negated && (t.Op == language.OpEq || t.Op == language.OpIn)
}

// operands returns the constants of which one is enough.
func (t test) operands() []publication.Value {
	if t.Op == language.OpIn {
		return t.List()
	}
	choices := t.Choices()
	if choices == nil {
		return []publication.Value{t.Operand}
	}
	values := make([]publication.Value, len(choices))
	for i := range choices {
		values[i] = choices[i].Operand
	}
	return values
}

// items returns a predicate for each constant of a test that is not OpIn.
func (t test) items() []language.Predicate {
	if choices := t.Choices(); choices != nil {
		return choices
	}
	return []language.Predicate{*t.Predicate}
}

// covers reports whether r holds whenever narrow does.
func (r row) covers(narrow row) bool {
	return !slices.ContainsFunc(r, func(t test) bool { return !narrow.implies(t) })
}

func (r row) implies(wide test) bool {
	return slices.ContainsFunc(r, func(t test) bool {
		switch {
		case t.name != wide.name:
			return false
		case t.text == wide.text:
			return true
		case wide.Op == language.OpPresent:
			return t.needsPresence()
		}
		return !wide.Negated && t.findsValueFor(wide)
	})
}

// needsPresence reports whether t implies isPresent. Readings open arrays in ways of their own.
func (t test) needsPresence() bool {
	return t.name != "" && t.Path.Reading == nil && t.Op != language.OpAbsent && t.Operand.Kind() != publication.Null
}

// findsValueFor reports whether, when t holds, some value passes the operator of
// another test of the same name, leaving aside any "not" before that.
func (t test) findsValueFor(wide test) bool {
	if t.Negated || t.name == "" {
		return false
	}
	if t.isEquality() {
		values := t.operands()
		switch wide.Op {
		case language.OpPresent, language.OpAbsent, language.OpMatches, language.OpHas:
			return false
		default:
			return (wide.Choices() == nil || len(values)*len(wide.Choices()) <= maxComparisons) &&
				!slices.ContainsFunc(values, func(v publication.Value) bool { return wide.Test(v) != language.Passed })
		}
	}
	if t.Choices() == nil && wide.Choices() == nil {
		return narrower(t.Predicate, wide.Predicate)
	}
	items, wideItems := t.items(), wide.items()
	return len(items)*len(wideItems) <= maxComparisons && !slices.ContainsFunc(items, func(item language.Predicate) bool {
		return !slices.ContainsFunc(wideItems, func(other language.Predicate) bool { return narrower(&item, &other) })
	})
}

// side is 1 for an operator that sets a lower bound, -1 for an upper one, and otherwise 0.
func side(op language.Op) (sign int, strict bool) {
	switch op {
	case language.OpGreater, language.OpTextGreater:
		return 1, true
	case language.OpGreaterEq, language.OpTextGreaterEq:
		return 1, false
	case language.OpLess, language.OpTextLess:
		return -1, true
	case language.OpLessEq, language.OpTextLessEq:
		return -1, false
	default:
		return 0, false
	}
}

// narrower reports whether every value that passes p passes wide. Each has one operand.
func narrower(p, wide *language.Predicate) bool {
	if sign, strict := side(p.Op); sign != 0 {
		wideSign, wideStrict := side(wide.Op)
		order := sign * publication.Compare(p.Operand, wide.Operand)
		return sign == wideSign && p.Operand.Kind() == wide.Operand.Kind() && (order > 0 || order == 0 && (strict || !wideStrict))
	}
	if wide.Op == language.OpContains && (p.Op == language.OpPrefix || p.Op == language.OpSuffix || p.Op == wide.Op) {
		return strings.Contains(p.Operand.Text(), wide.Operand.Text())
	}
	if wide.Op == language.OpPrefix && p.Op == language.OpTopic {
		return strings.HasPrefix(topic.Stem(p.Operand.Text()), wide.Operand.Text())
	}
	if p.Op != wide.Op {
		return false
	}
	switch p.Op {
	case language.OpPrefix:
		return strings.HasPrefix(p.Operand.Text(), wide.Operand.Text())
	case language.OpSuffix:
		return strings.HasSuffix(p.Operand.Text(), wide.Operand.Text())
	case language.OpEqIgnoreCase, language.OpLike, language.OpMatches:
		return p.Operand == wide.Operand
	case language.OpTopic:
		return topic.Covers(wide.Operand.Text(), p.Operand.Text())
	case language.OpCIDR:
		return p.Network().Bits() >= wide.Network().Bits() && wide.Network().Contains(p.Network().Addr())
	case language.OpBefore:
		return !p.Instant().After(wide.Instant())
	case language.OpAfter:
		return !p.Instant().Before(wide.Instant())
	default:
		return false
	}
}

// forbids reports whether r has a test that fails whenever other holds.
func (r row) forbids(other row) bool {
	return slices.ContainsFunc(r, func(ban test) bool {
		if ban.Op == language.OpGroup {
			return ban.Negated && slices.ContainsFunc(ban.Branches(), other.impliesAll)
		}
		return slices.ContainsFunc(other, func(t test) bool {
			return t.name == ban.name && (ban.Op == language.OpAbsent && t.needsPresence() || ban.Negated && t.findsValueFor(ban))
		})
	})
}

func (r row) impliesAll(predicates []language.Predicate) bool {
	for i := range predicates {
		if !r.implies(newTest(&predicates[i])) {
			return false
		}
	}
	return true
}

// Overlapping leaves out filters that share no publication with an advertisement, which is nil for none.
func (s Set) Overlapping(advertisement *language.Pattern) (kept Set) {
	if advertisement == nil {
		return s
	}
	offers := rowsOf(advertisement)
	if len(offers) > maxRows {
		return s
	}
	for i := range offers {
		offers[i] = offers[i].tidy()
	}
	for _, f := range s.parse() {
		if slices.ContainsFunc(offers, func(offer row) bool { return !offer.forbids(f.row) && !f.forbids(offer) }) {
			kept.texts = append(kept.texts, f.text)
		}
	}
	return kept
}
