package index

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/tidings/tidings/internal/language/languagetest"
	"github.com/tidings/tidings/internal/testkit"
)

func TestAPreviewCountsOnlyForTheFiltersThatItSaw(t *testing.T) {
	r, m := testkit.Rand(t), newModel(t)
	for i := range 500 {
		m.add(oneOf(r, languagetest.RuleFilter(r), fmt.Sprintf("[a,>,%d][b,eq,x]", i%7)))
	}
	var publications [][]byte
	for range 100 {
		publications = append(publications, languagetest.RulePublication(r))
	}
	used, refused := 0, 0
	for range 60 {
		m.meanWork.Store(minShareWork)
		m.toSkip.Store(0)
		var (
			previews [3]*Preview
			running  sync.WaitGroup
		)
		for i := range previews {
			running.Go(func() { previews[i] = m.Preview(publications, 0) })
		}
		m.Match(publications[r.IntN(len(publications))], nil) // which teaches prefilters
		if r.IntN(2) == 0 {
			m.remove(r.IntN(len(m.held)))
			m.add(languagetest.RuleFilter(r))
		}
		running.Wait()
		if r.IntN(4) == 0 {
			m.add("[nothing,isAbsent]")
		}
		for _, p := range slices.DeleteFunc(previews[:], func(p *Preview) bool { return p == nil }) {
			results := m.Results(p)
			for i, result := range results {
				if want := m.Match(publications[i], nil); !slices.Equal(slices.Sorted(slices.Values(result.Tags)), slices.Sorted(slices.Values(want))) {
					t.Fatalf("%s matches %v, want %v", publications[i], result.Tags, want)
				}
			}
			used, refused = used+min(len(results), 1), refused+1-min(len(results), 1)
			p.Recycle()
		}
	}
	if used == 0 || refused == 0 {
		t.Errorf("%d previews were used, and %d refused", used, refused)
	}
}

func TestFewPreviewsAreTriedWhileFiltersKeepChanging(t *testing.T) {
	const requests = 170
	m, tried := newModel(t), 0
	m.add("[a,eq,1]")
	for range requests {
		m.meanWork.Store(minShareWork)
		p := m.Preview([][]byte{[]byte(`{"a":1}`)}, 0)
		if m.add("[a,eq,1]"); p != nil {
			if tried++; m.Results(p) != nil {
				t.Fatal("a preview outlived a change")
			}
		}
	}
	if tried != requests/(skippedPreviews+1) {
		t.Errorf("%d of %d were tried", tried, requests)
	}
}
