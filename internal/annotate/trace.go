package annotate

import (
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/prose"
	"github.com/tidings/tidings/internal/publication"
)

// The bounds on a Trace, however many keys and publications there are.
const (
	mostComparisons = 4
	mostPoints      = 120
)

// A Series follows one comparison of an aggregate's condition through time.
type Series struct {
	Comparison string `json:"comparison"`
	// Value and Threshold are the text of its two sides.
	Value     string `json:"value"`
	Threshold string `json:"threshold"`
	// Points has one for each interval in which a window changed, oldest first.
	Points []Point `json:"points"`
}

// A Point is the window that came nearest to the threshold in its interval, or went furthest past it.
type Point struct {
	Time time.Time `json:"time"`
	// Key has the variables after "per", such as `$U = "ada"`.
	Key       string  `json:"key,omitempty"`
	Value     float64 `json:"value"`
	Threshold float64 `json:"threshold"`
	Holds     bool    `json:"holds"`
}

// A Trace records an aggregate's values. One goroutine may add while another reads.
type Trace struct {
	pattern *language.Pattern

	mu     sync.Mutex
	curves []*curve
}

// A curve keeps the best point of each interval, and doubles the intervals when there are too many.
type curve struct {
	comparison, value, threshold *language.Expr
	// rising: the comparison wants the value above the threshold.
	rising bool
	// An interval is 1<<shift nanoseconds.
	shift  int
	points map[int64]Point
}

// NewTrace returns nil unless the pattern is an aggregate.
func NewTrace(p *language.Pattern) *Trace {
	if p.Having == nil {
		return nil
	}
	t := &Trace{pattern: p}
	t.follow(p.Having.Condition)
	return t
}

func (t *Trace) follow(e *language.Expr) {
	if e.Kind == language.ExprAnd || e.Kind == language.ExprOr {
		t.follow(e.Left)
		t.follow(e.Right)
		return
	}
	c := &curve{comparison: e, value: e.Left, threshold: e.Right, points: map[int64]Point{}}
	if c.rising = e.Kind == language.ExprGreater || e.Kind == language.ExprGreaterEq; e.Left.Constant() {
		c.value, c.threshold, c.rising = e.Right, e.Left, !c.rising
	}
	if len(t.curves) < mostComparisons {
		t.curves = append(t.curves, c)
	}
}

// Add notes what a window was judged on, at a time on the pattern's clock.
// variables are those of any publication of its key.
func (t *Trace) Add(at int64, variables []publication.Value, o *language.Operands) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, c := range t.curves {
		value, threshold := c.value.Value(o), c.threshold.Value(o)
		if !plottable(value) || !plottable(threshold) {
			continue
		}
		p := Point{Time: timeOf(at), Value: value.Float(), Threshold: threshold.Float(), Holds: c.comparison.Holds(o)}
		if c.improves(p) {
			p.Key = t.keyOf(variables)
			c.put(p)
		}
	}
}

func plottable(v publication.Value) bool {
	return v.Kind() == publication.Number && !math.IsInf(v.Float(), 0)
}

func (t *Trace) keyOf(variables []publication.Value) string {
	const most, longest = 4, 40
	per := t.pattern.Having.Per
	var pairs []string
	for _, v := range per[:min(len(per), most)] {
		value := variables[v]
		if value.Kind() == publication.Text {
			value = publication.TextValue(prose.Shorten(value.Text(), longest))
		}
		pairs = append(pairs, "$"+prose.Shorten(t.pattern.Variables[v], longest)+" = "+value.String())
	}
	return strings.Join(pairs, ", ")
}

// merit grows as a point comes nearer to holding, and then with its margin.
func (c *curve) merit(p Point) float64 {
	switch margin := p.Value - p.Threshold; {
	case c.comparison.Kind == language.ExprEqual:
		return -math.Abs(margin)
	case c.comparison.Kind == language.ExprUnequal:
		return math.Abs(margin)
	case c.rising:
		return margin
	default:
		return -margin
	}
}

func (c *curve) interval(p Point) int64 { return p.Time.UnixNano() >> c.shift }

func (c *curve) improves(p Point) bool {
	best, found := c.points[c.interval(p)]
	return !found || c.merit(p) > c.merit(best)
}

func (c *curve) put(p Point) {
	for c.points[c.interval(p)] = p; len(c.points) > mostPoints; {
		narrower := c.sorted()
		clear(c.points)
		c.shift++
		for _, q := range narrower {
			if c.improves(q) {
				c.points[c.interval(q)] = q
			}
		}
	}
}

func (c *curve) sorted() []Point {
	points := slices.AppendSeq([]Point{}, maps.Values(c.points))
	slices.SortFunc(points, func(a, b Point) int { return a.Time.Compare(b.Time) })
	return points
}

// Series returns a copy of what has been recorded, or nil for a nil Trace.
func (t *Trace) Series() (all []Series) {
	if t == nil {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, c := range t.curves {
		all = append(all, Series{Comparison: c.comparison.String(), Value: c.value.String(), Threshold: c.threshold.String(), Points: c.sorted()})
	}
	return all
}
