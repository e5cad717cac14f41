package language

import (
	"reflect"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/language/languagetest"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/testkit"
)

func TestARereaderAgreesWithTheParser(t *testing.T) {
	r := testkit.Rand(t)
	odd := []string{
		"[class,eq,historic][subclass,eq,a][_query_id,eq,1]", "['a,b',eq,1]", "['a,b,c',eq,1]", "[a,isPresent][b,eq,1]", "[a,neq,null]", "[*,eq,1]",
		"[a.'b',<,1e3];", "[ a , not eq , x y ] , [b,eq,'it''s']", "[a,eq,1] # [b,eq,2]", "[a,eq,#1]", "[a,eq,1] quiet 1s", "[a,eq,1] || [b,eq,2]",
		"[t,after,2026-01-01]", "[a,has,{[b,eq,1]}]", "[a,matches,'x+']", "[a,eq,1+2]",
	}
	var rereader Rereader
	at, reread := level.Latest, 0
	for range 30_000 {
		var text strings.Builder
		for range 1 + r.IntN(2) {
			text.WriteString([]string{languagetest.Filter(r), languagetest.RuleFilter(r), odd[r.IntN(len(odd))], "[a,eq,'1']"}[r.IntN(4)])
		}
		if r.IntN(500) == 0 {
			at = level.Level(r.IntN(int(level.Latest) + 1))
		}
		want, err := ParseAt(text.String(), at)
		if err != nil {
			continue
		}
		got, ok := rereader.AppendPredicates(make([]Predicate, 1), text.String(), at)
		if ok && (!want.Plain() || len(want.Filters) != 1 || !reflect.DeepEqual(Filter{Predicates: got[1:]}, *want.Filters[0])) || !ok && len(got) != 1 {
			t.Fatalf("%s at level %d gives %v, want %v", text.String(), at, got[1:], want)
		}
		if ok {
			reread++
		}
	}
	if reread < 1000 {
		t.Errorf("only %d were simple", reread)
	}
}
