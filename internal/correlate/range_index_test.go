package correlate

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/testkit"
)

const band = "A(lo=L,hi=H) -> B(n>L,n<H)"

// In each, an A has a range and a B has a number.
var rangeJoins = []string{
	band, "A(lo=L,hi=H) -> B(n<H,n>L)", "A(lo=L,hi=H) && B(n>L,n<H)", "A(lo<N,hi>N) -> B(n=N)", "A(k=K,lo=L,hi=H) -> B(k=K,n>L,n<H)",
	"A(lo=L,hi=H) -> {[t,eq-ignore-case,b][n,after,$L][n,before,$H]}", "A(lo=L,hi=H) -> {[t,eq-ignore-case,b][n,not <=,$L][n,not >,$I$H]}",
	"A(lo=L,k=K) -> {[t,eq-ignore-case,b][n,>=,$L - $K][n,<=,abs($L) + 2]}", "A(lo=L) -> {[t,eq-ignore-case,b][n,eq,$L + 1]}",
	"A(lo=L,hi=H) -> !C(lo=L) -> B(n>L,n<H)",
}

func TestTheIntervalTreeAgreesWithAScan(t *testing.T) {
	r := testkit.Rand(t)
	var tree intervalTree
	var all []point
	for seq := range uint64(12_000) {
		if growing := seq%6000 < 2500; len(all) == 0 || growing == (r.IntN(8) > 0) {
			x := float64(pick(r, r.IntN(1000), 7, int(seq)))
			all = append(all, point{x, -x - float64(r.IntN(20)), seq})
			tree.insert(all[len(all)-1])
		} else {
			i := pick(r, 0, r.IntN(len(all)))
			tree.remove(all[i])
			all = slices.Delete(all, i, i+1)
		}
		at := float64(r.IntN(1000))
		q, want := treeQuery{limits: [2]float64{at, -at}, most: len(all)}, []uint64(nil)
		for _, p := range all {
			if p.x <= at && p.y <= -at {
				want = append(want, p.seq)
			}
		}
		q.collect(&tree)
		if slices.Sort(q.seqs); !slices.Equal(q.seqs, want) {
			t.Fatalf("after %d changes, %v is in %v, want %v", seq, at, q.seqs, want)
		}
	}
}

// randomRanges has mostly narrow ranges, and now and then a value of another kind.
func randomRanges(r *rand.Rand, count int) (events []publication.Event) {
	value := func(n int) string {
		if r.IntN(30) > 0 {
			return fmt.Sprint(n)
		}
		return pick(r, fmt.Sprint(n, ".5"), `"x"`, "[100,200]", `"1970-01-01 00:03"`, "1e999", "-1e999", "null", `"`+strings.Repeat("y", 600)+`"`)
	}
	for i := range count {
		lo := r.IntN(400)
		data := fmt.Appendf(nil, `{"t":%q,"k":%d,"lo":%s,"hi":%s,"n":%s}`, pick(r, "A", "A", "A", "A", "B", "B", "C"), r.IntN(2), value(lo), value(lo+r.IntN(6)), value(r.IntN(400)))
		events = append(events, publication.Event{Position: uint64(i + 1), Time: epoch + int64(i)*second, Data: data})
	}
	return events
}

func TestRangeJoinsAgreeWithBruteForce(t *testing.T) {
	r := testkit.Rand(t)
	for _, text := range slices.Concat(rangeJoins, []string{"A(lo=L) -> B(n<L)", "A(lo=L,hi=H) -> !B(n>L,n<H)"}) {
		p := parse(t, shorthand(text)+" within 2m"+pick(r, "", "", " once"))
		events, until := randomRanges(r, 260), epoch+2000*second
		want, _ := referenceOutputs(p, events, until, endOfRange)
		if len(want) == 0 {
			t.Errorf("%s: nothing to compare", text)
		}
		checkOutputs(t, p, nil, play(t, p, events, until, func(d *driver, _ int64) {
			if r.IntN(100) == 0 {
				d.restart()
			}
		}).outputs, want)
	}
}

// A search is tried with as many steps as it needs without an index, and with
// fewer. It must find the same, and be cut off in the same cases.
func TestAnIndexDoesNotMoveTheLimitOfSteps(t *testing.T) {
	r, cutOff, spared := testkit.Rand(t), 0, 0
	for _, text := range slices.Concat(rangeJoins, []string{"C(k=K) -> A(k=K,lo=L,hi=H) -> B(n>L,n<H)", "C(lo=L,hi=H) -> !A(n>L,n<H) -> B"}) {
		d := subscribe(t, text)
		for _, e := range randomRanges(r, 300) {
			if d.offer(e); e.Position < 150 || !strings.Contains(string(e.Data), `"B"`) {
				continue
			}
			x, keep := &entry{seq: d.engine.taken + 1, body: e.Data, dataSize: uint32(len(e.Data)), terms: packTerms(termsOf(d.pattern)(e))}, pick(r, 1, 3, MaxMatches)
			d.engine.bindRetained(x)
			try := func(steps int, run func(*search, *entry, bool)) (found string, spent int) {
				s := newSearch(d.engine.plan, &d.engine.held, keep)
				d.engine.TakeSteps()
				s.grant(steps)
				run(s, x, false)
				for _, m := range s.matches {
					found += fmt.Sprintf("%x ", setKey(m.set))
				}
				found += fmt.Sprint(s.exhausted())
				s.release()
				return found, d.engine.TakeSteps()
			}
			_, needed := try(maxSteps, (*search).run)
			for _, steps := range []int{maxSteps, needed, needed - 1, r.IntN(2*needed + 1)} {
				want, _ := try(steps, (*search).run)
				got, spent := try(steps, (*search).runIndexed)
				if got != want {
					t.Fatalf("%s, with %d of %d steps for %s: got %s, want %s", text, steps, needed, e.Data, got, want)
				}
				if strings.HasSuffix(want, "true") {
					cutOff++
				} else if spent < needed {
					spared++
				}
			}
		}
	}
	if cutOff < 100 || spared < 100 {
		t.Errorf("only %d searches were cut off, and %d spared any steps", cutOff, spared)
	}
}

// holdRanges publishes ranges that do not overlap, in random order.
func holdRanges(r *rand.Rand, d *driver, count int) {
	for _, i := range r.Perm(count) {
		d.publish("A", `"k":1,"lo":%d,"hi":%d`, 10*i, 10*i+2)
	}
}

// The joins are in either order, with a key, on instants, and with one bound.
func TestARangeJoinCostsLittleMoreWithAHundredTimesAsManyHeld(t *testing.T) {
	r := testkit.Rand(t)
	for _, text := range []string{band, rangeJoins[3], rangeJoins[4], rangeJoins[5], "A(lo=L) -> B(one>L)"} {
		steps := func(held int) int {
			const ticks = 200
			d := subscribe(t, text)
			holdRanges(r, d, held)
			d.restart()
			for i := range 10 + ticks {
				if i == 10 { // by when the index is built
					d.engine.TakeSteps()
					d.outputs = nil
				}
				d.publish("B", `"k":1,"one":1,"n":%d`, 10*r.IntN(held)+1)
			}
			if len(d.outputs) != ticks {
				t.Fatalf("%s: %d ticks gave %d matches", text, ticks, len(d.outputs))
			}
			return d.engine.TakeSteps() / ticks
		}
		if few, many := steps(200), steps(20_000); many > 2*few {
			t.Errorf("%s: a tick takes %d steps with 200 held, and %d with 20,000", text, few, many)
		}
	}
}

func TestARangeIndexFitsInWhatItsPublicationsCountFor(t *testing.T) {
	r := testkit.Rand(t)
	d, before := newDriver(t, parseAt(t, shorthand(band+" within 1m"), level.First)), testkit.LiveBytes()
	for range 3 {
		holdRanges(r, d, 10_000)
		for range 5 {
			d.publish("B", `"n":5`)
		}
		if used, counted := int64(testkit.LiveBytes()-before), d.engine.HoldingBytes(); 10*used > 11*counted {
			t.Errorf("%d bytes are used, and %d counted", used, counted)
		}
		d.wait(40 * time.Second)
	}
}
