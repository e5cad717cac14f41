package correlate

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/bodies"
	"github.com/tidings/tidings/internal/testkit"
)

// withOnlySearches has an engine treat a pair as any other pattern.
func withOnlySearches(e *Engine) {
	e.prepare()
	plain := *e.plan
	plain.pair, plain.queues = false, false
	e.plan = &plain
}

func TestAPairsQueueAltersNothing(t *testing.T) {
	r := testkit.Rand(t)
	joins := []string{"A(k=K) && B(k=K)", "A(k=K,v=V) -> B(k=K)", "B(v=W,k=K) && A(k=K,v=V)", "A(k=K,v=V) && B(v=V,k=K)", "A -> B(v=V)", "A(k=K) && {[v,>,1][v,eq,$K]}"}
	queued := 0
	for range 60 {
		text := fmt.Sprint(pick(r, joins...), " within ", 1+r.IntN(20), "s")
		both := [2]*driver{subscribe(t, text), subscribe(t, text)}
		both[0].engine = New(both[0].pattern, bodies.NewPool())
		keys, format := 1<<r.IntN(8), pick(r, `"k":%d,"v":%d`, `"k":"key %d","v":"%d"`, `"k":%d.5,"v":%d.0`, `"k":"`+strings.Repeat("k", 2*bytesPerStep)+`%d","v":%d`)
		for range 400 {
			kind, k, v, action := pick(r, "A", "B"), r.IntN(keys), r.IntN(4), r.IntN(200)
			pause, through, limit := time.Duration(r.IntN(2000))*time.Millisecond, both[0].position-min(both[0].position, r.Uint64N(50)), r.Int64N(2)*r.Int64N(50_000)
			withOnlySearches(both[1].engine)
			for _, d := range both {
				switch {
				case action == 0:
					d.restartByReference()
				case action == 1:
					d.changeTo(text)
				case action == 2:
					d.engine.Trim(through)
				case action == 3:
					d.engine.Limit(limit, d.now)
				case action < 10:
					d.wait(pause)
				case action < 30:
					d.now += int64(pause)
				default:
					d.publish(kind, format, k, v)
				}
			}
			a, b := both[0], both[1]
			if !reflect.DeepEqual(a.outputs, b.outputs) || a.engine.Stats() != b.engine.Stats() {
				t.Fatalf("%s gave %v and holds %+v, want %v and %+v", text, a.outputs, a.engine.Stats(), b.outputs, b.engine.Stats())
			}
			if action%20 == 0 && (!slices.Equal(a.engine.AppendState(nil, nil), b.engine.AppendState(nil, nil)) || !reflect.DeepEqual(a.engine.View().Held(5), b.engine.View().Held(5))) {
				t.Fatalf("%s holds something else with its queue", text)
			}
			a.outputs, b.outputs, queued = nil, nil, max(queued, a.engine.queue.count())
		}
	}
	if queued < 30 {
		t.Errorf("at most %d were queued", queued)
	}
}

func TestAPairGoesOnPastItsQueue(t *testing.T) {
	d := subscribe(t, "A(k=K) -> B(k=K) within 1h")
	for k := range maxQueued + 10 {
		d.publish("A", `"k":%d`, k)
	}
	if queued := d.engine.queue.count(); queued != 0 {
		t.Errorf("%d are queued", queued)
	}
	d.publish("B", `"k":0`)
	d.publish("B", `"k":%d`, maxQueued+9)
	d.expect(fmt.Sprint([]int{1, maxQueued + 11}, []int{maxQueued + 10, maxQueued + 12}))
}
