package share

import (
	"container/list"
	"sync"
	"sync/atomic"
)

// A Gate bounds what tasks have together, by making them take less or wait. A user may
// have half of what the others leave, so its own excess is never ahead of anyone else.
type Gate[User comparable] struct {
	size, free int
	// used and waiters are written under mu.
	used, waiters atomic.Int64

	mu    sync.Mutex
	users map[User]*gateUser
	// waiting has the users whose line is not empty.
	waiting map[*gateUser]struct{}
}

type gateUser struct {
	used int
	line list.List // of *gateWaiter
}

type gateWaiter struct {
	amount   int
	admitted chan struct{}
	place    *list.Element
}

func (w *gateWaiter) isAdmitted() bool {
	select {
	case <-w.admitted:
		return true
	default:
		return false
	}
}

// NewGate returns a gate of a size. Each task may have free of it uncounted, whatever the others have.
func NewGate[User comparable](size, free int) *Gate[User] {
	return &Gate[User]{size: size, free: free, users: map[User]*gateUser{}, waiting: map[*gateUser]struct{}{}}
}

// A Pass is what one task has of a Gate. It is for one goroutine at a time, and must end with Set(0).
// The zero Pass has no gate, and room for anything.
type Pass[User comparable] struct {
	gate *Gate[User]
	user User
	used int
	// asked is nil unless Ask has been called since Set.
	asked *gateWaiter
}

// Pass returns one that has nothing yet.
func (g *Gate[User]) Pass(user User) Pass[User] { return Pass[User]{gate: g, user: user} }

// Room returns how much more the task may use now, up to most.
func (p *Pass[User]) Room(most int) int {
	if p.gate == nil {
		return most
	}
	own := max(p.gate.free-p.used, 0)
	if p.asked != nil && p.asked.isAdmitted() {
		own = p.asked.amount
	}
	if own >= most {
		return most
	}
	return min(most, own+p.gate.spare(p.user, most))
}

// Used returns what was last set.
func (p *Pass[User]) Used() int { return p.used }

// Set says how much the task has, whether or not there was room. It ends an Ask.
func (p *Pass[User]) Set(used int) {
	if p.gate == nil {
		return
	}
	before := p.counted()
	if p.asked != nil {
		before, p.asked = p.gate.leave(p.user, p.asked), nil
	}
	if p.used = used; p.counted() != before {
		p.gate.change(p.user, p.counted()-before)
	}
}

// counted returns what the gate knows of, which is nothing while the task's use is free.
func (p *Pass[User]) counted() int {
	if p.used <= p.gate.free {
		return 0
	}
	return p.used
}

// Ask gives back what the task has, and returns a channel that is closed once it has
// room for an amount. To ask for the same again keeps its place in line.
func (p *Pass[User]) Ask(amount int) <-chan struct{} {
	if p.asked == nil || p.asked.amount != amount {
		p.Set(0)
		p.asked = p.gate.join(p.user, amount)
	}
	return p.asked.admitted
}

// spare returns how much more a user may have without waiting, or at least most if it is more.
func (g *Gate[User]) spare(user User, most int) int {
	if used := int(g.used.Load()); g.waiters.Load() == 0 && (g.size-used)/2-used >= most {
		return most
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	u := g.users[user]
	switch {
	case u == nil:
		return g.spareBeside(0)
	case u.line.Len() > 0:
		return 0
	}
	return g.spareBeside(u.used)
}

func (g *Gate[User]) spareBeside(own int) int {
	others := int(g.used.Load()) - own
	return max((g.size-others)/2-own, 0)
}

func (g *Gate[User]) change(user User, amount int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	u := g.find(user)
	u.used += amount
	if g.used.Add(int64(amount)); amount < 0 {
		for waiting := range g.waiting {
			g.admit(waiting)
		}
	}
	g.forgetIfIdle(user, u)
}

func (g *Gate[User]) join(user User, amount int) *gateWaiter {
	g.mu.Lock()
	defer g.mu.Unlock()
	u, w := g.find(user), &gateWaiter{amount: amount, admitted: make(chan struct{})}
	w.place, g.waiting[u] = u.line.PushBack(w), struct{}{}
	g.waiters.Add(1)
	g.admit(u)
	return w
}

// leave returns what a waiter has been given, if anything.
func (g *Gate[User]) leave(user User, w *gateWaiter) int {
	g.mu.Lock()
	defer g.mu.Unlock()
	if w.isAdmitted() {
		return w.amount
	}
	u := g.users[user]
	u.line.Remove(w.place)
	g.waiters.Add(-1)
	g.admit(u)
	g.forgetIfIdle(user, u)
	return 0
}

// admit lets in the front of a user's line. One that has nothing may have any amount, unless the gate is full.
func (g *Gate[User]) admit(u *gateUser) {
	for u.line.Len() > 0 {
		w := u.line.Front().Value.(*gateWaiter)
		if w.amount > g.spareBeside(u.used) && (u.used > 0 || int(g.used.Load()) >= g.size) {
			return
		}
		u.line.Remove(w.place)
		u.used += w.amount
		g.used.Add(int64(w.amount))
		g.waiters.Add(-1)
		close(w.admitted)
	}
	delete(g.waiting, u)
}

func (g *Gate[User]) find(user User) *gateUser {
	u := g.users[user]
	if u == nil {
		u = new(gateUser)
		g.users[user] = u
	}
	return u
}

func (g *Gate[User]) forgetIfIdle(user User, u *gateUser) {
	if u.used == 0 && u.line.Len() == 0 {
		delete(g.users, user)
	}
}
