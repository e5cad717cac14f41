package correlate

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/testkit"
)

func (d *driver) expectDue(want int64) {
	d.Helper()
	if due, ok := d.engine.Due(); !ok || due != want {
		d.Fatalf("due at %d, %v; want %d", due, ok, want)
	}
}

func TestAnAbsenceFiresWhenItsDeadlineHasPassed(t *testing.T) {
	d := subscribe(t, "A(k=K) -> !B(k=K) within 10s")
	d.publish("A", `"k":1`)
	d.publish("A", `"k":2`)
	d.expectDue(epoch + 10*second + 1)
	d.wait(10 * time.Second)
	d.publish("B", `"k":1`)
	d.expect("")
	d.wait(time.Hour)
	if o := d.outputs[0]; o.Time != epoch+10*second+1 || o.MatchTime != epoch+10*second || string(o.Variables) != `{"K":2}` {
		t.Errorf("got %+v", o)
	}
	d.expect("[2]")
	if _, ok := d.engine.Due(); ok {
		t.Error("an empty engine has something due")
	}
}

func TestASilentSourceClosesItsWindows(t *testing.T) {
	d := subscribe(t, "A -> !B within 10s by ts late 2s idle 30s")
	d.publish("A", `"ts":1000`)
	d.expectDue(epoch + 32*second)
	d.wait(42 * time.Second)
	d.expect("")
	d.wait(1)
	d.expect("[1]")

	d = subscribe(t, "A -> !B within 10s by ts idle never")
	d.publish("A", `"ts":1000`)
	d.advance(math.MaxInt64)
	d.finish(math.MaxInt64)
	d.expect("")
}

func TestExtremeTimesDoNotWrap(t *testing.T) {
	d := subscribe(t, "A -> B within 100000d quiet 100000d by ts late 100000d idle 100000d")
	d.publish("A", `"ts":"0001-01-01"`)
	d.publish("A", `"ts":"9999-01-01"`)
	d.publish("A", `"ts":"2000-01-01"`)
	d.publish("B", `"ts":"2001-01-01"`)
	d.publish("B", `"ts":"2002-01-01"`)
	d.finish(d.now)
	d.expect("gap[2 2] [3 4]")
	if stats := d.engine.Stats(); stats.Future != 1 {
		t.Errorf("got %+v", stats)
	}
}

func TestOnlyWhatMayBeNeededIsHeld(t *testing.T) {
	for text, want := range map[string]int{
		"A(k=K) -> !A(k=K) within 1m":             10,
		"A(k=K) -> !B(k=K) within 1m":             0,
		"A(k=K) -> !B(k=K) -> C(k=K)":             0,
		"A(k=K) -> B(k=K)":                        100,
		"A(k=K) && B(k=K) once":                   0,
		"C(k=K) -> !B(k=K) -> D(k=K) -> E(k=K)":   0,
		"A(k=K) quiet 1m":                         0,
		"A(missing=K) && B(missing=K) within 10m": 0,
	} {
		d := subscribe(t, text)
		for i := range 100 {
			d.publish("A", `"k":%d`, i%10)
			d.publish("B", `"k":%d`, i%10)
		}
		d.expectHolding(want)
	}
}

func TestTrim(t *testing.T) {
	d := subscribe(t, "A -> B")
	d.publish("A", "")
	d.publish("A", "")
	d.engine.Trim(1)
	d.publish("B", "")
	d.expect("[2 3]")

	// The canceller is earlier in the log than what it cancels.
	for _, late := range []string{"3s", "1h"} {
		d = newDriver(t, parseAt(t, shorthand("A -> !B -> C -> D by ts late "+late), level.Isolation))
		d.publish("A", `"ts":100`)
		d.publish("B", `"ts":102`)
		d.publish("A", `"ts":101`)
		d.publish("C", `"ts":110`)
		d.engine.Trim(2)
		d.expectHolding(3)
		d.restart()
		d.publish("D", `"ts":111`)
		d.finish(d.now)
		d.expect("")
		d.engine.Trim(5)
		d.expectHolding(0)
	}
}

func TestChangingTheWindowOfAnAbsence(t *testing.T) {
	d := subscribe(t, "A(k=K) -> !B(k=K) within 10s")
	d.publish("A", `"k":1`)
	d.wait(8 * time.Second)
	d.publish("A", `"k":2`)
	d.publish("A", `"k":3`)
	d.publish("B", `"k":3`)
	d.wait(4 * time.Second)
	d.expect("[1]")
	d.changeTo("A(k=K) -> !B(k=K) within 1m")
	d.wait(20 * time.Second)
	d.expect("")
	d.changeTo("A(k=K) -> !B(k=K) within 5s")
	if o := d.outputs[0]; o.Time != d.now || o.MatchTime != epoch+13*second {
		t.Errorf("got %+v", o)
	}
	d.expect("[2]")
	d.expectHolding(0)
}

func TestChangingFromAndToAPlainFilter(t *testing.T) {
	d := subscribe(t, "A")
	d.changeTo("A -> !B within 1m")
	d.publish("A", "")
	d.changeTo("A")
	d.expect("[1]")
	d.expectHolding(0)
}

func TestASetDeliveredAtOnceIsNotRepeatedAsAnAbsence(t *testing.T) {
	d := subscribe(t, "A && B")
	d.publish("A", "")
	d.publish("B", "")
	d.expect("[1 2]")
	d.changeTo("{A && B} -> !C within 1m")
	d.publish("B", "")
	d.restart()
	d.changeTo("{B && A} -> !C within 2m")
	d.wait(time.Hour)
	d.expect("[1 3]")
}

func TestATermJoinedInManyWays(t *testing.T) {
	d := subscribe(t, "A(a=K,b=L,c=M,d=N,e=O,f=P,g=Q) -> B(a=K) -> B(b=L) -> B(c=M) -> B(d=N) -> B(e=O) -> B(f=P) -> B(g=Q)")
	const members = `"a":1,"b":2,"c":3,"d":4,"e":5,"f":6,"g":%d`
	d.publish("A", members, 0)
	d.publish("A", members, 7)
	for range 7 {
		d.publish("B", members, 7)
	}
	d.expect("[2 3 4 5 6 7 8 9]")
}

func TestAPublicationThatEndsTwoAlternativesHasTwoQuietKeys(t *testing.T) {
	d := subscribe(t, "{A -> C(k=K)} || {B -> C(j=K)} quiet 1m")
	d.publish("A", "")
	d.publish("B", "")
	d.publish("C", `"k":1,"j":2`)
	d.expect("[1 3] [2 3]")
}

func TestQuietPeriodsFollowTheirVariables(t *testing.T) {
	d := subscribe(t, "A(k=K,j=J) quiet 1m")
	d.publish("A", `"k":1,"j":2`)
	d.changeTo("A(k=J,j=K) quiet 1m")
	d.publish("A", `"k":1,"j":2`)
	d.publish("A", `"k":2,"j":1`)
	d.expect("[1] [3]")
	d.changeTo("A(k=J,j=K,n=N) quiet 1m per $J, $N")
	d.restart()
	d.publish("A", `"k":1,"j":7,"n":7`)
	d.publish("A", `"k":3,"j":7,"n":7`)
	d.wait(time.Minute)
	d.publish("A", `"k":1,"j":7,"n":7`)
	d.expect("[5] [6]")
}

// Each pattern has more waiting, or more combinations, than a search has steps.
func TestOrdinaryPatternsStayWithinTheirSteps(t *testing.T) {
	const many = maxSteps + 1000
	counted := func(from, to int) string {
		var all []int
		for i := from; i <= to; i++ {
			all = append(all, i)
		}
		return strings.Trim(fmt.Sprint(all), "[]")
	}
	type burst struct {
		kind  string
		count int
		first int // "n" counts up from here, and "k" is always 1
	}
	for _, c := range []struct {
		pattern string
		bursts  []burst
		want    string
	}{
		{"A && B && C", []burst{{"A", many, 0}, {"C", 100, 0}}, ""},
		{"A && B && C once", []burst{{"B", 1000, 0}, {"A", 1000, 0}, {"C", 2, 0}}, "[1 1001 2001] [2 1002 2002]"},
		{"A -> B -> C", []burst{{"B", 1000, 0}, {"A", 1000, 0}, {"C", 2, 0}}, ""},
		{"A(k=K) -> B(k=K) quiet 1m", []burst{{"A", 2 * MaxMatches, 0}, {"B", 100, 0}}, "[1 20001]"},
		{"A(n=N) -> B(n>N) once", []burst{{"A", many, 5}, {"A", 1, 0}, {"B", 2, 1}}, fmt.Sprint([]int{many + 1, many + 2})},
		{"A(n=N) -> B(n=N,k=K) -> C(k=K)", []burst{{"A", many, 0}, {"B", 1, 77}, {"C", 1, 0}}, fmt.Sprint([]int{78, many + 1, many + 2})},
		{"A(n=N) -> B(n=N) -> C once", []burst{{"A", 50_000, 0}, {"B", 50_000, 0}, {"C", 1, 0}}, "[1 50001 100001]"},
		{"A -> !B -> C -> D", []burst{{"A", 1000, 0}, {"B", 1, 0}, {"C", 1000, 0}, {"D", 1, 0}}, ""},
		{"A * 1000", []burst{{"A", 2999, 0}}, "[" + counted(1, 1000) + "] [" + counted(1001, 2000) + "]"},
		{"A(k=K) * 1000 -> B(k=K)", []burst{{"A", 5000, 0}, {"B", 1, 0}}, "[" + counted(1, 1000) + " 5001]"},
		{"B -> A * 1000", []burst{{"A", 5000, 0}, {"B", 1, 0}, {"A", 1000, 0}}, "[" + counted(5001, 6001) + "]"},
		{"A * 1000 && B * 1000", []burst{{"A", 1000, 0}, {"B", 1000, 0}}, "[" + counted(1, 2000) + "]"},
		{"{A -> A} * 1000 && B", []burst{{"B", 1, 0}, {"A", 2000, 0}}, "[" + counted(1, 2001) + "]"},
		{"B(n=N) -> A(n>N) * 100", []burst{{"B", 1, 900}, {"A", 1000, 0}}, ""},
		{"A * 1000 -> !B within 1s", []burst{{"A", 1500, 0}, {"B", 1, 0}, {"A", 1, 0}}, "[" + counted(1, 999) + " 1502]"},
	} {
		d := subscribe(t, c.pattern)
		for _, b := range c.bursts {
			for i := range b.count {
				d.publish(b.kind, `"k":1,"n":%d`, b.first+i)
			}
		}
		d.finish(d.now + 2*second)
		d.expect(c.want)
	}
}

func TestOnePublicationCompletesTheEarliestTenThousand(t *testing.T) {
	d := subscribe(t, "A && B && C")
	for range 1000 {
		d.publish("A", "")
	}
	for range 1000 {
		d.publish("B", "")
	}
	d.publish("C", "")
	var want strings.Builder
	for i := range MaxMatches {
		fmt.Fprintf(&want, "[%d %d 2001] ", 1+i/1000, 1001+i%1000)
	}
	d.expect(want.String() + "gap[2001 2001]")

	d = subscribe(t, "A -> B")
	for range MaxMatches {
		d.publish("A", "")
	}
	if d.publish("B", ""); len(d.outputs) != MaxMatches {
		t.Errorf("exactly the limit gave %d outputs", len(d.outputs))
	}
}

func TestAHopelessSearchEndsInGaps(t *testing.T) {
	d := subscribe(t, "A(n=N) -> B(m=M) -> {[t,eq-ignore-case,c][s,str-prefix,$N][s,str-suffix,$M]} -> D")
	for _, kind := range []string{"A", "B", "C"} {
		for i := range 600 {
			d.publish(kind, `"n":"","m":"%d","s":"-"`, i)
		}
	}
	for range 4 {
		d.publish("D", "")
		d.restart()
	}
	d.expect("gap[1801 1801]")
	d.change(d.pattern)
	d.wait(time.Minute)
	d.expect("gap[1802 1804]")
}

func TestTheOldestGoFirstWithoutAStormOfGaps(t *testing.T) {
	d := subscribe(t, "A -> B once")
	for range MaxHolding + 5 {
		d.publish("A", "")
	}
	d.expect("gap[1 1]")
	d.expectHolding(MaxHolding)
	d.expectDue(epoch + gapInterval)
	d.wait(time.Duration(gapInterval))
	d.expect("gap[2 5]")
	d.publish("A", "")
	d.publish("B", "")
	d.finish(d.now)
	d.expect("[7 1000007] gap[6 6]")
}

func TestDamagedStateIsRefusedOrHarmless(t *testing.T) {
	r := testkit.Rand(t)
	for range 150 {
		k, options := randomSubscription(r, 3)
		p := parse(t, k.write(nil)+options)
		events, until := randomStream(r, 16)
		d := newDriver(t, p)
		for _, e := range events[:12] {
			d.offer(e)
		}
		state := d.engine.AppendState(nil, nil)
		if _, err := Restore(p, state[:r.IntN(len(state))], nil, nil); err == nil {
			t.Fatalf("%s: a truncated state was accepted", p)
		}
		for range 50 {
			damaged := append([]byte(nil), state...)
			damaged[r.IntN(len(damaged))] ^= 1 << r.IntN(8)
			if restored, err := Restore(p, damaged, nil, nil); err == nil {
				d.engine = restored
				for _, e := range events[12:] {
					d.offer(e)
				}
				d.finish(until)
			}
		}
	}
}

func TestStoredStateKeepsItsFormat(t *testing.T) {
	const stored = "018080d0e2c6bfce972f0180a0d9e61d80e88887438080d0e2c6bfce972f00010001018080d0e2c6bfce972fffd7f9a8" +
		"bfbfce972f000100167b2274223a2241222c226b223a312c227473223a317d0001038080d0e2c6bfce972fff97c7db83" +
		"bfce972f000101167b2274223a2242222c226b223a312c227473223a397d00010302690280d0acf30e0000"
	d := newDriver(t, parseAt(t, shorthand("A(k=K) -> B(k=K) quiet 1m by ts"), level.Isolation))
	d.publish("A", `"k":1,"ts":1`)
	d.publish("B", `"k":1,"ts":2`)
	d.publish("B", `"k":1,"ts":9`)
	d.publish("B", `"k":1`)
	if got := fmt.Sprintf("%x", d.engine.AppendState(nil, nil)); got != stored {
		t.Errorf("got %s", got)
	}
}
