package share

import (
	"testing"

	"github.com/tidings/tidings/internal/testkit"
)

func admitted(p *Pass[string]) bool { return p.asked != nil && p.asked.isAdmitted() }

func TestOneUsersExcessWaitsAtAGateAndOthersPass(t *testing.T) {
	g := NewGate[string](1000, 10)
	holder, second, third, other := g.Pass("a"), g.Pass("a"), g.Pass("a"), g.Pass("b")
	holder.Set(holder.Room(2000))
	if holder.Used() != 510 || second.Room(100) != 10 || other.Room(100) != 100 {
		t.Fatalf("one has %d, and leaves its user %d and another %d", holder.Used(), second.Room(100), other.Room(100))
	}
	second.Ask(300)
	third.Ask(300)
	second.Ask(300) // which keeps its place
	if other.Ask(400); admitted(&second) || admitted(&third) || !admitted(&other) {
		t.Fatal("only the other user should have been let in")
	}
	if holder.Set(0); !admitted(&second) || admitted(&third) || second.Room(300) != 300 || holder.Room(100) != 10 {
		t.Fatal("the first in line should have had the room, and nobody else")
	}
	if second.Set(0); !admitted(&third) {
		t.Fatal("room that was not used did not pass to the next")
	}
}

func TestAGateKeepsItsBoundAndLetsEveryoneInInTheEnd(t *testing.T) {
	const size, free, largest = 1000, 10, 300
	g, random := NewGate[string](size, free), testkit.Rand(t)
	passes := make([]Pass[string], 40)
	for i := range passes {
		passes[i] = g.Pass(string(rune('a' + i%7)))
	}
	for range 20_000 {
		switch p, amount := &passes[random.IntN(len(passes))], 1+random.IntN(largest); {
		case random.IntN(3) == 0:
			p.Set(0)
		case p.asked != nil && !admitted(p):
		case p.Room(amount) == amount:
			p.Set(p.Used() + amount)
		default:
			p.Ask(amount)
		}
		if used := g.used.Load(); used > size+largest+int64(len(passes))*free {
			t.Fatalf("%d is in use", used)
		}
	}
	// Each round ends those that are not waiting, which must let at least one more in.
	for range len(passes) + 1 {
		for i := range passes {
			if p := &passes[i]; p.asked == nil || admitted(p) {
				p.Set(0)
			}
		}
	}
	if g.used.Load() != 0 || g.waiters.Load() != 0 || len(g.users)+len(g.waiting) > 0 {
		t.Errorf("%d is in use, by %d users with %d waiters", g.used.Load(), len(g.users), g.waiters.Load())
	}
}
