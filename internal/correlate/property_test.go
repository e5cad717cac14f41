package correlate

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/testkit"
)

func describe(events []publication.Event) string {
	var b strings.Builder
	for _, e := range events {
		fmt.Fprintf(&b, "%d at %d: %s\n", e.Position, e.Time/second, e.Data)
	}
	return b.String()
}

func summarize(outputs []Output) string {
	var b strings.Builder
	for _, o := range outputs {
		fmt.Fprintf(&b, "\n\t%v %s %d %d %s", positions(o), o.Variables, o.Time-epoch, o.MatchTime-epoch, o.Gap)
	}
	return b.String()
}

func checkOutputs(t *testing.T, about any, events []publication.Event, got, want []Output) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s\n%sgot:%s\nwant:%s", about, describe(events), summarize(got), summarize(want))
	}
}

// play runs a whole stream, and calls between before each publication and at the end.
func play(t testing.TB, p *language.Pattern, events []publication.Event, until int64, between func(d *driver, next int64)) *driver {
	d := newDriver(t, p)
	for _, e := range events {
		between(d, e.Time)
		d.offer(e)
	}
	between(d, until)
	d.finish(until)
	return d
}

func undisturbed(*driver, int64) {}

// dawdle advances to some moment before the next publication.
func dawdle(r *rand.Rand, d *driver, next int64) {
	d.advance(d.now + pick(r, 0, r.Int64N(next-d.now+1), next-d.now))
}

func TestAgreesWithBruteForce(t *testing.T) {
	r, matches := testkit.Rand(t), 0
	const rounds = 2500
	for range rounds {
		size := pick(r, 2, 3, 3, 4, 5)
		k, options := randomSubscription(r, size)
		p := parseAt(t, k.write(nil)+options, level.Isolation)
		events, until := randomStream(r, 90/(size+2))
		want, stats := referenceOutputs(p, events, until)
		d := play(t, p, events, until, undisturbed)
		checkOutputs(t, p, events, d.outputs, want)
		got := d.engine.Stats()
		// The reference holds everything, so what is held is checked against a recount.
		if d.restart(); d.engine.Stats() != got {
			t.Fatalf("%s\n%scounted %+v, and after a restart %+v", p, describe(events), got, d.engine.Stats())
		}
		if got.Holding, got.HoldingBytes = 0, 0; got != stats {
			t.Fatalf("%s\n%scounted %+v, want %+v", p, describe(events), got, stats)
		}
		matches += len(want)
	}
	if matches < rounds {
		t.Errorf("only %d matches were compared", matches)
	}
}

// Lists must be long before their comparisons are sifted.
func TestLongListsAgreeWithBruteForce(t *testing.T) {
	r := testkit.Rand(t)
	for _, text := range []string{
		"A(n=N) -> B(n>N) once", "A(n<N) -> B(n=N)", "A(n=N) -> B(n!=N) once", "A(n=N) && B(n<N) within 9m",
		"A(n=N) -> {[t,eq-ignore-case,b][n,after,$N]}", "A(n=N) -> {[t,eq-ignore-case,b][n,not <=,$I$N]} once",
		"{[t,eq-ignore-case,a][n,str-lt,$N]} -> B(n=N) once", "B(n=N) -> !A(n>N) within 10m",
		"A(n=N) -> B(n<N) once",
	} {
		var events []publication.Event
		for i := range 800 {
			kind, n := "A", fmt.Sprint(5000-i+r.IntN(3))
			if i%40 == 7 {
				kind = "B"
			}
			if r.IntN(100) == 0 || kind == "B" && r.IntN(2) == 0 {
				n = pick(r, fmt.Sprint(4000+r.IntN(1100)), "4700.5", `"x"`, `"y"`, "[4500,4900]", `"1970-01-01 01:18"`)
			}
			if i == 700 || i == 727 {
				n = map[string]string{"A": `"x"`, "B": `"y"`}[kind]
			}
			data := fmt.Appendf(nil, `{"t":%q,"n":%s}`, kind, n)
			events = append(events, publication.Event{Position: uint64(i + 1), Time: epoch + int64(i)*second, Data: data})
		}
		p, until := parse(t, shorthand(text)), epoch+2000*second
		want, _ := referenceOutputs(p, events, until)
		if len(want) == 0 {
			t.Errorf("%s: nothing to compare", text)
		}
		checkOutputs(t, p, nil, play(t, p, events, until, undisturbed).outputs, want)
	}
}

func TestAdvancingAndRestartingAlterNothing(t *testing.T) {
	r := testkit.Rand(t)
	for range 1000 {
		k, options := randomSubscription(r, 4)
		p := parse(t, k.write(nil)+options)
		events, until := randomStream(r, 30)
		var states [][]byte
		want := play(t, p, events, until, func(d *driver, next int64) {
			if due, ok := d.engine.Due(); ok && due <= next {
				d.advance(next)
			}
			states = append(states, d.engine.AppendState(nil, nil))
		})
		got := play(t, p, events, until, func(d *driver, next int64) {
			for range 2 {
				if dawdle(r, d, next); r.IntN(4) == 0 {
					d.restart()
				}
			}
			if d.advance(next); !bytes.Equal(d.engine.AppendState(nil, nil), states[0]) {
				t.Fatalf("%s\n%sthe state differs after %d", p, describe(events), d.position)
			}
			states = states[1:]
		})
		checkOutputs(t, p, events, got.outputs, want.outputs)
	}
}

// underNames rewrites the variables of outputs with their names mapped, in sorted order.
func underNames(t *testing.T, outputs []Output, names *strings.Replacer) []Output {
	outputs = slices.Clone(outputs)
	for i, o := range outputs {
		var variables map[string]any
		if o.Variables == nil {
			continue
		}
		err := json.Unmarshal([]byte(strings.ReplaceAll(names.Replace(string(o.Variables)), `"true"`, "true")), &variables)
		if err != nil {
			t.Fatal(err)
		}
		outputs[i].Variables = fmt.Append(nil, variables)
	}
	return outputs
}

func TestAnEquivalentFilterChangesNothing(t *testing.T) {
	r, same := testkit.Rand(t), strings.NewReplacer()
	rename, back := strings.NewReplacer("X", "Y", "Y", "Z", "Z", "X"), strings.NewReplacer("Y", "X", "Z", "Y", "X", "Z")
	for range 2000 {
		k, options := randomSubscription(r, 4)
		versions := []*language.Pattern{parse(t, k.write(nil)+options), parse(t, rename.Replace(k.write(r)+options))}
		events, until := randomStream(r, 24)
		want := underNames(t, play(t, versions[0], events, until, undisturbed).outputs, same)
		if !reflect.DeepEqual(want, underNames(t, play(t, versions[1], events, until, undisturbed).outputs, back)) {
			// Where a set fits in two ways, the order of the text decides its variables.
			versions[1] = parse(t, rename.Replace(k.write(nil)+options))
		}
		var got []Output
		collect := func(d *driver) {
			got, d.outputs = append(got, underNames(t, d.outputs, map[bool]*strings.Replacer{true: same, false: back}[d.pattern == versions[0]])...), nil
		}
		collect(play(t, versions[0], events, until, func(d *driver, next int64) {
			if r.IntN(4) == 0 {
				dawdle(r, d, next)
				collect(d)
				d.change(pick(r, versions...))
			}
		}))
		checkOutputs(t, fmt.Sprint(versions[0], "\n", versions[1]), events, got, want)
	}
}

func countSets(outputs []Output) map[string]int {
	counts := map[string]int{}
	for _, o := range outputs {
		if o.Gap == "" {
			counts[fmt.Sprint(positions(o))]++
		}
	}
	return counts
}

// relatedPatterns returns two that often select the same sets.
func relatedPatterns(r *rand.Rand) (old, next string) {
	for {
		s := sketcher{r, false, r.IntN(2) == 0}
		a, aCloses := s.root(3)
		b, bCloses, basis := a, aCloses, ""
		switch r.IntN(4) {
		case 0:
			b, bCloses = s.root(3)
		case 1:
			b, bCloses = sketch{operator: "->", parts: []sketch{a, s.absence()}}, true
		default:
			basis = randomBasis(r)
		}
		old, next = a.write(nil)+randomWindow(r, aCloses)+basis, b.write(r)+randomWindow(r, bCloses)+basis
		if r.IntN(2) == 0 {
			old, next = next, old
		}
		if accepted(old) && accepted(next) {
			return old, next
		}
	}
}

// changeAfter changes the filter once, some time after a position, and then restarts.
func changeAfter(r *rand.Rand, position int, next *language.Pattern) func(*driver, int64) {
	return func(d *driver, before int64) {
		if d.position == uint64(position) {
			dawdle(r, d, before)
			d.change(next)
			d.restart()
		}
	}
}

func TestWhatBothFiltersMatchIsDeliveredOnce(t *testing.T) {
	r, shared := testkit.Rand(t), 0
	const rounds = 2500
	for range rounds {
		oldText, nextText := relatedPatterns(r)
		old, next := parse(t, oldText), parse(t, nextText)
		events, until := randomStream(r, 16)
		byOld := countSets(play(t, old, events, until, undisturbed).outputs)
		byNext := countSets(play(t, next, events, until, undisturbed).outputs)
		position := r.IntN(len(events) + 1)
		got := countSets(play(t, old, events, until, changeAfter(r, position, next)).outputs)
		for set := range byOld {
			shared += byNext[set]
			if got[set] > 1 || got[set] < byNext[set] {
				t.Fatalf("%s\n%s\n%schanged after %d, %s came %d times", old, next, describe(events), position, set, got[set])
			}
		}
	}
	if shared < rounds {
		t.Errorf("only %d matches were compared", shared)
	}
}

func TestUsedPublicationsStayUsed(t *testing.T) {
	r := testkit.Rand(t)
	for range 1000 {
		oldText, nextText := relatedPatterns(r)
		old, next := parse(t, oldText+" once"), parse(t, nextText+pick(r, "", " once"))
		events, until := randomStream(r, 20)
		position, used := r.IntN(len(events)), map[uint64]bool{}
		change := changeAfter(r, position, next)
		d := play(t, old, events, until, func(d *driver, before int64) {
			if d.pattern == old {
				d.advance(before)
				for _, o := range d.outputs {
					for _, e := range o.Events {
						used[e.Position] = true
					}
				}
				d.outputs = nil
			}
			change(d, before)
		})
		for _, o := range d.outputs {
			if slices.ContainsFunc(positions(o), func(p uint64) bool { return used[p] }) {
				t.Fatalf("%s\n%s\n%schanged after %d, %v uses one again", old, next, describe(events), position, positions(o))
			}
		}
	}
}

func TestQuietPeriodsKeepRunning(t *testing.T) {
	r := testkit.Rand(t)
	for range 1000 {
		var versions []*language.Pattern
		for _, name := range []string{"$X", pick(r, "$X", "$W")} {
			var text string
			for {
				k, closes := sketcher{r, true, true}.root(3)
				text = strings.ReplaceAll(k.write(nil), "[j,eq,$X]", "") + randomWindow(r, closes) + " quiet 5s per $X"
				if text = strings.ReplaceAll(text, "$X", name); accepted(text) {
					versions = append(versions, parse(t, text))
					break
				}
			}
		}
		events, until := randomStream(r, 24)
		last := map[publication.Value]int64{}
		outputs := play(t, versions[0], events, until, changeAfter(r, r.IntN(len(events)), versions[1])).outputs
		for _, o := range outputs {
			key := publication.ValueOf(publication.Field(o.Events[0].Data, "k"))
			if at, ok := last[key]; ok && o.Time-at < 5*second {
				t.Fatalf("%s\n%s\n%s%v broke a quiet period:%s", versions[0], versions[1], describe(events), positions(o), summarize(outputs))
			}
			last[key] = o.MatchTime
		}
	}
}
