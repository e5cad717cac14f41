package broker

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	mathrand "math/rand/v2"
	"strings"
	"sync/atomic"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/federation"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/state"
)

// maxSiteBytes leaves room in a site's name for that of a space.
const maxSiteBytes = 100

// CheckSite says why a name cannot be Options.Site.
func CheckSite(name string) error {
	if federation.CheckName(name) != nil || len(name) > maxSiteBytes || strings.ContainsAny(name, "/ ,") {
		return errors.New("a site's name is 1 to 100 bytes of printable text, with no slash, comma or space")
	}
	return nil
}

// A siteStem begins the names of a host's sites, when Options.Site does not say: it is
// the name in the default space's journal, or else a random one.
type siteStem struct{ name atomic.Pointer[string] }

func (s *siteStem) get() string {
	if s.name.Load() == nil {
		s.name.CompareAndSwap(nil, new("site-"+strings.ToLower(rand.Text()[:8])))
	}
	return *s.name.Load()
}

// Site returns the name by which other sites know this one, or will.
func (f *Federation) Site() string {
	_, due := f.names()
	return due
}

// names returns the name that is in the journal, and the one that should be. A site with links keeps its own.
func (f *Federation) names() (stored, due string) {
	b, linked := f.broker, false
	b.locked(func(s *state.State) { stored, linked = s.Links().Site().Name, s.Linked() })
	if linked {
		return stored, stored
	}
	// A space that was restored under another name keeps only the stem.
	stem, _, _ := strings.Cut(stored, "/")
	if due = cmp.Or(b.options.Site, stem); due == "" {
		due = b.host.siteStem.get()
	}
	if b.space != DefaultSpace {
		due += "/" + b.space
	}
	return stored, due
}

// EnsureNamed puts the site's name into the journal. That is left until a link needs it,
// so that opening a space writes nothing.
func (f *Federation) EnsureNamed(ctx context.Context) error {
	if err := f.Sync(ctx); err != nil {
		return err
	}
	stored, due := f.names()
	if stored == due {
		return nil
	}
	_, err := f.Submit(ctx, &federation.Name{Site: federation.Site{Name: due, ID: mathrand.Uint64() | 1}}).Wait(ctx)
	if stored, due = f.names(); stored == due { // another member may have named it, and made a link
		return nil
	}
	return err
}

// adoptSite has the default space remember Options.Site, for the runs that do not give it.
func (f *Federation) adoptSite(ctx context.Context) {
	b := f.broker
	stored, due := f.names()
	if stem, _, _ := strings.Cut(due, "/"); b.options.Site != "" && stem != b.options.Site {
		b.options.Logger.Warn("the site keeps its name while it has links, whatever --site says", "site", due)
	}
	if b.space != DefaultSpace {
		return
	}
	if b.options.Site != "" && stored != due && b.level() >= level.Rules {
		if err := f.EnsureNamed(access.AsOperator(ctx)); err != nil {
			b.options.Logger.Warn("the site's name will be stored with its first link", "error", err)
		}
	}
	b.host.siteStem.name.Store(&due)
}
