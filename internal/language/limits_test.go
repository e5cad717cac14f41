package language

import (
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/level"
)

func TestSlowExpressionsCountTogetherWhereverTheyStand(t *testing.T) {
	const slow, limit = `'\pL\pL\pL\pL'`, 1_000_000
	for _, form := range []string{
		"[a,matches,@]", "[a,not matches,@]", "[a,has,{[b,matches,@]}]", "[a,eq,1] not {[b,matches,@]}", "[extract(a,@),eq,1]",
		"[lower(extract(a,@)),eq,$X]", "[a,eq,$HOME/2][b,matches,@]",
		// The parser backs up from these, and takes the name for a key.
		"[extract('a,in,(x',@)]", `[extract('a,in,(x','\pL\pL\pL\pL(')]`,
	} {
		one := strings.ReplaceAll(form, "@", slow)
		if _, err := ParseWithin(one, level.Latest, limit); err != nil {
			t.Errorf("%s: %v", one, err)
		}
		many := strings.Repeat("{"+one+"} || ", 9) + "{" + one + "}"
		if _, err := ParseWithin(many, level.Latest, limit); err == nil || !strings.Contains(err.Error(), "too long to compile") {
			t.Errorf("ten of %s: got %v", one, err)
		}
		if p, err := Parse(many); err != nil || p.RegexpCost.Work <= limit {
			t.Errorf("ten of %s, with no limit: got %v", one, err)
		}
	}
}

// The second would be a syntax error, if it were parsed.
func TestAnExpressionIsRefusedBeforeItTakesTheTime(t *testing.T) {
	slow := `(?i)` + strings.Repeat(`[b-\x{1e900}]`, 600)
	for _, expression := range []string{slow, slow + "("} {
		if _, err := ParseWithin("[a,matches,'"+expression+"']", level.Latest, MaxRegexpWork); err == nil || !strings.Contains(err.Error(), "too long to compile") {
			t.Errorf("got %v", err)
		}
	}
	if _, ok := ParseName("extract(a,'" + slow + "')"); ok {
		t.Error("it is taken in a name")
	}
	if path, ok := ParseName(`extract(a,'(?i)[\pL\pN]+')`); !ok || path.Reading == nil {
		t.Error("a name cannot have a class")
	}
}
