// Package share divides a budget among its users, so that a shortage falls on
// the largest. A user that is alone has all of it.
package share

import (
	"slices"
	"sync"
	"sync/atomic"
)

// Users are compared again once this fraction of a budget has changed hands.
const reviewDivisor = 256

// A Budget is an amount that accounts share. It has no goroutine or timer, and is
// safe for concurrent use.
type Budget struct {
	size int64
	// used is the sum of the accounts, and changed how much they have moved since the last review.
	used, changed atomic.Int64
	// level and largest are what the last review found: how much a newcomer could
	// have if none kept more, and the most that any has.
	level, largest atomic.Int64
	count          atomic.Int64

	mu       sync.Mutex
	accounts map[*Account]struct{}
	sizes    []int64
}

// New returns a budget of a size, in any unit.
func New(size int64) *Budget {
	b := &Budget{size: size, accounts: map[*Account]struct{}{}}
	b.level.Store(size)
	return b
}

// An Account is one user's part of a budget.
type Account struct {
	budget   *Budget
	used     atomic.Int64
	squeezed func()

	mu     sync.Mutex
	closed bool
}

// Open adds a user. squeezed, if not nil, is called when the budget is crowded
// and the user is among the larger. It must neither block nor use the budget.
func (b *Budget) Open(squeezed func()) *Account {
	a := &Account{budget: b, squeezed: squeezed}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.accounts[a] = struct{}{}
	b.count.Add(1)
	return a
}

// Close gives back all that the account has. After it, Add does nothing, and Set must not be called.
func (a *Account) Close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.Set(0)
	a.closed = true
	b := a.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.accounts, a)
	b.count.Store(int64(len(b.accounts)))
}

// Set says how much the user has now.
func (a *Account) Set(used int64) {
	if a.used.Load() != used {
		a.budget.move(used - a.used.Swap(used))
	}
}

// Add changes how much the user has.
func (a *Account) Add(change int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.closed {
		a.used.Add(change)
		a.budget.move(change)
	}
}

func (b *Budget) move(change int64) {
	used := b.used.Add(change)
	if b.changed.Add(max(change, -change)) > max(b.size, used)/reviewDivisor && b.count.Load() > 1 {
		b.review(b.crowded())
	}
}

func (b *Budget) crowded() bool { return b.used.Load() > b.size/4*3 }

// Squeeze tells the larger users of a shortage that the accounts do not show.
func (b *Budget) Squeeze() { b.review(true) }

func (b *Budget) review(squeeze bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.changed.Store(0)
	b.sizes = b.sizes[:0]
	for a := range b.accounts {
		if used := a.used.Load(); used > 0 {
			b.sizes = append(b.sizes, used)
		}
	}
	slices.Sort(b.sizes)
	rest, sharers, largest := b.size, int64(len(b.sizes))+1, int64(0)
	for _, size := range b.sizes {
		if largest = size; size <= rest/sharers {
			rest, sharers = rest-size, sharers-1
		}
	}
	b.level.Store(max(1, rest/sharers))
	b.largest.Store(largest)
	if !squeeze || len(b.sizes) == 0 {
		return
	}
	halfOfMean := b.used.Load() / int64(2*len(b.sizes))
	for a := range b.accounts {
		if a.squeezed != nil && a.used.Load() > halfOfMean {
			a.squeezed()
		}
	}
}

// Used returns how much the user has.
func (a *Account) Used() int64 { return a.used.Load() }

// Elsewhere returns how much the others have.
func (a *Account) Elsewhere() int64 { return max(0, a.budget.used.Load()-a.used.Load()) }

// Total returns how much all the users have.
func (a *Account) Total() int64 { return a.Used() + a.Elsewhere() }

// Alone reports whether the budget has no other user.
func (a *Account) Alone() bool { return a.budget.count.Load() <= 1 }

// Crowded reports whether there are others, and less than a quarter of the budget is free.
func (a *Account) Crowded() bool { return !a.Alone() && a.budget.crowded() }

// Limit is for what can be taken back. The user may have whatever the others
// leave, and in any case an equal share, for which larger users then give way.
func (a *Account) Limit() int64 {
	if a.Alone() {
		return a.budget.size
	}
	return max(a.budget.size-a.Elsewhere(), a.budget.level.Load())
}

// Fits is for what cannot be taken back, and reports whether the user may have
// so much more. All together have twice the budget's size, and each as much as
// is then still free, so whenever one is refused, all that have more are too.
func (a *Account) Fits(more int64) bool {
	return 2*(a.used.Load()+more)+a.Elsewhere() <= 2*a.budget.size
}

// Weight returns the user's size as a fraction of the largest's. It is 1 for one that is alone.
func (a *Account) Weight() float64 {
	used, largest := a.used.Load(), a.budget.largest.Load()
	if used >= largest || a.Alone() {
		return 1
	}
	return float64(used) / float64(largest)
}
