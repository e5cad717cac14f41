package correlate

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/publication"
)

func pick[T any](r *rand.Rand, items ...T) T { return items[r.IntN(len(items))] }

// A sketch is a random pattern that can be written in several equivalent ways.
// Its operator is "" for a filter, whose parts are then predicates.
type sketch struct {
	operator string
	parts    []sketch
	text     string
}

type sketcher struct {
	*rand.Rand
	counts bool // whether * may appear
	keyed  bool // whether every filter binds one variable
}

func (s sketcher) filter() sketch {
	predicates := []string{pick(s.Rand, "[t,eq,A]", "[t,eq,A]", "[t,eq,B]", "[t,eq,B]", "[t,eq,C]", "[t,neq,A]", "[t,neq,C]")}
	if s.keyed {
		predicates = append(predicates, "[k,eq,$X]")
	}
	for range pick(s.Rand, 0, 0, 0, 1, 1, 2) {
		predicates = append(predicates, pick(s.Rand, "[k,eq,$X]", "[j,eq,$Y]", "[j,eq,$Y]", "[n,eq,$Z]", "[n,eq,$Z]", "[n,eq,$I$Z]",
			"[j,eq,$X]", "[n,>,$Z]", "[n,<=,$Z]", "[j,neq,$Y]", "[n,not <,$I$Z]", s.arithmetic()))
	}
	var f sketch
	for _, p := range predicates {
		f.parts = append(f.parts, sketch{operator: "predicate", text: p})
	}
	return f
}

func (s sketcher) arithmetic() string {
	return "[n," + pick(s.Rand, "eq", "neq", ">", "<=", "not <") + "," +
		pick(s.Rand, "$Z + 1", "$Z * 1.25", "4 - $I$Z", "$X + $Y", "abs($Z - $X)", "2 / ($X - 1)", "$Z * $Z - $Y", "-$Y + 4") + "]"
}

func (s sketcher) absence() sketch {
	term := s.filter()
	if s.IntN(5) == 0 {
		term = sketch{operator: "||", parts: []sketch{term, s.filter()}}
	}
	return sketch{operator: "!", parts: []sketch{term}}
}

// pattern returns one whose matches have up to size publications.
func (s sketcher) pattern(size int) sketch {
	if s.IntN(9) == 0 {
		return sketch{operator: "||", parts: []sketch{s.pattern(size), s.pattern(1 + s.IntN(size))}}
	}
	if size == 1 {
		return s.filter()
	}
	if s.counts && s.IntN(5) == 0 {
		count := pick(s.Rand, 2, size)
		return sketch{operator: "*", parts: []sketch{s.pattern(size / count)}, text: fmt.Sprint(count)}
	}
	left := 1 + s.IntN(size-1)
	whole := sketch{operator: pick(s.Rand, "&&", "->", "->"), parts: []sketch{s.pattern(left)}}
	for whole.operator == "->" && s.IntN(3) == 0 {
		whole.parts = append(whole.parts, s.absence())
	}
	whole.parts = append(whole.parts, s.pattern(size-left))
	return whole
}

// root returns a pattern, and whether it needs a window.
func (s sketcher) root(size int) (sketch, bool) {
	body := s.pattern(1 + s.IntN(size))
	if s.IntN(2) == 0 {
		return body, false
	}
	closed := sketch{operator: "->", parts: []sketch{body, s.absence()}}
	if s.IntN(3) == 0 {
		opened := sketch{operator: "->", parts: []sketch{s.absence(), body}}
		if s.IntN(4) == 0 {
			opened.parts = slices.Insert(opened.parts, 0, s.absence())
		}
		closed = pick(s.Rand, opened, opened, sketch{operator: "||", parts: []sketch{opened, closed}})
	}
	if s.IntN(4) == 0 {
		other, _ := s.root(size)
		closed = sketch{operator: "||", parts: []sketch{closed, pick(s.Rand, other, body)}}
	}
	return closed, true
}

// write returns the text. Given a generator, it shuffles what has no order.
func (k sketch) write(r *rand.Rand) string {
	var parts []string
	for _, part := range k.parts {
		parts = append(parts, part.write(r))
	}
	if r != nil && k.operator != "->" {
		r.Shuffle(len(parts), func(i, j int) { parts[i], parts[j] = parts[j], parts[i] })
	}
	switch k.operator {
	case "predicate":
		return k.text
	case "!":
		return "!" + parts[0]
	case "*":
		return "{" + parts[0] + " * " + k.text + "}"
	default:
		return "{" + strings.Join(parts, " "+k.operator+" ") + "}"
	}
}

func randomWindow(r *rand.Rand, needed bool) string {
	if !needed && r.IntN(3) == 0 {
		return ""
	}
	return pick(r, " within 1s", " within 3s", " within 6s", " within 20s")
}

// randomBasis may give $X its own clocks, if that is bound only to "k".
func randomBasis(r *rand.Rand, keyed bool) string {
	if r.IntN(5) > 1 {
		return ""
	}
	basis := " by ts"
	if keyed && r.IntN(2) == 0 {
		basis += " per $X"
	}
	return basis + pick(r, "", " late 0s", " late 2s", " late 1m") + pick(r, "", " idle 1s", " idle 3s", " idle never")
}

func randomQuiet(r *rand.Rand) string {
	return pick(r, " quiet 2s", " quiet 7s") + pick(r, "", "", " per $X", " per $Y, $X")
}

func (k sketch) hasOneKey() bool {
	text := k.write(nil)
	return strings.Contains(text, "[k,eq,$X]") && !strings.Contains(text, "[j,eq,$X]")
}

func randomCondition(r *rand.Rand, depth int) string {
	if depth > 0 && r.IntN(3) == 0 {
		return randomCondition(r, depth-1) + pick(r, " and ", " or ") + randomCondition(r, depth-1)
	}
	measure := func() string {
		return pick(r, "count()", "count()", "distinct($Z)", "distinct($X)", "sum($Z)", "sum($Z)", "sum($I$Z)", "avg($Z)", "min($Z)", "max($Z)", "oldest($Z)", "$Z")
	}
	return measure() + pick(r, " = ", " != ", " < ", " <= ", " > ", " >= ") + pick(r, "0", "1", "2", "2", "3", "5", "11", measure(), measure()+" / 2", "6 / "+measure())
}

// randomAggregate returns a filter and its "having", without a window.
func randomAggregate(r *rand.Rand, per string) (sketch, string) {
	var f sketch
	for _, p := range []string{pick(r, "[t,eq,A]", "[t,neq,A]", "[t,neq,D]"), "[k,eq,$X]", pick(r, "[n,eq,$Z]", "[v,eq,$Z]")} {
		f.parts = append(f.parts, sketch{operator: "predicate", text: p})
	}
	return f, " having " + randomCondition(r, 2) + per
}

// randomSubscription returns a sketch and options that the parser accepts.
func randomSubscription(r *rand.Rand, size int) (sketch, string) {
	if r.IntN(5) == 0 {
		per := pick(r, "", " per $X", " per $X", " per $Z, $X")
		k, having := randomAggregate(r, per)
		return k, having + randomWindow(r, true) + pick(r, "", "", " quiet 2s", " quiet 7s"+strings.Replace(per, "$Z, ", "", 1)) + randomBasis(r, per != "")
	}
	for {
		k, needsWindow := sketcher{r, true, r.IntN(2) == 0}.root(size)
		options := randomWindow(r, needsWindow) + pick(r, "", "", " once") + pick(r, "", "", randomQuiet(r)) + randomBasis(r, k.hasOneKey())
		if accepted(k.write(nil) + options) {
			return k, options
		}
	}
}

func accepted(text string) bool {
	_, err := language.Parse(text)
	return err == nil
}

// randomStream returns publications whose own times are out of order, and a log time after them.
func randomStream(r *rand.Rand, n int) (events []publication.Event, until int64) {
	kinds := slices.Concat([]string{"A", "B", "C"}, slices.Repeat([]string{pick(r, "A", "B", "C")}, pick(r, 0, 0, 5)))
	now, lag := epoch, pick[int64](r, 0, 0, 3600)
	for i := range n {
		now += pick[int64](r, 0, 0, 0, 1, 1, 1, 2, 4) * second
		ts := now/second - lag + pick[int64](r, 0, 0, 0, 0, -1, -1, -2, -3, -7, 1, 2)
		data := fmt.Appendf(nil, `{"t":%q,"k":%s,"j":%s,"n":%s,"v":%s,"ts":%s}`, pick(r, kinds...),
			pick(r, "1", "1", "1", "1.0", "2", "2", `"\u0031"`, "null"),
			pick(r, "1", "1", "2", "2", "3", "true", `"true"`, "[1]"),
			pick(r, "1", "2", "2", "3", "3", "2.5", `"x"`, "[1,3]"),
			pick(r, "1", "2", "-1", "0.1", "0.2", "0.7", "1e20", "-1e20", "9223372036854775807", "9007199254740993", "1e-300", `"2"`),
			pick(r, slices.Concat(slices.Repeat([]string{fmt.Sprint(ts)}, 30), []string{`"soon"`, fmt.Sprint(now/second + 61)})...))
		events = append(events, publication.Event{Position: uint64(i + 1), Time: now, Data: data, Origin: pick(r, nil, []byte("<x/>"))})
	}
	return events, now + pick[int64](r, 0, 2, 100)*second
}
