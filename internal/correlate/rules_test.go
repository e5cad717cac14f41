package correlate

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/testkit"
)

func TestThreeFallsHoldAHandful(t *testing.T) {
	const (
		between = ` -> ![symbol,eq,$S] -> `
		rule    = `[symbol,eq,$S][price,eq,$A]` + between + `[symbol,eq,$S][price,eq,$B][price,<,$A]` +
			between + `[symbol,eq,$S][price,eq,$C][price,<,$B]` + between + `[symbol,eq,$S][price,<,$C]`
	)
	r := testkit.Rand(t)
	for name, move := range map[string]func() int{
		"rising":  func() int { return 1 },
		"falling": func() int { return -1 },
		"flat":    func() int { return 0 },
		"walk":    func() int { return r.IntN(5) - 2 },
	} {
		for _, options := range []string{"", " once", " by ts late 0s"} {
			d := newDriver(t, parse(t, rule+options))
			price, falls, most := 10_000, -1, 0
			var want []string
			for i := 1; i <= 4000; i++ {
				step := move()
				if price, falls = price+step, falls+1; step >= 0 {
					falls = 0
				}
				if falls >= 3 {
					if want = append(want, fmt.Sprint([]int{i - 3, i - 2, i - 1, i})); options == " once" {
						falls = -1
					}
				}
				d.publish("quote", `"symbol":"ACME","price":%d,"ts":%d`, price, i)
				most = max(most, d.engine.Stats().Holding)
			}
			if d.expect(strings.Join(want, " ")); most > 4 {
				t.Errorf("%s prices%s: held up to %d publications", name, options, most)
			}
		}
	}
}

func TestWhatCannotCompleteIsFreedAtOnce(t *testing.T) {
	for _, c := range []struct {
		pattern, kinds string
		holding        int
	}{
		{"A -> !B -> C -> D", "AAAB", 0},
		{"A -> !B -> C -> D", "AAABA", 1},
		{"A -> !B -> C -> D", "ACB", 3},
		{"A -> C -> !B -> D", "ACCCB", 1},
		{"A -> C -> !B within 1m", "ACCCB", 1},
		{"A(n=N) -> !B(n>N) within 1m", "AAAB", 0},
		{"A(n=N) -> !B(n<N) within 1m", "AAAB", 4},
		{"{A -> !B -> C} || {D -> E}", "ADAB", 1},
		{"!B -> A within 1m", "BBABB", 1},
	} {
		d := subscribe(t, c.pattern)
		for i, kind := range c.kinds {
			d.publish(string(kind), `"n":%d`, i)
		}
		if got := d.engine.Stats().Holding; got != c.holding {
			t.Errorf("%s holds %d of %s, want %d", c.pattern, got, c.kinds, c.holding)
		}
	}
}

func TestWhatAnAbsenceBeforeCancelledMayStillMatchAsAnAbsenceAfter(t *testing.T) {
	d := subscribe(t, "{!B -> A} || {A -> !C} within 10s")
	d.publish("A", "")
	d.expect("[1]")
	d.publish("B", "")
	d.wait(5 * time.Second)
	d.publish("A", "")
	d.wait(7 * time.Second)
	d.change(d.pattern)
	d.restart()
	d.expect("")
	d.wait(time.Minute)
	d.expect("[3]")
	if bytes := d.engine.HoldingBytes(); bytes != 0 {
		t.Errorf("%d bytes are still counted", bytes)
	}
}

func TestASlowSourceHasItsOwnClock(t *testing.T) {
	d := subscribe(t, "A(a=H) -> !B(b=H) within 10s by ts per $H late 0s idle 1m")
	d.publish("A", `"a":"fast","ts":1000`)
	d.publish("A", `"a":"slow","ts":100`)
	d.publish("A", `"a":"fast","ts":1011`)
	d.expect("[1]")
	d.publish("B", `"b":"slow","ts":105`)
	d.publish("A", `"a":"slow","ts":104`)
	d.expect("gap[5 5]")
	d.wait(70 * time.Second)
	d.expect("")
	d.wait(1)
	d.expect("[3]")
	d.engine.Trim(5)
	if bytes := d.engine.HoldingBytes(); bytes != 0 {
		t.Errorf("the clocks of trimmed publications still take %d bytes", bytes)
	}
}

func TestWhatByLeavesOutIsReportedOnceAMinute(t *testing.T) {
	d := subscribe(t, "A -> B by ts late 2s idle never")
	d.publish("A", `"ts":100`)
	d.publish("A", `"ts":90`)
	for range 3 {
		d.wait(19 * time.Second)
		d.publish("A", `"ts":"soon"`)
		d.publish("A", `"ts":9e9`)
		d.restart()
	}
	d.expectDue(epoch + 60*second)
	d.wait(time.Hour)
	d.publish("A", "")
	var got []string
	for _, o := range d.outputs {
		got = append(got, o.Gap)
	}
	want := []string{
		"1 publication was left out as late, with ts behind the clock, such as 90 (late 10s would have waited)",
		`3 publications were left out as unreadable, with no instant in ts, such as "soon"; ` +
			"3 publications were left out as from the future, with ts over a minute ahead, such as 9e9",
		"1 publication was left out as unreadable, with no single value under ts",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	d.expect("gap[2 2] gap[3 8] gap[9 9]")
}

func TestAnAllowanceDoesNotLookLikeADropInTraffic(t *testing.T) {
	d := subscribe(t, "A having count() < 5 within 1m")
	for range 6 {
		d.publish("A", "")
	}
	d.engine.Limit(d.engine.HoldingBytes()/2, d.now)
	d.wait(time.Hour)
	d.expect("gap[1 1] gap[2 4]")
}

func TestManyDifferentValuesComeAndGo(t *testing.T) {
	d := subscribe(t, "A(u=U) having distinct($U) = 300 or distinct($U) = 2 within 10m")
	for i := range 600 {
		d.publish("A", `"u":"user %d"`, i/2)
		d.wait(time.Second)
	}
	d.wait(time.Hour)
	var got []string
	for _, o := range d.outputs {
		got = append(got, fmt.Sprint((o.MatchTime-epoch)/second, string(o.Values)))
	}
	if want := []string{`2{"distinct($U)":2}`, `598{"distinct($U)":300}`, `1195{"distinct($U)":2}`}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestInfinitiesLeaveNoTraceInASum(t *testing.T) {
	d := subscribe(t, "A(v=V) having sum($V) > 0 within 2s")
	for _, v := range []string{"1e999", "-1e999", "0.5"} {
		d.publish("A", `"v":%s`, v)
		d.wait(time.Second)
	}
	d.wait(time.Hour)
	if got := string(d.outputs[len(d.outputs)-1].Values); got != `{"sum($V)":0.5}` {
		t.Errorf("got %s", got)
	}
	d.expect("[1] [3]")
}
