package feed

import (
	"cmp"
	"slices"
	"sort"

	"github.com/tidings/tidings/internal/codec"
)

const (
	// Past maxSilenceSpans in all, a site's oldest spans are joined, so that it is
	// named too often and never too seldom. Each site may keep minSiteSpans.
	maxSilenceSpans = 1 << 16
	minSiteSpans    = 4
	// Past maxSilentSites, those that have been heard for the longest are forgotten.
	maxSilentSites = 1 << 14
)

// Silences say when each linked site was unheard, in log time. A value never
// changes, so lagging feeds read it with no lock. A later value gives the same
// answer about the past, which is why lag does not alter a match. Nil is none.
type Silences struct {
	sites []siteSilences // by name
}

type siteSilences struct {
	name  string
	spans []silence // in order, and never empty
}

// A silence holds after from, and until is Never while it lasts.
type silence struct {
	from, until int64
	// down: this broker was not running. What the site sent meanwhile was only
	// late, so that concerns nothing that fell due afterwards.
	down bool
}

func (s *siteSilences) last() silence { return s.spans[len(s.spans)-1] }

func (s *Silences) all() []siteSilences {
	if s == nil {
		return nil
	}
	return s.sites
}

// During returns, in order, the sites that were unheard in a window that closed at the log time to.
func (s *Silences) During(from, to int64) (sites []string) {
	for _, site := range s.all() {
		begun := sort.Search(len(site.spans), func(i int) bool { return site.spans[i].from >= to })
		for begun > 0 && site.spans[begun-1].down && site.spans[begun-1].until < to {
			begun--
		}
		if begun > 0 && site.spans[begun-1].until >= from {
			sites = append(sites, site.name)
		}
	}
	return sites
}

// With returns the silences in which, from now on, just these sites are unheard. They are in order.
func (s *Silences) With(unheard []string, now int64) *Silences {
	return s.edit(unheard, func(spans []silence, named bool) []silence {
		switch last := len(spans) - 1; {
		case named == (last >= 0 && spans[last].until == Never):
			return spans
		case named:
			return append(slices.Clip(spans), silence{from: now, until: Never})
		default:
			return append(spans[:last:last], silence{from: spans[last].from, until: now})
		}
	})
}

// WithDowntime adds that this broker heard none of some sites, which are in order, between two log times.
func (s *Silences) WithDowntime(sites []string, from, until int64) *Silences {
	return s.edit(sites, func(spans []silence, named bool) []silence {
		if !named || len(spans) > 0 && spans[len(spans)-1].until == Never {
			return spans
		}
		return append(slices.Clip(spans), silence{from, until, true})
	})
}

// Trim forgets what no window that closes after a log time can ask about. The last
// silence before then stays, as a window may reach back to it.
func (s *Silences) Trim(logTime int64) *Silences {
	return s.edit(nil, func(spans []silence, _ bool) []silence {
		over := sort.Search(len(spans), func(i int) bool { return spans[i].until > logTime })
		for i := over - 1; i >= 0; i-- {
			if !spans[i].down {
				return slices.Concat(spans[i:i+1], spans[over:])
			}
		}
		return spans[over:]
	})
}

// edit gives change the spans of each site that has some, or is named. It must not write to them.
func (s *Silences) edit(names []string, change func(spans []silence, named bool) []silence) *Silences {
	var next []siteSilences
	for old := s.all(); len(old) > 0 || len(names) > 0; {
		var site siteSilences
		named := len(names) > 0 && (len(old) == 0 || names[0] <= old[0].name)
		if named {
			site.name, names = names[0], names[1:]
		}
		if len(old) > 0 && (!named || old[0].name == site.name) {
			site, old = old[0], old[1:]
		}
		if site.spans = change(site.spans, named); len(site.spans) > 0 {
			next = append(next, site)
		}
	}
	if len(next) == 0 {
		return nil
	}
	return &Silences{withinBounds(next)}
}

func withinBounds(sites []siteSilences) []siteSilences {
	if len(sites) > maxSilentSites {
		slices.SortStableFunc(sites, func(a, b siteSilences) int { return cmp.Compare(b.last().until, a.last().until) })
		sites = sites[:maxSilentSites]
		slices.SortFunc(sites, func(a, b siteSilences) int { return cmp.Compare(a.name, b.name) })
	}
	most := max(minSiteSpans, maxSilenceSpans/len(sites))
	for i := range sites {
		if spans, extra := sites[i].spans, len(sites[i].spans)-most; extra > 0 {
			sites[i].spans = append([]silence{{from: spans[0].from, until: spans[extra].until}}, spans[extra+1:]...)
		}
	}
	return sites
}

// Write appends the stored form of s.
func (s *Silences) Write(w *codec.Writer) {
	codec.WriteList(w, s.all(), func(site siteSilences, w *codec.Writer) {
		w.Text(site.name)
		codec.WriteList(w, site.spans, func(span silence, w *codec.Writer) {
			w.Int(span.from)
			w.Int(span.until)
			w.Bool(span.down)
		})
	})
}

// ReadSilences reads what Silences.Write wrote.
func ReadSilences(r *codec.Reader) *Silences {
	sites := codec.ReadList(r, func(r *codec.Reader) siteSilences {
		site := siteSilences{r.Text(), codec.ReadList(r, func(r *codec.Reader) silence { return silence{r.Int(), r.Int(), r.Bool()} })}
		if len(site.spans) == 0 {
			r.Fail(codec.ErrMalformed)
		}
		return site
	})
	if len(sites) == 0 {
		return nil
	}
	return &Silences{sites}
}
