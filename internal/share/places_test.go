package share

import "testing"

func TestOneUserHasOnlyItsPartOfThePlaces(t *testing.T) {
	p := NewPlaces[string](3, 2)
	first, second, other := p.TryTake("a"), p.TryTake("a"), p.TryTake("b")
	if first == nil || second == nil || other == nil || p.TryTake("b") != nil {
		t.Fatal("there are not three places")
	}
	waited := make(chan func())
	go func() { waited <- p.Take("a", t.Context().Done()) }()
	other()
	if other = p.TryTake("b"); other == nil {
		t.Fatal("a user's third has gone before another's first")
	}
	first()
	(<-waited)()
	second()
	if other(); len(p.parts) > 0 || len(p.all) > 0 {
		t.Errorf("%d users and %d places are left", len(p.parts), len(p.all))
	}
}
