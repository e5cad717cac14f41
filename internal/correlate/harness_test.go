package correlate

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/bodies"
	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/publication"
)

const (
	second = int64(time.Second)
	epoch  = 1_700_000_000 * second
)

// shorthand spells out the filters of the tests: A(k=K) is {[t,eq,A][k,eq,$K]}.
func shorthand(text string) string {
	return filterShorthand.ReplaceAllStringFunc(text, func(filter string) string {
		var b strings.Builder
		fmt.Fprintf(&b, "{[t,eq,%c]", filter[0])
		for _, p := range predicateShorthand.FindAllStringSubmatch(filter, -1) {
			fmt.Fprintf(&b, "[%s,%s,$%s]", p[1], p[2], p[3])
		}
		return b.String() + "}"
	})
}

func parse(t testing.TB, text string) *language.Pattern {
	t.Helper()
	return parseAt(t, text, level.Latest)
}

func parseAt(t testing.TB, text string, at level.Level) *language.Pattern {
	t.Helper()
	p, err := language.ParseAt(text, at)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return p
}

func termsOf(p *language.Pattern) func(publication.Event) []int {
	return func(e publication.Event) (terms []int) {
		for i, f := range p.Filters {
			if f.Matches(e.Data) {
				terms = append(terms, i)
			}
		}
		return terms
	}
}

// A driver runs one subscription as a broker would.
type driver struct {
	testing.TB
	engine   *Engine
	pattern  *language.Pattern
	input    Input
	borrowed []byte
	outputs  []Output
	now      int64
	position uint64
}

func newDriver(t testing.TB, p *language.Pattern) *driver {
	return &driver{TB: t, engine: New(p, nil), pattern: p, now: epoch}
}

func subscribe(t testing.TB, text string) *driver {
	t.Helper()
	return newDriver(t, parse(t, shorthand(text)))
}

// offer lends the engine a publication's bytes, and then spoils them.
func (d *driver) offer(e publication.Event) {
	d.now, d.position = e.Time, e.Position
	terms := termsOf(d.pattern)(e)
	if terms == nil {
		return
	}
	d.borrowed = append(append(d.borrowed[:0], e.Data...), e.Origin...)
	e.Data, e.Origin = d.borrowed[:len(e.Data)], d.borrowed[len(e.Data):]
	d.input.Reset(e)
	d.input.MarkLast()
	d.outputs = d.engine.Offer(&d.input, terms, d.outputs)
	clear(d.borrowed)
}

// publish offers a publication of one type, with more members if a format is given.
func (d *driver) publish(kind string, format string, args ...any) {
	if format != "" {
		format = "," + format
	}
	data := fmt.Appendf(nil, `{"t":"`+kind+`"`+format+`}`, args...)
	d.offer(publication.Event{Position: d.position + 1, Time: d.now, Data: data})
}

func (d *driver) advance(now int64) {
	d.Helper()
	d.now, d.outputs = now, d.engine.Advance(now, d.outputs)
	if due, ok := d.engine.Due(); ok && due <= now {
		d.Fatalf("after Advance(%d), Due is %d", now, due)
	}
}

func (d *driver) wait(duration time.Duration) {
	d.Helper()
	d.advance(d.now + int64(duration))
}

func (d *driver) finish(until int64) { d.outputs = d.engine.Finish(until, d.outputs) }

func (d *driver) change(next *language.Pattern) {
	d.advance(d.now)
	d.pattern = next
	d.engine, d.outputs = d.engine.Change(next, d.now, termsOf(next), d.outputs)
}

func (d *driver) changeTo(text string) {
	d.Helper()
	d.change(parse(d, shorthand(text)))
}

func (d *driver) restart() {
	d.Helper()
	state := d.engine.AppendState(nil, nil)
	restored, err := Restore(d.pattern, state, nil, nil)
	if err != nil {
		d.Fatal(err)
	}
	clear(state)
	d.engine = restored
}

// restartByReference is restart as a snapshot does it. The old engine must leave the pool empty.
func (d *driver) restartByReference() {
	d.Helper()
	refs, table := &bodies.References{}, &bodies.Table{ByReference: true}
	state := d.engine.AppendState(nil, refs)
	for _, e := range refs.TakeNew() {
		var w codec.Writer
		bodies.WriteBody(&e, &w)
		table.Add(codec.NewReader(w))
	}
	stats, pool := d.engine.Stats(), d.engine.memory.pool
	if d.engine.Close(); pool != nil && pool.HeldBytes() != 0 {
		d.Fatalf("%s left %d bytes in its pool", d.pattern, pool.HeldBytes())
	}
	restored, err := Restore(d.pattern, state, bodies.NewPool(), table)
	if err != nil {
		d.Fatal(err)
	}
	if d.engine = restored; restored.Stats() != stats {
		d.Fatalf("%s counted %+v, and after a restart %+v", d.pattern, stats, restored.Stats())
	}
}

func positions(o Output) (all []uint64) {
	for _, e := range o.Events {
		all = append(all, e.Position)
	}
	return all
}

// expect checks the outputs since it was last called, such as "[1 2] gap[3 4]".
func (d *driver) expect(want string) {
	d.Helper()
	var got []string
	for _, o := range d.outputs {
		if o.Gap != "" {
			got = append(got, fmt.Sprintf("gap[%d %d]", o.FirstPosition, o.LastPosition))
		} else {
			got = append(got, fmt.Sprint(positions(o)))
		}
	}
	if d.outputs = nil; strings.Join(got, " ") != want {
		d.Fatalf("%s:\n got %.300s\nwant %.300s", d.pattern, strings.Join(got, " "), want)
	}
}

func (d *driver) expectHolding(want int) {
	d.Helper()
	if got := d.engine.Stats().Holding; got != want {
		d.Fatalf("%s holds %d publications, want %d", d.pattern, got, want)
	}
}

var (
	filterShorthand    = regexp.MustCompile(`\b[A-E](\([^)]*\)|\b)`)
	predicateShorthand = regexp.MustCompile(`([a-z]+)(=|!=|<|>)([F-Z])`)
)
