package correlate

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/publication"
)

// reference finds the matches of a whole stream by trying everything, in the
// words of the language's description. It shares no code with the engine.
type reference struct {
	pattern *language.Pattern
	taken   []timed
	// omissions holds a gap for each publication that "by" leaves out.
	omissions []Output
	// readings holds the clock from each arrival until the next.
	readings []reading
	until    int64
	stopped  int64 // the clock when the input has ended
}

type timed struct {
	publication.Event
	at      int64
	arrival int // an index into readings
}

type reading struct {
	from  int64
	clock func(logTime int64) int64
}

// A fit gives publications, as indexes into taken, to the filters of one alternative.
type fit struct {
	choices        []int // the branch taken at each ||
	terms, members []int
	absences       []absence
	variables      map[int]bindingOf
}

type absence struct {
	node          *language.Node
	after, before int // after is -1 if it starts with the window, and before if it ends with it
}

type bindingOf struct {
	value publication.Value
	raw   []byte
}

// An ending says how far the end of the input takes the clock of "by".
type ending int

const (
	endOfRange ending = iota
	endOfFile
	runningOut
)

// referenceOutputs returns the matches of each clock in turn, and then the gaps.
func referenceOutputs(p *language.Pattern, events []publication.Event, until int64, end ending) (outputs []Output, stats Stats) {
	byClock := map[string][]publication.Event{}
	for _, e := range events {
		if key, ok := clockOf(p, e); ok {
			byClock[key] = append(byClock[key], e)
		}
	}
	var omissions []Output
	for _, key := range slices.Sorted(maps.Keys(byClock)) {
		r := &reference{pattern: p, until: until, stopped: until}
		if p.By == nil {
			for _, e := range events {
				r.taken = append(r.taken, timed{Event: e, at: e.Time})
			}
		} else {
			r.orderByOwnTime(byClock[key], end)
		}
		if p.Having != nil {
			outputs = append(outputs, r.deliverTurns()...)
		} else {
			outputs = append(outputs, r.deliver(r.completions())...)
		}
		omissions = append(omissions, r.omissions...)
	}
	for _, o := range omissions {
		stats.Late, stats.Unreadable, stats.Future = stats.Late+o.Late, stats.Unreadable+o.Unreadable, stats.Future+o.Future
	}
	if p.Level >= level.Rules {
		outputs = append(outputs, gapsFor(omissions, until)...)
	}
	return outputs, stats
}

// clockOf names a publication's clock. Generated patterns choose it by "k".
func clockOf(p *language.Pattern, e publication.Event) (key string, ok bool) {
	if p.By == nil || len(p.By.Per) == 0 {
		return "", true
	}
	v := publication.ValueOf(publication.Field(e.Data, "k"))
	return v.String(), v.Kind() != publication.Null
}

// gapsFor reports the first omission at once, and the others no sooner than a
// minute after the last gap, or when the input ends.
func gapsFor(omissions []Output, until int64) (gaps []Output) {
	slices.SortFunc(omissions, func(a, b Output) int { return cmp.Compare(a.FirstPosition, b.FirstPosition) })
	for _, o := range omissions {
		if len(gaps) == 0 {
			gaps = append(gaps, o)
		} else if g := &gaps[len(gaps)-1]; o.Time < g.Time {
			g.LastPosition, g.Late, g.Unreadable, g.Future = o.LastPosition, g.Late+o.Late, g.Unreadable+o.Unreadable, g.Future+o.Future
		} else {
			o.Time = max(o.Time, g.Time+60*second)
			gaps = append(gaps, o)
		}
	}
	for i := range gaps {
		gaps[i].Time = min(gaps[i].Time, until)
		gaps[i].MatchTime = gaps[i].Time
	}
	return gaps
}

func (r *reference) omit(e publication.Event, cause Output) {
	cause.Gap, cause.Time, cause.FirstPosition, cause.LastPosition = "left out", e.Time, e.Position, e.Position
	r.omissions = append(r.omissions, cause)
}

func (r *reference) orderByOwnTime(events []publication.Event, end ending) {
	by, greatest, latest := r.pattern.By, int64(math.MinInt64), int64(math.MinInt64)
	clock := func(int64) int64 { return math.MinInt64 }
	for _, e := range events {
		instant, ok := time.Time{}, false
		if raw := by.Path.Single(e.Data); raw != nil {
			instant, ok = publication.ValueOf(raw).Instant()
		}
		if ok && instant.UnixNano() <= e.Time+60*second {
			latest = max(latest, instant.UnixNano())
		}
		if termsOf(r.pattern)(e) == nil {
			continue
		}
		if !ok {
			r.omit(e, Output{Unreadable: 1})
			continue
		}
		at, before := instant.UnixNano(), clock(e.Time)
		if at > e.Time+60*second {
			r.omit(e, Output{Future: 1})
			continue
		}
		if at < before {
			r.omit(e, Output{Late: 1})
		} else {
			r.taken = append(r.taken, timed{e, at, len(r.readings)})
		}
		if at > greatest {
			greatest = at
			clock = func(logTime int64) int64 {
				moved := at
				if idleFrom := e.Time + int64(by.Idle); by.Idle != language.Never && logTime > idleFrom {
					moved += logTime - idleFrom
				}
				return max(before, min(moved, logTime)-int64(by.Late))
			}
		}
		r.readings = append(r.readings, reading{e.Time, clock})
	}
	r.stopped = max(clock(r.until), [...]int64{endOfRange: greatest, endOfFile: latest, runningOut: math.MaxInt64}[end])
	slices.SortStableFunc(r.taken, func(a, b timed) int { return cmp.Compare(a.at, b.at) })
}

// logTimeOf returns when the clock first read at least t, from an arrival on.
func (r *reference) logTimeOf(t int64, arrival int) int64 {
	if r.pattern.By == nil {
		return t
	}
	for i := arrival; i < len(r.readings); i++ {
		from, to := r.readings[i].from, r.until
		if i+1 < len(r.readings) {
			to = r.readings[i+1].from
		}
		if clock := r.readings[i].clock; clock(to) >= t {
			return from + int64(sort.Search(int(to-from), func(d int) bool { return clock(from+int64(d)) >= t }))
		}
	}
	return r.until
}

func (r *reference) fits(n *language.Node) (all []fit) {
	switch n.Kind {
	case language.NodeFilter:
		for i, e := range r.taken {
			if r.pattern.Filters[n.Term].Matches(e.Data) {
				all = append(all, fit{terms: []int{n.Term}, members: []int{i}})
			}
		}
		return all
	case language.NodeOr:
		for choice, child := range n.Children {
			for _, f := range r.fits(child) {
				f.choices = append([]int{choice}, f.choices...)
				all = append(all, f)
			}
		}
		return all
	case language.NodeRepeat:
		return r.combine(slices.Repeat(n.Children, n.Count), true)
	default:
		return r.combine(n.Children, n.Kind == language.NodeSequence)
	}
}

func (r *reference) combine(children []*language.Node, ordered bool) []fit {
	var opening, absent []*language.Node
	for ; children[0].Kind == language.NodeNot; children = children[1:] {
		opening = append(opening, children[0].Children[0])
	}
	all := r.fits(children[0])
	for _, child := range children[1:] {
		if child.Kind == language.NodeNot {
			absent = append(absent, child.Children[0])
			continue
		}
		var joined []fit
		rights := r.fits(child)
		for _, a := range all {
			for _, b := range rights {
				if after, before := slices.Max(a.members), slices.Min(b.members); !ordered || after < before {
					joined = append(joined, fit{
						choices: slices.Concat(a.choices, b.choices), terms: slices.Concat(a.terms, b.terms),
						members:  slices.Concat(a.members, b.members),
						absences: slices.Concat(a.absences, b.absences, absences(absent, after, before)),
					})
				}
			}
		}
		all, absent = joined, nil
	}
	for i, f := range all {
		all[i].absences = slices.Concat(f.absences, absences(opening, -1, slices.Min(f.members)), absences(absent, slices.Max(f.members), -1))
	}
	return all
}

func absences(nodes []*language.Node, after, before int) (all []absence) {
	for _, n := range nodes {
		all = append(all, absence{n, after, before})
	}
	return all
}

// satisfy returns the variables with which publications pass their filters, or nil.
func (r *reference) satisfy(known map[int]bindingOf, terms, members []int) map[int]bindingOf {
	variables := map[int]bindingOf{}
	for v, b := range known {
		variables[v] = b
	}
	for _, binding := range []bool{true, false} {
		for i, term := range terms {
			data := r.taken[members[i]].Data
			for _, p := range r.pattern.Filters[term].Predicates {
				if p.Variable == nil {
					continue
				}
				_, bound := variables[p.Variable.Index]
				if binding && !bound && p.Binds() {
					if value, ok := p.Bind(data); ok {
						variables[p.Variable.Index] = bindingOf{value, p.Path.Single(data)}
					}
				} else if !binding && !p.HoldsWith(data, p.OperandWith(r.valuesOf(variables))) {
					return nil
				}
			}
		}
	}
	return variables
}

func (r *reference) valuesOf(variables map[int]bindingOf) []publication.Value {
	values := make([]publication.Value, len(r.pattern.Variables))
	for v, b := range variables {
		values[v] = b.value
	}
	return values
}

func (r *reference) violated(f fit, a absence, deadline int64) bool {
	return slices.ContainsFunc(r.fits(a.node), func(b fit) bool {
		i := b.members[0]
		inside := i > a.after && (i < a.before || a.before < 0 && r.taken[i].at <= deadline)
		if a.after < 0 {
			inside = inside && r.taken[i].at >= r.taken[slices.Max(f.members)].at-int64(r.pattern.Within)
		}
		return inside && r.satisfy(f.variables, b.terms, b.members) != nil
	})
}

type completion struct {
	fit
	set  []int
	at   int64
	rank int // the publication that completes it; for an absence, after them all
}

func (r *reference) completions() (all []completion) {
	for _, f := range r.fits(r.pattern.Root) {
		set := slices.Compact(slices.Sorted(slices.Values(f.members)))
		last := set[len(set)-1]
		c := completion{set: set, at: r.taken[last].at, rank: last}
		deadline := r.taken[set[0]].at + int64(r.pattern.Within)
		if r.pattern.Within > 0 && c.at > deadline {
			continue
		}
		if slices.ContainsFunc(f.absences, func(a absence) bool { return a.before < 0 }) {
			if c.at, c.rank = deadline, len(r.taken); r.stopped <= deadline {
				continue
			}
		}
		f.variables = r.satisfy(nil, f.terms, f.members)
		if f.variables != nil && !slices.ContainsFunc(f.absences, func(a absence) bool { return r.violated(f, a, deadline) }) {
			c.fit = f
			all = append(all, c)
		}
	}
	slices.SortFunc(all, func(a, b completion) int {
		return cmp.Or(cmp.Compare(a.at, b.at), a.rank-b.rank, slices.Compare(a.set, b.set),
			slices.Compare(a.choices, b.choices), slices.Compare(a.members, b.members))
	})
	return all
}

func (r *reference) deliver(completions []completion) (outputs []Output) {
	considered, used, lastDelivered := map[string]bool{}, map[int]bool{}, map[string]int64{}
	for _, c := range completions {
		if considered[fmt.Sprint(c.set)] || slices.ContainsFunc(c.set, func(i int) bool { return used[i] }) {
			continue
		}
		considered[fmt.Sprint(c.set)] = true
		for _, i := range c.set {
			used[i] = r.pattern.Once
		}
		var key string
		for v := range r.pattern.Variables {
			if len(r.pattern.Per) == 0 || slices.Contains(r.pattern.Per, v) {
				key += c.variables[v].value.String() + ","
			}
		}
		if at, ok := lastDelivered[key]; !ok || c.at-at >= int64(r.pattern.Quiet) {
			lastDelivered[key] = c.at
			outputs = append(outputs, r.output(c))
		}
	}
	return outputs
}

func (r *reference) output(c completion) Output {
	o := Output{MatchTime: c.at, Time: r.logTimeOf(c.at+1, 0), Window: int64(r.pattern.Within)}
	if c.rank < len(r.taken) {
		o.Time, o.Window = r.logTimeOf(c.at, r.taken[c.rank].arrival), 0
	}
	for _, i := range c.set {
		o.Events = append(o.Events, r.taken[i].Event)
	}
	var members []string
	for v, name := range r.pattern.Variables {
		if b, ok := c.variables[v]; ok {
			members = append(members, fmt.Sprintf("%q:%s", name, strings.NewReplacer("1.0", "1", `\u0031`, "1").Replace(string(b.raw))))
		}
	}
	if members != nil {
		o.Variables = []byte("{" + strings.Join(members, ",") + "}")
	}
	return o
}
