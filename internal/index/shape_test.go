package index

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/language/languagetest"
	"github.com/tidings/tidings/internal/testkit"
)

// work counts the nodes, branches and entries that the last Match went through.
func (x *core) work() int {
	total := len(x.own.named)
	for _, at := range x.own.queue {
		n := x.nodes.at(at)
		total += 1 + int(n.entries.len+n.branches.len)
	}
	return total
}

func numbered(format string, from, to int) string {
	items := make([]string, 0, to-from)
	for i := from; i < to; i++ {
		items = append(items, fmt.Sprintf(format, i))
	}
	return strings.Join(items, ",")
}

func TestAPublicationMeetsFewFilters(t *testing.T) {
	const filters, mostWork = 10_000, 700
	for _, c := range []struct {
		filter, event string // the filter's format takes its number
		matches       int
	}{
		{"[id,eq,%d]", `{"id":77}`, 1},
		{"[id,eq,90071992550%05d]", `{"id":9007199255009001}`, 1},
		{"[name%d,eq,1]", `{"name77":1}`, 1},
		{"[name%d,isPresent]", `{"name77":[]}`, 1},
		{"[a.b.c,in,(x%d,y%[1]d,%[1]d)]", `{"a":{"b":[{"c":["x7","y7",8]}]}}`, 2},
		{"[n,>,%d]", `{"n":10}`, 10},
		{"[n,<,1700000%06d]", `{"n":1700000009990}`, 9},
		{"[n,>=,%d][n,<,%[1]d.5]", `{"n":77.25}`, 1},
		{"[t,after,17000%05d]", `{"t":"2023-11-14T22:13:25Z"}`, 5},
		{"[s,str-prefix,/a/long/common/start/%d/]", `{"s":"/a/long/common/start/77/x"}`, 1},
		{"[s,str-suffix,.%d.a.long.common.end]", `{"s":"x.77.a.long.common.end"}`, 1},
		{"[s,str-contains,user %d has failed]", `{"s":"the user 77 has failed again"}`, 1},
		{"[s,eq-ignore-case,Straße%d]", `{"s":"STRAẞE77"}`, 1},
		{`[s,matches,'(?i)\bcode-%d: \w+']`, `{"s":"a CODE-77: bad"}`, 1},
		{"[t,topic-filter,plant/%d/#]", `{"t":"plant/77"}`, 1},
		{"[t,topic-filter,(+/+/%d/+,a/%[1]d)]", `{"t":["a/b/77/c","a/7"]}`, 2},
		{"[ip,cidr,2001:%x::/32]", `{"ip":"2001:4d::1"}`, 1},
		{"[a.items,has,{[sku,eq,%d][n,>,1]}]", `{"a":{"items":[{"sku":7,"n":2},{"sku":8,"n":1}]}}`, 1},
		{"{[a,eq,%d] || [b,str-prefix,x%[1]d/]} not {[c,eq,1]}", `{"a":7,"b":"x8/y"}`, 2},
		{"[items,has,{[sku,eq,%d] || [code,eq,%[1]d]}]", `{"items":[{"sku":7},{"code":8}]}`, 2},
		{"[s,str-suffix,(.%d.exe,.%[1]d.dll)]", `{"s":"x.77.dll"}`, 1},
		{"[s,eq-ignore-case,(a%d,b%[1]d)]", `{"s":"B77"}`, 1},
		{"[ip,cidr,(2001:%x::/32,2002:%[1]x::/32)]", `{"ip":"2002:4d::1"}`, 1},
		{"[s,like,'*user %d has*f?iled']", `{"s":"the user 77 has failed"}`, 1},
		{`[s,matches,'(?i)(\\a%d|\\b%[1]d)\.exe$']`, `{"s":"c:\\B77.EXE"}`, 1},
		{`[s,matches,'(?i)[-/]x%d .*y|z%[1]d;']`, `{"s":"a /X77 by Z78;"}`, 2},
		{"[s,str-contains,9%06d]", `{"s":"1234567888889000077"}`, 1},
		{"[lower(a.b),str-contains,(<x%d>,<y%[1]d>)]", `{"a":{"b":"<X7><Y8>"}}`, 2},
		{"[lower(s),eq,a%d]", `{"s":"A77"}`, 1},
		{"[lower(s%d),eq,a]", `{"s77":"A"}`, 1},
		{"[lower(*),str-contains,<word%d>]", `{"a":[{"b":"a <WORD77>"}],"c":"d"}`, 1},
	} {
		t.Run(c.filter, func(t *testing.T) {
			m := newModel(t)
			for i := range filters {
				m.add(fmt.Sprintf(c.filter, i))
			}
			if matches := m.check(c.event); matches != c.matches || m.work() > mostWork {
				t.Errorf("%d matches, want %d; work %d, want at most %d", matches, c.matches, m.work(), mostWork)
			}
			for len(m.held) > 1 {
				m.remove(0)
			}
			m.check(c.event)
		})
	}
}

func TestIdenticalFilters(t *testing.T) {
	const filters = 100_000
	x, f := New(), parse(t, "[kind,eq,same][n,>,5]")
	handles := make([]Handle, filters)
	for i := range handles {
		handles[i] = x.Add(f, uint64(i))
	}
	if tags := x.Match([]byte(`{"kind":"other","n":6}`), nil); len(tags) > 0 || x.work() > 100 {
		t.Errorf("%d matches, with work %d", len(tags), x.work())
	}
	for _, h := range handles[:filters/2] {
		x.Remove(h)
	}
	if tags := x.Match([]byte(`{"kind":"same","n":6}`), nil); len(tags) != filters/2 {
		t.Errorf("%d matches", len(tags))
	}
}

func TestHugeArraysAndLists(t *testing.T) {
	m := newModel(t)
	for i := range 20 {
		m.add("[id,in,(" + numbered("%d", 3000*i, 3000*i+9998) + ")][kind,in,(a,b)]")
	}
	for i := range 100 {
		m.add(fmt.Sprintf("[id,eq,%d]", 1000*i))
	}
	if got := m.check(`{"kind":"a","id":9500}`); got != 4 || m.work() > 200 {
		t.Errorf("%d matches, with work %d", got, m.work())
	}
	if got := m.check(`{"kind":["a","b"],"id":[` + numbered("%d", 0, 20_000) + `]}`); got != 7+20 {
		t.Errorf("%d matches", got)
	}
}

func TestMatchDoesNotAllocate(t *testing.T) {
	r, m := testkit.Rand(t), newModel(t)
	var events [][]byte
	for _, name := range []string{"bounds", "ranges", "fragments", "lists"} {
		for range 500 {
			m.add(families[name].predicate(r, oneOf(r, "x", "y", "o.x")))
			events = append(events, []byte(families[name].event(r)))
		}
	}
	m.add("[x,cidr,10.0.0.0/8]")
	m.add("[x,after,2020-01-01]")
	events = append(events, []byte(`{"x":["10.1.2.3","::1","2021-01-01"]}`))
	m.wantNoAllocation(events)
}

func TestRemovalFreesEverything(t *testing.T) {
	r, m := testkit.Rand(t), newModel(t)
	m.add("[kept,eq,$X]") // or the index would simply drop its core
	for range 5000 {
		m.add(oneOf(r, languagetest.Filter(r), languagetest.RuleFilter(r)))
	}
	m.wantNothingLeft(r)
}

// wantNothingLeft removes all filters but the first, which must have no test.
func (m *model) wantNothingLeft(r *rand.Rand) {
	m.t.Helper()
	for len(m.held) > 1 {
		m.remove(1 + r.IntN(len(m.held)-1))
	}
	root := m.nodes.at(m.root)
	for what, left := range map[string]int{
		"names":           m.schema.root.childCount,
		"attributes":      len(m.schema.attributes),
		"readings":        len(m.schema.readings) + len(m.earlyReadings),
		"records":         m.recordCount - 1,
		"popularity":      int(slices.Max(m.popularity[:])),
		"columns":         len(m.schema.columns) - len(m.schema.vacant) - 1,
		"operands":        len(m.operands.byNumber) - len(m.operands.vacant),
		"expressions":     len(m.operands.expressions),
		"marks":           int(m.schema.marks) - len(m.schema.vacantMarks),
		"windows":         int(slices.Max(m.schema.literals.commonness[:])),
		"tiers":           len(slices.DeleteFunc(m.schema.literals.tiers, func(t *tier) bool { return t == nil })),
		"tunable filters": m.tunable,
		"branches":        int(root.branches.cap),
		"entries":         int(root.entries.len) - 1,
	} {
		if left != 0 {
			m.t.Errorf("%d %s are left", left, what)
		}
	}
}

func TestMemoryIsSmallAndSurvivesChurn(t *testing.T) {
	const filters = 10_000
	r, handles := testkit.Rand(t), make([]Handle, filters)
	before, x := testkit.LiveBytes(), New()
	add := func(i int) Handle {
		// Names and values move on, so what old filters used has to be freed.
		return x.Add(parse(t, fmt.Sprintf("[class,eq,order][tenant,eq,t%d][field%d,>,%d]", i/10, i/500, r.IntN(1000))), 0)
	}
	for i := range handles {
		handles[i] = add(i)
	}
	fresh := float64(testkit.LiveBytes() - before)
	for i := filters; i < 11*filters; i++ {
		x.Remove(handles[i%filters])
		handles[i%filters] = add(i)
	}
	churned := float64(testkit.LiveBytes() - before)
	if fresh > 400*filters || churned > 1.25*fresh || x.Len() != filters {
		t.Errorf("%.0f bytes a filter when fresh, and %.0f after churn", fresh/filters, churned/filters)
	}
}
