package share

import "testing"

func TestOneUserHasTheWholeBudget(t *testing.T) {
	a := New(1000).Open(func() { t.Error("it was squeezed") })
	a.Set(999)
	if a.Limit() != 1000 || !a.Fits(1) || a.Fits(2) || a.Crowded() || a.Weight() != 1 {
		t.Errorf("limit %d, crowded %v, weight %v", a.Limit(), a.Crowded(), a.Weight())
	}
}

func TestTheLargestGiveWayUntilSharesAreEqual(t *testing.T) {
	const size, users = 1_000_000, 20
	budget, squeezed := New(size), map[int]bool{}
	small := budget.Open(func() { t.Error("the small user was squeezed") })
	small.Set(100)
	var greedy []*Account
	for i := range users {
		greedy = append(greedy, budget.Open(func() { squeezed[i] = true }))
		greedy[i].Set(greedy[i].Limit())
		for j, a := range greedy { // the others act only when they are told to
			if squeezed[j] {
				delete(squeezed, j)
				a.Set(min(a.Used(), a.Limit()))
			}
		}
		if used := budget.used.Load(); used > size*101/100 || greedy[i].Used() < size/int64(i+2)*9/10 {
			t.Fatalf("with %d users, %d is used and the last has %d", i+1, used, greedy[i].Used())
		}
	}
	if small.Limit() < size/(users+2) || small.Weight() > 0.01 {
		t.Errorf("the small user has the limit %d and the weight %v", small.Limit(), small.Weight())
	}
	for _, a := range greedy {
		a.Close()
	}
	if small.Limit() != size || small.Elsewhere() != 0 {
		t.Errorf("after the others left, its limit is %d", small.Limit())
	}
}

func TestThoseWhoTakeAllTheyCanLeaveRoomForANewcomer(t *testing.T) {
	budget := New(1000)
	for range 5 {
		for a := budget.Open(nil); a.Fits(1); {
			a.Add(1)
		}
	}
	if used := budget.used.Load(); used > 2000 || !budget.Open(nil).Fits(20) {
		t.Errorf("%d is used", used)
	}
}
