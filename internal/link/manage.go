package link

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"slices"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/federation"
	"github.com/tidings/tidings/internal/problem"
)

// settleTime is how long Put waits for the first connection, and Delete for the last to end.
const settleTime = 3 * time.Second

// current is view for an admin, with all that any member has answered.
func (r *Runner) current(ctx context.Context) (federation.View, error) {
	if _, err := access.Require(ctx, access.Admin); err != nil {
		return federation.View{}, err
	}
	if err := r.federation.Sync(ctx); err != nil {
		return federation.View{}, err
	}
	return r.view(ctx)
}

// List returns the links in order of name, and the sites that they lead to.
func (r *Runner) List(ctx context.Context) (client.LinkList, error) {
	v, err := r.current(ctx)
	list := client.LinkList{Site: v.Ledger.Site().Name, Links: []client.Link{}, Sites: []client.LinkedSite{}}
	for _, k := range v.Ledger.Links() {
		list.Links = append(list.Links, r.describe(k, v.Head))
		for _, m := range k.SeenFromHere() {
			list.Sites = append(list.Sites, client.LinkedSite{Name: m.Name, Link: k.Name, State: stateOf(m)})
		}
	}
	return list, err
}

func stateOf(m federation.Member) string {
	switch {
	case m.Claim != 0:
		return client.SiteJoining
	case m.Mute:
		return client.SiteMute
	case m.Unheard:
		return client.SiteUnheard
	default:
		return client.SiteHeard
	}
}

// Get returns one link.
func (r *Runner) Get(ctx context.Context, name string) (client.Link, error) {
	v, err := r.current(ctx)
	if err != nil {
		return client.Link{}, err
	}
	k := v.Ledger.Named(name)
	if k == nil {
		return client.Link{}, errNoLink(name)
	}
	return r.describe(k, v.Head), nil
}

func errNoLink(name string) error {
	return problem.New(problem.NotFound, "there is no link named %.200q", name)
}

// describe leaves out the token.
func (r *Runner) describe(k *federation.Link, head uint64) client.Link {
	r.mu.Lock()
	defer r.mu.Unlock()
	fresh, live := *k, r.links[k.ID]
	if live.isConnected() && live.connection.shown.confirmed { // the journal's are a second old
		fresh.Read, fresh.Sent = live.connection.shown.read, live.connection.shown.sent
	}
	l := client.Link{
		Name: k.Name, URL: k.URL, Direction: directions[k.Direction], Send: k.Send, Always: k.Always,
		Site: k.Peer.Name, State: client.LinkWaiting, Sent: fresh.Sent, Received: k.Received, Lag: fresh.Lag(head), Interest: k.Interest.Len(),
	}
	switch {
	case k.State >= federation.Refused:
		l.State, l.LastError = client.LinkRefused, k.Reason
	case k.State == federation.Admitted && live.isConnected():
		l.State = client.LinkConnected
	case live != nil && live.failure != nil:
		// A link that was admitted still counts, and catches up when it gets a good token.
		if l.LastError = live.failure.Error(); isTurnedAway(live.failure) && k.Peer.ID == 0 {
			l.State = client.LinkRefused
		}
	}
	return l
}

// Put makes a link that this end dials, or replaces its settings unless onlyNew is set.
// It waits a moment, so that the link is as a rule connected or refused when it is shown.
func (r *Runner) Put(ctx context.Context, l client.Link, onlyNew bool) (_ client.Link, created bool, err error) {
	id, created, err := r.store(ctx, l, onlyNew)
	if err != nil {
		return client.Link{}, false, err
	}
	r.mu.Lock()
	// A dialler that has failed tries again at once. One that has not may be greeting, and a second would displace it.
	if live := r.links[id]; live != nil && live.connection == nil && live.failure != nil {
		live.stopDialling()
	}
	r.mu.Unlock()
	r.wake()
	r.await(ctx, func() bool {
		if l, err = r.Get(ctx, l.Name); err != nil {
			return true
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		live := r.links[id]
		hasNewSettings := live != nil && live.dialler != nil && (live.connection == nil || live.connection.dialler == live.dialler)
		return l.State == client.LinkRefused || hasNewSettings && (l.State == client.LinkConnected || l.LastError != "")
	})
	return l, created, err
}

func (r *Runner) store(ctx context.Context, l client.Link, onlyNew bool) (id uint64, created bool, err error) {
	r.changes.Lock()
	defer r.changes.Unlock()
	v, err := r.current(ctx)
	if err != nil {
		return 0, false, err
	}
	settings, err := r.settingsOf(l)
	if err != nil {
		return 0, false, err
	}
	old := v.Ledger.Named(l.Name)
	switch {
	case old != nil && old.Dials && onlyNew: // the ledger refuses a name that the other end gave, and says so
		return 0, false, problem.New(problem.VersionMismatch, "there is a link named %q already", l.Name)
	case old != nil && settings.Token == "" && isWithin(urlsOf(settings.URL), urlsOf(old.URL)):
		settings.Token = old.Token // never for another URL, which would be a way to read it
	}
	if err := r.federation.EnsureNamed(ctx); err != nil {
		return 0, false, err
	}
	effects, err := r.federation.Propose(ctx, &federation.Put{Name: l.Name, ID: newID(), Settings: settings})
	return effects.Link, old == nil, cmp.Or(err, effects.Err)
}

func isWithin(some, all []string) bool {
	return !slices.ContainsFunc(some, func(one string) bool { return !slices.Contains(all, one) })
}

// newID cannot be guessed, as a link's id is what lets a connection continue it.
func newID() uint64 {
	var id [8]byte
	_, _ = rand.Read(id[:]) // it cannot fail
	return binary.BigEndian.Uint64(id[:]) | 1
}

// Delete ends a link, and tells the other end if that is in reach.
func (r *Runner) Delete(ctx context.Context, name string) error {
	v, err := r.current(ctx)
	if err != nil {
		return err
	}
	k := v.Ledger.Named(name)
	if k == nil {
		return errNoLink(name)
	}
	effects, err := r.federation.Propose(ctx, &federation.Delete{Name: name})
	if err = cmp.Or(err, effects.Err); err != nil {
		return err
	}
	r.wake()
	r.await(ctx, func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return r.links[k.ID] == nil || r.links[k.ID].connection == nil
	})
	return nil
}

// await returns when done holds, or after settleTime.
func (r *Runner) await(ctx context.Context, done func() bool) {
	limit := time.After(settleTime)
	for {
		progress := r.progress.Next()
		if done() {
			return
		}
		select {
		case <-progress:
			continue
		case <-limit:
		case <-ctx.Done():
		case <-r.ctx.Done():
		}
		return
	}
}
