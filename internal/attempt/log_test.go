package attempt

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/codec"
)

func TestTheLatestAreKeptNewestFirst(t *testing.T) {
	var l Log
	for i := range int64(3 * Kept) {
		l.Add("", 1, Attempt{Time: i ^ 1}, 1<<20) // pairs end in the wrong order
	}
	got := l.Of(1)
	if len(got) != Kept {
		t.Fatalf("kept %d", len(got))
	}
	for i, a := range got {
		if a.Time != int64(3*Kept-1-i) {
			t.Fatalf("attempt %d is from %d", i, a.Time)
		}
	}
	if l.Forget(1); l.Bytes() != 0 || l.Of(1) != nil || len(l.owners) != 0 {
		t.Errorf("%d bytes are left", l.Bytes())
	}
}

func TestOneOwnerCannotTakeTheOthersShare(t *testing.T) {
	const budget = 64 << 10
	var l Log
	for range 10 {
		l.Add("quiet", 0, Attempt{Answer: "ok"}, budget)
	}
	for number := uint64(1); number <= 1000; number++ {
		if l.Add("noisy", number, Attempt{Answer: strings.Repeat("x", MaxAnswerBytes)}, budget); l.Bytes() > budget {
			t.Fatalf("holds %d bytes", l.Bytes())
		}
	}
	l.Add("late", 1001, Attempt{}, budget)
	if got := fmt.Sprint(len(l.Of(0)), len(l.Of(1)), len(l.Of(1000)), len(l.Of(1001))); got != "10 0 1 1" {
		t.Errorf("the quiet, oldest, newest and late have %s", got)
	}
}

func TestARestoredLogGoesOnAlike(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var straight, restored Log
	for i := range 3000 {
		saved := restored.Snapshot()
		number, a := random.Uint64N(12), Attempt{Time: int64(i), Answer: strings.Repeat("x", random.IntN(4))}
		step := func(l *Log) {
			if i%97 == 0 {
				l.Forget(number)
			} else {
				l.Add(fmt.Sprint(number%3), number, a, 4000)
			}
		}
		step(&straight)
		step(&restored) // which must not change what was saved
		restored = Log{}
		for _, s := range saved {
			var w codec.Writer
			s.Write(&w)
			r := codec.NewReader(w)
			if restored.Restore(r); r.Close() != nil {
				t.Fatal(r.Err())
			}
		}
		if step(&restored); !reflect.DeepEqual(restored.Snapshot(), straight.Snapshot()) || restored.Bytes() != straight.Bytes() {
			t.Fatalf("they differ after step %d", i)
		}
	}
}

func TestAReasonKeepsAPrivateAnswerApart(t *testing.T) {
	a := Attempt{Error: "500", Answer: " no\n\x1b[2J" + privateMark}
	const whole = `500: no \u001b[2J\u0000private\u0000`
	for private, public := range map[bool]string{false: whole, true: "500"} {
		a.Private = private
		if stored := a.Reason(); PublicReason(stored) != public || WholeReason(stored) != whole {
			t.Errorf("private %v: %q and %q", private, PublicReason(stored), WholeReason(stored))
		}
	}
}
