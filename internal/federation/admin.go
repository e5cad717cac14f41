package federation

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidings/tidings/internal/problem"
)

// Name names the site. The first gives it its ID, which must not be 0, and later ones keep that.
// A site that has links cannot be renamed, as the others know it by its name.
type Name struct{ Site Site }

func (e *Name) apply(a *applying) error {
	if err := CheckName(e.Site.Name); err != nil {
		return problem.New(problem.InvalidRequest, "%w", err)
	}
	if e.Site.Name != a.site.Name && len(a.links) > 0 {
		return problem.New(problem.InvalidRequest, "the site is named %q, and keeps that name while it has links", a.site.Name)
	}
	if a.site.Name = e.Site.Name; a.site.ID == 0 {
		a.site.ID, a.epochs = e.Site.ID, []epoch{{incarnation: e.Site.ID}}
	}
	return nil
}

// CheckName says why a name cannot be a site's.
func CheckName(name string) error {
	if name == "" || len(name) > MaxNameBytes || !printable(name) {
		return fmt.Errorf("a site's name must be 1 to %d bytes of printable text", MaxNameBytes)
	}
	return nil
}

func printable(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) })
}

// Put makes a link that this end dials, or replaces its settings. ID is random and not 0. It is
// used for a new link, and a change of direction or a Put of an Ended link makes a new one.
type Put struct {
	Name string
	ID   uint64
	Settings
}

func (e *Put) apply(a *applying) error {
	k := a.Named(e.Name)
	switch {
	case a.site.ID == 0:
		return problem.New(problem.Unavailable, "the site has no name yet")
	case k == nil && !a.makeRoom():
		return problem.New(problem.LimitReached, "a space can have at most %d links", MaxLinks)
	case k != nil && !k.Dials:
		return problem.New(problem.AlreadyExists, "the link %q was made by the other end; change it there, or choose another name", e.Name)
	case k == nil || k.State == Ended || k.Direction != e.Direction:
		if k != nil {
			a.remove(k)
		}
		k = &Link{ID: e.ID, Name: e.Name, Settings: e.Settings, Dials: true, Created: a.now, Start: a.head, startLosses: a.lossCount}
		a.add(k)
	case k.Settings != e.Settings:
		if k = a.edit(k); k.URL != e.URL {
			k.Created = a.now // for a site that does not know the link
		}
		if k.State == Refused {
			k.State, k.Reason = Idle, ""
		}
		a.sessions++
		k.Settings, k.Session = e.Settings, a.sessions
	}
	a.effects.Link, a.effects.Session = k.ID, k.Session
	return nil
}

// Delete ends a link. If the other end dials, it is turned away from then on.
type Delete struct{ Name string }

func (e *Delete) apply(a *applying) error {
	k := a.Named(e.Name)
	if k == nil {
		return problem.New(problem.NotFound, "there is no link named %q", e.Name)
	}
	if !k.Dials {
		a.ended = appendBounded(a.ended, k.ID, maxEnded)
	}
	a.remove(k)
	return nil
}
