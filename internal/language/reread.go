package language

import (
	"math"
	"strings"

	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/publication"
)

// A Rereader parses, again, filters that are known to be valid. Of a million, most
// are a few comparisons, on names and with operators that it has met before. The
// zero Rereader is ready.
type Rereader struct {
	// stems has what the start of a predicate means at the pattern's level, by its text: "price, >".
	stems   map[string]stem
	pattern Pattern
	parser  parser
}

type stem struct {
	path publication.Path
	op   operator
}

const maxStems = 1024

// AppendPredicates appends those of a filter, if it is just a row of simple ones.
// Otherwise it returns dst and false, and ParseAt must be asked.
func (r *Rereader) AppendPredicates(dst []Predicate, text string, at level.Level) (_ []Predicate, ok bool) {
	// Variables, readings and lists need one of these.
	if strings.IndexByte(text, '$') >= 0 || strings.IndexByte(text, '(') >= 0 {
		return dst, false
	}
	if at = max(at, level.First); at != r.pattern.Level || len(r.stems) == maxStems {
		r.stems, r.pattern = map[string]stem{}, Pattern{Level: at}
	}
	p, row := &r.parser, dst
	*p, r.pattern.Warnings = parser{scanner: scanner{source: text}, pass: pass{maxRegexpWork: math.MaxInt}, pattern: &r.pattern}, nil
	for p.accept("[") {
		s, known := r.stem()
		if !known {
			return dst, false
		}
		row = append(row, Predicate{Path: s.path, Op: s.op.op, Negated: s.op.negated})
		if p.operand(&row[len(row)-1], s.op) != nil || !p.accept("]") {
			return dst, false
		}
		p.accept(",")
	}
	if p.accept(";"); !p.atEnd() || len(row) == len(dst) {
		return dst, false
	}
	return row, true
}

// stem reads a name and an operator, up to the second comma.
func (r *Rereader) stem() (s stem, ok bool) {
	p := &r.parser
	rest := p.source[p.at:]
	first := strings.IndexByte(rest, ',')
	length := first + 1 + strings.IndexByte(rest[first+1:], ',')
	if length <= first || first < 0 {
		return s, false
	}
	end := p.at + length
	if s, ok = r.stems[rest[:length]]; ok {
		p.at = end
		return s, true
	}
	n, err := p.name()
	if err != nil || n.path.Reading != nil || isHistoryAttribute(n.bare) {
		return s, false
	}
	if s.op, err = p.operator(n); err != nil || p.at != end || s.op.op == OpHas {
		return s, false
	}
	s.path = n.path
	r.stems[rest[:length]] = s
	return s, true
}
