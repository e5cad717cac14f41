package publication

import (
	"regexp"
	"regexp/syntax"
	"testing"

	"github.com/tidings/tidings/internal/testkit"
)

func TestEveryMatchHasTheClue(t *testing.T) {
	r, ruledOut := testkit.Rand(t), 0
	some := func(most int, pieces ...string) (text string) {
		for range r.IntN(most + 1) {
			text += pieces[r.IntN(len(pieces))]
		}
		return text
	}
	for range 3000 {
		source := some(4, "(?i)", "^", "a", "Sk", "k@", "é", "[Kk]", "(sk)+", "(ak)?", "(ak){0,2}", "(aK){1,2}", "(a|sk)", ".", `\x{d800}`, "\ufffd")
		tree, err := syntax.Parse(source, syntax.Perl)
		if err != nil {
			t.Fatal(err)
		}
		clue, re := ClueOf(tree), regexp.MustCompile(source)
		for range 30 {
			if text := some(6, "a", "A", "k", "K", "\u212a", "s", "S", "ſ", "@", "`", "é", "É", "\ufffd"); !clue.mayBeIn(text) {
				if ruledOut++; re.MatchString(text) {
					t.Fatalf("%q matches %q, which lacks %+v", source, text, clue)
				}
			}
		}
	}
	if ruledOut < 10_000 {
		t.Errorf("only %d texts were ruled out", ruledOut)
	}
}
