package offline

import (
	"math"
	"slices"

	"github.com/tidings/tidings/internal/correlate"
	"github.com/tidings/tidings/internal/engine"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/publication"
)

// A timeBasis is a name after "by". It reads each record's time once, for all
// the patterns that share it.
type timeBasis struct {
	path   publication.Path
	latest int64
	// Those with one clock need only the latest time. Those with a clock for each
	// key must see whose record it is.
	single, keyed []engine.Engine
}

func (m *Matcher) addToBasis(p *language.Pattern, e engine.Engine) {
	if p.By == nil || p.Level < level.Rules {
		return
	}
	name := p.By.Path.String()
	i := slices.IndexFunc(m.bases, func(b *timeBasis) bool { return b.path.String() == name })
	if i < 0 {
		i, m.bases = len(m.bases), append(m.bases, &timeBasis{path: p.By.Path, latest: math.MinInt64})
	}
	if b := m.bases[i]; len(p.By.Per) == 0 {
		b.single = append(b.single, e)
	} else {
		b.keyed = append(b.keyed, e)
	}
}

func (b *timeBasis) overhear(in *engine.Input, now int64) {
	instant, ok := in.OwnTime(&b.path, publication.AllInstants)
	if !ok || correlate.IsAhead(instant, now) {
		return
	}
	b.latest = max(b.latest, instant)
	for _, e := range b.keyed {
		e.Overhear(in, instant)
	}
}

func (b *timeBasis) finish() {
	for _, e := range b.single {
		e.Overhear(nil, b.latest)
	}
}
