package index

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// checkOverflows has the room for readings run out at several points.
func (m *model) checkOverflows(data []byte, want []uint64) {
	m.t.Helper()
	if m.core == nil || len(m.parsed) == 0 {
		return
	}
	defer func() { m.derivedLimit = maxDerivedBytes }()
	want = slices.Sorted(slices.Values(want))
	needed := m.own.event.derivedBytes()
	for _, m.derivedLimit = range []int{-1, needed / 2, needed * 7 / 8} {
		if got := m.Match(data, nil); !slices.Equal(slices.Sorted(slices.Values(got)), want) {
			m.t.Fatalf("with room for %d of %d bytes, %s matched %v, not %v", m.derivedLimit, needed, data, got, want)
		}
	}
}

func TestWithoutAMeterReadingsTakeBoundedMemory(t *testing.T) {
	const filters, textBytes = 48, 1<<20 - 100
	json := `{"kind":"a","s":"` + strings.Repeat("x", textBytes) + `7"}`
	for _, form := range []string{`[%s,str-suffix,'%d']`, `[kind,eq,a] not {[%s,str-suffix,'%d']}`} {
		m := newModel(t)
		for i := range filters {
			name := "s"
			for bit := range 6 {
				name = []string{"first", "text"}[i>>bit&1] + "(" + name + ")"
			}
			m.add(fmt.Sprintf(form, name, 7+i%2))
		}
		m.own.begin([]byte(json))
		m.own.search()
		m.own.verify(nil)
		if took := m.own.event.derivedBytes(); took > maxDerivedBytes+3*textBytes {
			t.Errorf("%s: the columns took %d bytes", form, took)
		}
		if got := m.check(`{"kind":"a","s":"7"}`); got != filters/2 {
			t.Errorf("%s: %d match after a publication that was given up", form, got)
		}
		tags := m.MatchAhead([][]byte{[]byte(json)}, 0)[0].Tags
		if want := m.Match([]byte(`{"kind":"a","s":"7"}`), nil); !slices.Equal(slices.Sorted(slices.Values(tags)), slices.Sorted(slices.Values(want))) {
			t.Errorf("%s matches %v, want %v", form, tags, want)
		}
	}
}

func TestParsedFiltersAreKeptOnlyWhereTheyMayBeNeeded(t *testing.T) {
	plain, metered := newModel(t), &model{Index: NewMetered(), t: t}
	for _, text := range []string{"[length(s),>,1]", "[lower(s),eq,a]", "[s,eq,a]"} {
		plain.add(text)
		metered.add(text)
	}
	if len(plain.parsed) != 1 || len(metered.parsed) != 0 {
		t.Errorf("%d are kept, and %d under a meter", len(plain.parsed), len(metered.parsed))
	}
	if plain.remove(0); len(plain.parsed) != 0 {
		t.Error("one is kept after its removal")
	}
}
