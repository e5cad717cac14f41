package language

import "testing"

func TestExplainRules(t *testing.T) {
	data := mustPublish(t, `{"n":2,"z":0,"f":"Run.EXE","log":"{\"a\":1}","tags":["a","b"]}`)
	for _, c := range []struct {
		filter string
		holds  bool
		reason string
	}{
		{"{[n,=,1] || [x,=,1]}", false, "no choice holds: (1) `n` is the number 2, which is not 1; (2) `x` is missing"},
		{"{[n,=,1] || [n,=,2][z,<,1]}", true, "choice 2 holds: `n` is the number 2, and `z` is the number 0"},
		{"not {[n,=,2]}", false, "what is in the braces holds, which \"not\" rules out: `n` is the number 2"},
		{"not {[x,=,2]}", true, "what is in the braces does not hold: `x` is missing"},
		{"[f,str-suffix,(.exe,.dll)]", false, "`f` is the text \"Run.EXE\", which is not text that ends with \".exe\" or \".dll\""},
		{"[n,str-suffix,(1,2)]", false, "`n` is the number 2, not text"},
		{"[lower(f),str-suffix,(.dll,.EXE)]", true, "`lower(f)` is the text \"run.exe\", which is text that ends with \".exe\""},
		{"[f,not like,(x*,R*)]", false, "`f` is the text \"Run.EXE\", which is ruled out as text that fits \"R*\" from end to end"},
		{"[*,=,b]", true, "`*` has 6 values (2, 0, \"Run.EXE\", ...), among them the text \"b\""},
		{"[lower(F),=,x]", false, "`lower(F)` has no value, as `F` is missing (letter case counts, and there is \"f\")"},
		{"[hour(f),>,1]", false, "`hour(f)` has no value, as `f` is the text \"Run.EXE\", and hour reads only an instant"},
		{"[json(log).b,=,1]", false, "`json(log).b` has no value, as `log` is the text \"{\\\"a\\\":1}\", and its JSON has nothing at `b`"},
		{"[n,=,$N][z,>,$N*2]", false, "`z` is the number 0, and $N * 2 is 4"},
		{"[f,=,$F][z,>,$F*2]", false, "$F is the text \"Run.EXE\", so $F * 2 cannot be computed"},
		{"[z,=,$Z][n,>,1/$Z]", false, "1 / $Z has no result, as after a division by zero"},
		{"[x,=,$X] -> [n,>,$X+1]", true, "`n` is the number 2; the outcome depends on the value that $X gets in a match"},
		{"[x,=,$X] -> [f,neq,$X+1]", false, "`f` is the text \"Run.EXE\", but $X + 1 is compared only with numbers"},
		{"[x,=,1] having count() > 0 within 1m", false, "the publication fails the filter, so it enters no window"},
		{"[n,=,$N] having $N > 1 within 1m", true, "the publication enters the window; alone there, the condition turns true"},
		{
			"[n,=,$N][f,=,$F] having sum($N) > 2 or avg($F) > 0 per $F within 1m", false,
			"the publication enters the window where $F is the text \"Run.EXE\"; alone there, sum($N) is 2, avg($F) has no number to take, and the condition is false",
		},
		{
			"[n,=,2] having count() < 5 within 1m", false,
			"the publication enters the window; alone there, count() is 1, and the condition is true, but so it is of an empty window, and a match is its turning true",
		},
	} {
		e := Explain(mustParse(t, c.filter), data)
		if last := e.Predicates[len(e.Predicates)-1]; last.Holds != c.holds || last.Reason != c.reason {
			t.Errorf("%s: got %+v\nwant %s", c.filter, last, c.reason)
		}
	}
}
