package correlate

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"
)

func (d *driver) heldKeys(limit int) string {
	var lines []string
	for _, k := range d.engine.View().Held(limit).Keys {
		line := fmt.Sprintf("%s %d/%d filled %v next %v", k.Variables, k.Have, k.Need, k.Filled, k.Next)
		if k.Values != nil {
			line = fmt.Sprintf("%s %s", k.Variables, k.Values)
		}
		lines = append(lines, fmt.Sprintf("%s at %v waiting %d until %d", line, k.Positions, k.Waiting, max(0, k.Deadline-epoch)/second))
	}
	return strings.Join(lines, "; ")
}

func TestHeldKeys(t *testing.T) {
	for pattern, want := range map[string]string{
		"A(k=K) * 5 within 1m":                      `{"K":1} 2/5 filled [] next [0] at [1 4] waiting 0 until 60; {"K":2} 1/5 filled [] next [0] at [2] waiting 0 until 61`,
		"A(k=K) -> B(k=K) -> C(k=K)":                `{"K":1} 2/3 filled [0 1] next [2] at [1 3 4] waiting 0 until 0; {"K":2} 1/3 filled [0] next [1] at [2] waiting 0 until 0`,
		"B(k=K,n=N) -> A(k=K,n>N) -> C(k=K)":        `{"K":1} 1/3 filled [0] next [1] at [1 3 4] waiting 0 until 0; {"K":2} 0/3 filled [] next [0] at [2] waiting 0 until 0`,
		"B(k=K) && C(k=K) && D(k=K) within 1m":      `{"K":1} 1/3 filled [0] next [1 2] at [3] waiting 0 until 62`,
		"A(k=K) -> !B(k=K) within 1m":               `{"K":2} 1/1 filled [0] next [] at [2] waiting 0 until 61; {"K":1} 1/1 filled [0] next [] at [4] waiting 0 until 63`,
		"!B(k=K) -> C(k=K) within 1m":               `{"K":1} 0/1 filled [0] next [1] at [3] waiting 0 until 62`,
		"A(k=K) * 3 within 1m by ts per $K late 2s": `{"K":1} 2/3 filled [] next [0] at [1 4] waiting 1 until 60; {"K":2} 1/3 filled [] next [0] at [2] waiting 1 until 61`,

		"A(k=K,n=N) having sum($N) > 99 per $K within 1m":                      `{"K":1} {"sum($N)":8} at [1 4] waiting 0 until 60; {"K":2} {"sum($N)":6} at [2] waiting 0 until 61`,
		"A(k=K,n=N) having sum($N) > 99 per $K within 1m by ts per $K late 2s": `{"K":1} {"sum($N)":5} at [1 4] waiting 1 until 60; {"K":2} {"sum($N)":0} at [2] waiting 1 until 61`,
	} {
		d := subscribe(t, pattern)
		for i, p := range []struct {
			kind string
			k, n int
		}{{"A", 1, 5}, {"A", 2, 6}, {"B", 1, 7}, {"A", 1, 3}} {
			d.advance(epoch + int64(i)*second)
			d.publish(p.kind, `"k":%d,"n":%d,"ts":%d`, p.k, p.n, d.now/second)
		}
		before := d.engine.AppendState(nil, nil)
		if got := d.heldKeys(10); got != want {
			t.Errorf("%s:\n got %s\nwant %s", pattern, got, want)
		}
		if !bytes.Equal(before, d.engine.AppendState(nil, nil)) {
			t.Errorf("%s: a look changed the engine", pattern)
		}
		if d.restart(); d.heldKeys(10) != want {
			t.Errorf("%s after a restart: %s", pattern, d.heldKeys(10))
		}
	}
}

func TestAViewIsBoundedAndOutlivesWhatItShows(t *testing.T) {
	d := subscribe(t, "A(k=K) * 2 within 1m")
	for k := range maxViewed + 10 {
		d.publish("A", `"k":%d`, k)
	}
	view := d.engine.View()
	d.wait(time.Hour)
	d.publish("A", `"k":"reuses an entry"`)
	held := view.Held(3)
	if !held.Partial || held.Holding != maxViewed+10 || held.Total != maxViewed || len(held.Keys) != 3 || string(held.Keys[2].Variables) != `{"K":2}` {
		t.Errorf("got %+v", held)
	}
}

func TestHeldKeysAreBoundedInBytes(t *testing.T) {
	d := subscribe(t, "A(k=K) * 2")
	for k := range 20 {
		d.publish("A", `"k":"%d%s"`, k, strings.Repeat("x", maxHeldBytes/10))
	}
	if held := d.engine.View().Held(100); held.Total != 20 || len(held.Keys) > 10 {
		t.Errorf("listed %d of %d", len(held.Keys), held.Total)
	}
}
