package share

import "sync"

// Places is a semaphore of which each user can have only a part. A user's own
// excess waits apart, and so is never ahead of anyone else.
type Places[User comparable] struct {
	all  chan struct{}
	each int

	mu    sync.Mutex
	parts map[User]*part
}

type part struct {
	places chan struct{}
	// callers counts those that have a place or want one.
	callers int
}

// NewPlaces returns so many places in all, and for each user.
func NewPlaces[User comparable](all, each int) *Places[User] {
	return &Places[User]{all: make(chan struct{}, all), each: each, parts: map[User]*part{}}
}

// Take returns the function that gives a place back. If none is free it waits, and returns nil once giveUp is closed.
func (p *Places[User]) Take(user User, giveUp <-chan struct{}) (release func()) {
	own := p.count(user, +1)
	if take(own.places, giveUp) {
		if take(p.all, giveUp) {
			return func() {
				<-p.all
				<-own.places
				p.count(user, -1)
			}
		}
		<-own.places
	}
	p.count(user, -1)
	return nil
}

// TryTake is Take with no wait.
func (p *Places[User]) TryTake(user User) (release func()) {
	now := make(chan struct{})
	close(now)
	return p.Take(user, now)
}

func take(places chan<- struct{}, giveUp <-chan struct{}) bool {
	select {
	case places <- struct{}{}:
		return true
	default:
	}
	select {
	case places <- struct{}{}:
		return true
	case <-giveUp:
		return false
	}
}

func (p *Places[User]) count(user User, change int) *part {
	p.mu.Lock()
	defer p.mu.Unlock()
	own := p.parts[user]
	if own == nil {
		own = &part{places: make(chan struct{}, p.each)}
		p.parts[user] = own
	}
	if own.callers += change; own.callers == 0 {
		delete(p.parts, user)
	}
	return own
}
