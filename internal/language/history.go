package language

import (
	"slices"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/publication"
)

func isHistoryAttribute(bare string) bool {
	return bare == "_start_time" || bare == "_end_time" || bare == "_query_id"
}

// history gathers what one filter says about its range.
type history struct {
	start, end Bound
	query      bool // it has a _query_id, and so is in PADRES's historic form
	// The indexes of the predicates [class, eq, historic] and [subclass, ...].
	markers, subclasses []int
}

func (h *history) notice(n name, p *Predicate, index int) {
	switch {
	case n.bare == "subclass":
		h.subclasses = append(h.subclasses, index)
	case n.bare == "class" && p.Op == OpEq && !p.Negated && p.Operand == publication.TextValue("historic"):
		h.markers = append(h.markers, index)
	}
}

func (h *history) apply(f *Filter) {
	f.Start, f.End = h.start, h.end
	if !h.query {
		return
	}
	if f.Start.Kind == BoundUnset {
		f.Start.Kind = BoundEarliest
	}
	if f.End.Kind == BoundUnset {
		f.End.Kind = BoundRelative
	}
	if len(h.markers) == 0 {
		return
	}
	for _, i := range h.subclasses {
		f.Predicates[i].Path = publication.DottedPath("class")
	}
	for _, i := range slices.Backward(h.markers) {
		f.Predicates = slices.Delete(f.Predicates, i, i+1)
	}
}

// historyAttribute reads the value of _start_time, _end_time or _query_id.
func (p *parser) historyAttribute(h *history, n name, op operator) error {
	if op.op != OpEq || op.negated {
		return p.errorAt(op.at, `%s takes only "eq"; for an attribute of that name, write '%s'`, n.bare, n.bare)
	}
	if !p.accept(",") {
		return p.missingOperand(op)
	}
	l, err := p.literal(']')
	switch _, isVariable := l.variable(); {
	case err != nil:
		return err
	case l.missing():
		return p.missingOperand(op)
	case isVariable:
		return p.errorAt(l.at, "%s cannot take a variable", n.bare)
	case n.bare == "_query_id":
		h.query = true
		return nil
	}
	bound := &h.start
	if n.bare == "_end_time" {
		bound = &h.end
	}
	if bound.Kind != BoundUnset {
		return p.errorAt(n.at, "%s may appear only once in a filter", n.bare)
	}
	if *bound = parseBound(l, p.pattern.Instants()); bound.Kind == BoundUnset || h.end.Kind == BoundEarliest {
		return p.errorAt(l.at, "%s needs an instant such as 2026-01-31T12:00:00Z, a negative duration such as -30d, "+
			"or a date like 'Thu Jul 20 22:23:59 EDT 2010' in a well-known zone, not %s", n.bare, cite(l.text))
	}
	return nil
}

// parseBound returns the zero Bound if l is none.
func parseBound(l literal, instants publication.Instants) Bound {
	if l.text == "earliest" {
		return Bound{Kind: BoundEarliest}
	}
	instant, ok := instants.Of(publication.Unquoted(l.text))
	if !ok {
		instant, ok = parseJavaDate(l.text)
	}
	if ok {
		return Bound{Kind: BoundInstant, Nanos: publication.Nanos(instant)}
	}
	if d, err := publication.ParseDuration(l.text); err == nil && d <= 0 {
		return Bound{Kind: BoundRelative, Nanos: int64(d)}
	}
	return Bound{}
}

// zoneMinutes holds the offsets of zone names. Package time would resolve them
// by the machine's own zone, and take any other for UTC. An ambiguous name
// (CST, IST, BST) has its most common meaning.
var zoneMinutes = map[string]int{
	"UTC": 0, "UT": 0, "GMT": 0, "WET": 0, "WEST": 60, "BST": 60, "CET": 60, "CEST": 120, "MET": 60, "MEST": 120,
	"EET": 120, "EEST": 180, "MSK": 180, "WAT": 60, "CAT": 120, "SAST": 120, "EAT": 180, "IDT": 180,
	"PKT": 300, "IST": 330, "ICT": 420, "WIB": 420, "HKT": 480, "SGT": 480, "JST": 540, "KST": 540,
	"AWST": 480, "ACST": 570, "ACDT": 630, "AEST": 600, "AEDT": 660, "NZST": 720, "NZDT": 780,
	"BRST": -120, "BRT": -180, "ART": -180, "NST": -210, "NDT": -150, "AST": -240, "ADT": -180,
	"EST": -300, "EDT": -240, "CST": -360, "CDT": -300, "MST": -420, "MDT": -360, "PST": -480, "PDT": -420,
	"AKST": -540, "AKDT": -480, "HST": -600,
}

// parseJavaDate reads what java.util.Date prints. Like Java, it does not check
// the day of the week against the date.
func parseJavaDate(text string) (time.Time, bool) {
	const zoneField = 4
	fields := strings.Fields(text)
	if len(fields) != 6 {
		return time.Time{}, false
	}
	minutes, named := zoneMinutes[fields[zoneField]]
	if named {
		fields[zoneField] = "GMT+00:00"
	}
	t, err := time.Parse("Mon Jan 2 15:04:05 GMT-07:00 2006", strings.Join(fields, " "))
	return t.Add(-time.Duration(minutes) * time.Minute), err == nil
}
