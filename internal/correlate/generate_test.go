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
			"[j,eq,$X]", "[n,>,$Z]", "[n,<=,$Z]", "[j,neq,$Y]", "[n,not <,$I$Z]"))
	}
	var f sketch
	for _, p := range predicates {
		f.parts = append(f.parts, sketch{operator: "predicate", text: p})
	}
	return f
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
	if s.IntN(3) > 0 {
		return body, false
	}
	closed := sketch{operator: "->", parts: []sketch{body, s.absence()}}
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

func randomBasis(r *rand.Rand) string {
	if r.IntN(5) > 1 {
		return ""
	}
	return " by ts" + pick(r, "", " late 0s", " late 2s", " late 1m") + pick(r, "", " idle 1s", " idle 3s", " idle never")
}

func randomQuiet(r *rand.Rand) string {
	return pick(r, " quiet 2s", " quiet 7s") + pick(r, "", "", " per $X", " per $Y, $X")
}

// randomSubscription returns a sketch and options that the parser accepts.
func randomSubscription(r *rand.Rand, size int) (sketch, string) {
	for {
		k, needsWindow := sketcher{r, true, r.IntN(2) == 0}.root(size)
		options := randomWindow(r, needsWindow) + pick(r, "", "", " once") + pick(r, "", "", randomQuiet(r)) + randomBasis(r)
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
		data := fmt.Appendf(nil, `{"t":%q,"k":%s,"j":%s,"n":%s,"ts":%s}`, pick(r, kinds...),
			pick(r, "1", "1", "1", "1.0", "2", "2", `"\u0031"`, "null"),
			pick(r, "1", "1", "2", "2", "3", "true", `"true"`, "[1]"),
			pick(r, "1", "2", "2", "3", "3", "2.5", `"x"`, "[1,3]"),
			pick(r, slices.Concat(slices.Repeat([]string{fmt.Sprint(ts)}, 30), []string{`"soon"`, fmt.Sprint(now/second + 61)})...))
		events = append(events, publication.Event{Position: uint64(i + 1), Time: now, Data: data, Origin: pick(r, nil, []byte("<x/>"))})
	}
	return events, now + pick[int64](r, 0, 2, 100)*second
}
