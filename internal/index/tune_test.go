package index

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidings/tidings/internal/language/languagetest"
	"github.com/tidings/tidings/internal/testkit"
)

// mixedFilter has literals beside every other kind of test.
func mixedFilter(r *rand.Rand) string {
	return oneOf(r, guardedFilter(r), guardedFilter(r), languagetest.RuleFilter(r),
		guardedFilter(r)+oneOf(r, "[x,isPresent]", "[x,in,(a,b,1)]", "[n,not >,1]", "[t,str-contains,x]"),
		"{"+guardedFilter(r)+" || "+guardedFilter(r)+"}",
		"[x,eq,null][extract(s,'[a-z]+.'),str-contains,('o','uick')]"+guardedFilter(r))
}

func mixedEvent(r *rand.Rand) string {
	return oneOf(r, guardedEvent(r, 3), guardedEvent(r, 3), ruleEvent(r))
}

func TestAgreesWhileItIsTuned(t *testing.T) {
	r, m := testkit.Rand(t), newModel(t)
	m.add("[kept,eq,$X]")
	for range 300 {
		m.add(mixedFilter(r))
	}
	for range 3 * roundSamples {
		m.remove(1 + r.IntN(len(m.held)-1))
		m.add(mixedFilter(r))
		m.untilSample = 0
		m.check(mixedEvent(r))
	}
	if m.moves == 0 {
		t.Error("no filter was moved")
	}
	if m.wantNothingLeft(r); m.tuner != nil || m.schema.literals.frequencies != nil {
		t.Error("the samples are kept")
	}
}

// Samples lead to few of the plans that there are. So this one makes up the shares, and adopts whatever comes of them.
func TestAgreesUnderAnyPlan(t *testing.T) {
	r, m := testkit.Rand(t), newModel(t)
	m.add("[kept,eq,$X]")
	for range 300 {
		m.add(mixedFilter(r))
	}
	matches := 0
	for range 300 {
		for range 10 {
			h := m.header(ref(m.held[r.IntN(len(m.held))].handle))
			plan := slices.Clone(h.tests())
			m.forgetPlan(plan)
			m.eachEarlyLiteral(plan, func(d *dictionary, number ref) { d.at(number).measured = uint16(r.IntN(1 << r.IntN(17))) })
			m.deferLiterals(plan, r.Float32()*r.Float32())
			m.adopt(h, plan)
		}
		matches += m.check(mixedEvent(r))
	}
	if m.wantNothingLeft(r); matches < 1000 {
		t.Errorf("only %d matches", matches)
	}
}

const twoSidedRules = 200

// twoSided returns filters with two literals that look equally rare.
func twoSided(t *testing.T) *model {
	m := newModel(t)
	for i := range twoSidedRules {
		m.add(fmt.Sprintf("[left,str-contains,'<left %03d>'][right,str-contains,'<rite %03[1]d>']", i))
	}
	return m
}

// oneSided returns publications that have ten literals of one side. One in a hundred also has one of the other, and matches.
func oneSided(r *rand.Rand, side string, count int) (publications [][]byte) {
	for range count {
		texts := map[string]string{}
		for i := range 10 {
			number := r.IntN(twoSidedRules)
			for _, name := range []string{"left", "rite"} {
				if name == side || i == 0 && r.IntN(100) == 0 {
					texts[name] += fmt.Sprintf("<%s %03d>", name, number)
				}
			}
		}
		publications = append(publications, fmt.Appendf(nil, `{"left":%q,"right":%q}`, texts["left"], texts["rite"]))
	}
	return publications
}

func TestGuardsFollowTheStream(t *testing.T) {
	for name, match := range map[string]func(*model, [][]byte){
		"singly": func(m *model, batch [][]byte) {
			for _, data := range batch {
				m.Match(data, nil)
			}
		},
		"ahead": func(m *model, batch [][]byte) { m.MatchAhead(batch, 0) },
		"in previews": func(m *model, batch [][]byte) {
			m.meanWork.Store(minShareWork)
			p := m.Preview(batch, 0)
			m.Results(p)
			p.Recycle()
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, m := testkit.Rand(t), twoSided(t)
			// candidates returns the mean over fresh publications, which are not sampled.
			candidates := func(side string) (mean float64) {
				for _, data := range oneSided(r, side, 100) {
					m.own.match(data, nil)
					mean += float64(m.own.candidateCount()) / 100
				}
				m.crew.teams[0].forgetLessons()
				return mean
			}
			for _, side := range []string{"left", "rite"} {
				if before := candidates(side); before < 8 {
					t.Fatalf("%.1f candidates on the %s before tuning", before, side)
				}
				// The second time, the first stream's samples have to be outweighed.
				for batches := 0; candidates(side) > 0.5; batches++ {
					if match(m, oneSided(r, side, 1000)); batches > 500 {
						t.Fatalf("still %.1f candidates on the %s", candidates(side), side)
					}
				}
			}
		})
	}
}

func TestTuningComesToRest(t *testing.T) {
	r, m := testkit.Rand(t), twoSided(t)
	for _, data := range oneSided(r, "left", 8*roundSamples) {
		m.sample(data)
	}
	if wait := m.sample([]byte(`{}`)); m.moves > twoSidedRules || wait < maxInterval/2 {
		t.Errorf("%d moves, and %d publications until the next sample", m.moves, wait)
	}
}

func TestAnIndexWithoutChoicesTakesNoSamples(t *testing.T) {
	m := newModel(t)
	for i := range 500 {
		m.add(fmt.Sprintf("[n,eq,%d][s,str-contains,('a%[1]d','b%[1]d')]", i))
	}
	for range 2 * firstSample {
		m.Match([]byte(`{"n":1,"s":"a1"}`), nil)
	}
	if m.tuner != nil {
		t.Error("it has a tuner")
	}
}

func TestACostlySampleIsCutShortAndPutsTheNextOff(t *testing.T) {
	m := twoSided(t)
	for i := range 200 {
		m.add(fmt.Sprintf("[extract(left,'x{0,%d}y'),str-contains,xy]", i+1))
	}
	wait := m.sample([]byte(`{"left":"` + strings.Repeat("x", maxSampleBytes/2) + `"}`))
	if samples := m.tuner.frequencies.samples; samples > 0 || wait < maxSampleWork/workPerPublication || wait > maxInterval {
		t.Errorf("%d samples were counted, and %d publications come before the next", samples, wait)
	}
}

func TestAPreviewOutlastsTuning(t *testing.T) {
	r, m := testkit.Rand(t), newModel(t)
	for range 500 {
		m.add(guardedFilter(r) + fmt.Sprintf("[n,>,%d][k,<,%d]", r.IntN(5), r.IntN(5)))
	}
	publications := make([][]byte, 20)
	for range 40 {
		for i := range publications {
			publications[i] = fmt.Appendf(nil, `{"n":%d,"k":%d,%s`, r.IntN(6), r.IntN(6)-1, guardedEvent(r, 3)[1:])
		}
		m.meanWork.Store(minShareWork)
		var (
			previews [2]*Preview
			running  sync.WaitGroup
		)
		for i := range previews {
			running.Go(func() { previews[i] = m.Preview(publications, 0) })
		}
		for _, data := range publications {
			m.sample(data)
		}
		running.Wait()
		for _, p := range slices.DeleteFunc(previews[:], func(p *Preview) bool { return p == nil }) {
			results := m.Results(p)
			if len(results) == 0 {
				t.Fatal("a preview was in vain")
			}
			for i, result := range results {
				if want := m.Match(publications[i], nil); !slices.Equal(slices.Sorted(slices.Values(result.Tags)), slices.Sorted(slices.Values(want))) {
					t.Fatalf("%s matches %v, want %v", publications[i], result.Tags, want)
				}
			}
			p.Recycle()
		}
		m.check(string(publications[0]))
	}
	if m.moves == 0 {
		t.Error("no filter was moved")
	}
}
