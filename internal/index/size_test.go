package index

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/testkit"
)

func TestASizerKnowsAboutWhatFiltersTake(t *testing.T) {
	const count = 60
	random := rand.New(rand.NewPCG(testkit.Seed(t), 0))
	// many joins copies of a format, each with a word of its own.
	many := func(copies int, format, separator string, letters int) string {
		parts := make([]string, copies)
		for i := range parts {
			word := []byte{'q'}
			for range letters {
				word = append(word, byte('a'+random.IntN(26)))
			}
			parts[i] = fmt.Sprintf(format, word)
		}
		return strings.Join(parts, separator)
	}
	for kind, filter := range map[string]func() string{
		"operands":    func() string { return many(400, "[k,neq,%s]", "", 5) },
		"names":       func() string { return many(200, "[%s,eq,1]", "", 5) },
		"deep names":  func() string { return many(20, "[%s"+strings.Repeat(".a", 15)+",eq,1]", "", 5) },
		"a list":      func() string { return "[k,in,(" + many(500, "%s", ",", 5) + ")]" },
		"exclusions":  func() string { return "[k,not in,(" + many(500, "%s", ",", 5) + ")]" },
		"substrings":  func() string { return "[k,str-contains,(" + many(400, "%s", ",", 5) + ")]" },
		"long ones":   func() string { return "[lower(k),not str-contains,(" + many(100, "%s", ",", 30) + ")]" },
		"a group":     func() string { return "{" + many(300, "[k,eq,%s]", "||", 5) + "}[n,eq,1]" },
		"expressions": func() string { return many(40, "[k,not matches,'(?i)%[1]s.*%[1]s']", "", 6) },
		"wildcards":   func() string { return many(40, "[k,not like,'*%[1]s?%[1]s*']", "", 6) },
		"readings":    func() string { return many(8, "[extract(k,'%s(.{9})'),eq,b]", "", 8) },
		"elements":    func() string { return "[k,has,{" + many(200, "[%s,eq,1]", "", 5) + "}]" },
	} {
		var sizer Sizer
		x, estimate, before := New(), 0, testkit.LiveBytes()
		for i := range count {
			pattern, err := language.Parse(filter())
			if err != nil {
				t.Fatalf("%s: %v", kind, err)
			}
			estimate += sizer.Bytes(pattern)
			x.Add(pattern.Filters[0], uint64(i))
		}
		sizer = Sizer{}
		taken := testkit.LiveBytes() - before
		if taken > estimate*5/4 || taken < estimate/5 {
			t.Errorf("%s: they take %d bytes, and the estimate is %d", kind, taken, estimate)
		}
		runtime.KeepAlive(x)
	}
}

func TestASuspendedListVacatesItsPlacesUntilItIsRemoved(t *testing.T) {
	x := New()
	for i := range 100 { // enough for the tree to branch
		x.Add(parse(t, fmt.Sprintf("[k,eq,other%d]", i)), uint64(i))
	}
	short, list := x.Add(parse(t, "[k,eq,a]"), 100), x.Add(parse(t, "[k,in,("+numbered("v%d", 0, 200)+")]"), 101)
	if x.Suspend(short); x.VacatedBytes() != 0 {
		t.Errorf("one equality vacates %d bytes", x.VacatedBytes())
	}
	if x.Suspend(list); x.VacatedBytes() < 100*entryBytes {
		t.Errorf("a list of 200 vacates %d bytes", x.VacatedBytes())
	}
	if x.Remove(list); x.VacatedBytes() != 0 {
		t.Errorf("%d bytes are still vacated", x.VacatedBytes())
	}
}
