package diagnose

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/tidings/tidings/internal/aggregate"
	"github.com/tidings/tidings/internal/engine"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/publication"
)

// aggregate watches the engine judge the condition, and tells of the key that came nearest.
func (s search) aggregate() []string {
	p, h := s.pattern, s.pattern.Having
	// Such a condition as count() < 10 must first stop holding.
	empty := language.Operands{Variables: make([]publication.Value, len(p.Variables)), Measures: aggregate.MeasuresOfNothing(h)}
	startsTrue := h.Condition.Holds(&empty)
	var (
		nearest engine.Judgement
		least   = math.Inf(1)
	)
	s.firstOf(&replay{pattern: p, judged: func(j engine.Judgement) {
		if gap := gapTo(h.Condition, &j.Operands, !startsTrue); j.Position != 0 && gap < least {
			nearest, least = engine.Judgement{Position: j.Position, Operands: language.Operands{Variables: slices.Clone(j.Variables), Measures: slices.Clone(j.Measures)}}, gap
		}
	}})
	if nearest.Position == 0 {
		if bare := variant(p, func(d *language.Pattern) { d.Having, d.Within, d.Quiet, d.Per = nil, 0, 0, nil }); bare != nil {
			return search{s.replayer, bare, bare}.misses()
		}
		return nil
	}
	var key []string
	for _, v := range h.Per {
		key = append(key, binding(p.Variables[v], nearest.Variables[v]))
	}
	outcome := "never turned from false to true; it came nearest"
	switch {
	case startsTrue && h.Condition.Holds(&nearest.Operands):
		outcome = "holds for an empty window and never stopped, so it never turned from false to true; it came nearest to stopping"
	case startsTrue:
		outcome = "never turned from false to true; it turned false, and stayed so,"
	}
	line := fmt.Sprintf("%s %s at position %d%s", brief(h.Condition), outcome, nearest.Position, forKey(key))
	if sides := sidesOf(h.Condition, &nearest.Operands, nil); len(sides) > 0 {
		line += ", where " + series(sides)
	}
	if open := s.openWindow(); open != nil {
		return append([]string{line}, open...)
	}
	return append([]string{line}, s.longerAggregate()...)
}

// gapTo measures how far a condition is from being true, or from being false.
func gapTo(e *language.Expr, o *language.Operands, wanted bool) float64 {
	switch {
	case e.Kind == language.ExprAnd && wanted, e.Kind == language.ExprOr && !wanted:
		return gapTo(e.Left, o, wanted) + gapTo(e.Right, o, wanted)
	case e.Kind == language.ExprAnd, e.Kind == language.ExprOr:
		return min(gapTo(e.Left, o, wanted), gapTo(e.Right, o, wanted))
	case e.Holds(o) == wanted:
		return 0
	}
	const atThreshold = 1e-12 // as 5 is from "> 5"
	return atThreshold + distance(e.Left.Value(o), e.Right.Value(o))
}

// sidesOf appends the value of each side of each comparison, unless it is a constant.
func sidesOf(e *language.Expr, o *language.Operands, dst []string) []string {
	if e.Kind >= language.ExprEqual {
		return sidesOf(e.Right, o, sidesOf(e.Left, o, dst))
	}
	if side := is(brief(e), e.Value(o)); !e.Constant() && !slices.Contains(dst, side) && len(dst) < mostTried {
		return append(dst, side)
	}
	return dst
}

// longerAggregate finds a window that matches, if one of up to twice the length does.
func (s search) longerAggregate() []string {
	short, long := s.pattern.Within, 2*s.pattern.Within
	if s.timeStandsStill() || long < short {
		return nil
	}
	match := s.first(s.within(long))
	if match == nil {
		return nil
	}
	unit := time.Millisecond
	if short%time.Second == 0 {
		unit = time.Second
	}
	for tries := 0; tries < 12 && s.work > allWork/2; tries++ {
		middle := (short + (long-short)/2).Truncate(unit)
		if middle <= short {
			break
		}
		if found := s.first(s.within(middle)); found != nil {
			match, long = found, middle
		} else {
			short = middle
		}
	}
	return []string{fmt.Sprintf("a longer window reaches it at %s; it matches with: within %s",
		positions(match.Events[len(match.Events)-1:]), publication.FormatDuration(long))}
}
