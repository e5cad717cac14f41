package language

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/testkit"
)

// Each row gives a filter, publications that it selects, and some that it does not.
var selections = [][3]string{
	// Groups.
	{"{[a,=,1] || [b,=,1]}, [c,=,1], NOT{[d,=,1]}", `{"b":1,"c":1} | {"a":1,"c":1,"d":"1"}`, `{"a":1} | {"a":1,"c":1,"d":[0,1]}`},
	{"not {[a,=,1] || [b,=,1]}", `{} | {"a":2}`, `{"b":1}`},
	{"not {not {[a,neq,1]}}", `{"a":2}`, `{} | {"a":1}`},
	{"{[a,=,1]}{[b,=,1] || {[c,=,1] || [d,=,1]}[e,=,1]}", `{"a":1,"d":1,"e":1}`, `{"a":1,"d":1} | {"b":1}`},
	{"[a,=,1][b,=,1] || not {[c,=,1]}", `{"a":1,"b":1,"c":1} | {}`, `{"a":1,"c":1}`},
	{"[l,has,{not {[a,=,1]} {[b,=,1] || [c,=,1]}}]", `{"l":[{"a":1},{"c":1}]}`, `{"l":[{"a":1,"b":1},{}]}`},
	{"[l,has,{[a,=,1] || [b,=,1][c,=,1]}]", `{"l":{"a":1}}`, `{"l":[{"b":1},{"c":1}]}`},
	{"[b,=,1]{[a,=,$HOME/2] || [a,=,'$X']}", `{"b":1,"a":"$HOME/2"} | {"b":1,"a":"$X"}`, `{"b":1}`},
	{"{[a,=,$HOME/2] || [a,=,1]}[b,=,$B][c,=,$B/2]", `{"b":2,"c":1,"a":"$HOME/2"}`, `{"b":2,"c":1}`},
	// Lists.
	{"[a,str-prefix,(007, 1.50, 'x,y', \"it's)\")]", `{"a":"0071"} | {"a":"1.50"} | {"a":"x,y"} | {"a":"it's)"}`, `{"a":"1.5"} | {"a":7}`},
	{"[a,str-contains,(x,)]", `{"a":"x"}`, `{"a":"y"}`},
	{"[a,str-contains,(x)]", `{"a":"(x)"}`, `{"a":"x"}`},
	{"[a,eq-ignore-case,(ZÜRICH, null)]", `{"a":"zürich"} | {"a":"NULL"}`, `{"a":null}`},
	{"[a,not cidr,(10.0.0.0/8, ::1/128)]", `{"a":"11.0.0.1"}`, `{"a":"::1"} | {"a":"x"} | {"a":["11.0.0.1","10.0.0.1"]}`},
	// like.
	{"[a,like,(*.exe, ?)]", `{"a":".exe"} | {"a":"😀"} | {"a":"a\nb.exe"}`, `{"a":"a.EXE"} | {"a":""} | {"a":"ab"} | {"a":1}`},
	{`[a,like,'a\*[b]']`, `{"a":"a\\x[b]"}`, `{"a":"a*b"}`},
	{"[a,not like,*]", ``, `{"a":""} | {}`},
	// topic-filter.
	{"[t,topic-filter,plant/+/temp]", `{"t":"plant/7/temp"} | {"t":["x","plant//temp"]}`, `{"t":"plant/temp"} | {"t":"plant/7/8/temp"} | {"t":"Plant/7/temp"}`},
	{"[t,topic-filter,#]", `{"t":"a"} | {"t":"/"}`, `{"t":"$SYS/a"} | {"t":1} | {}`},
	{"[t,topic-filter,($SYS/#, +/1, 007)]", `{"t":"$SYS"} | {"t":"$SYS/a/b"} | {"t":"a/1"} | {"t":"007"}`, `{"t":"$SYSTEM"} | {"t":"$a/1"} | {"t":7}`},
	{"[t,not topic-filter,$SYS/+]", `{"t":"$SYS"}`, `{"t":"$SYS/a"} | {}`},
	{"[lower(t),topic-filter,A/+]", `{"t":"A/b"}`, `{"t":"b/a"}`},
	// Readings.
	{"[lower(a),in,(ÉA, 1)]", `{"a":["x",["Éa"]]}`, `{"a":1}`},
	{"[lower(a),like,A*]", `{"a":"Ab"}`, `{"a":"ba"}`},
	{"[lower(a),matches,A]", ``, `{"a":"A"}`},
	{"[first(lower(a)),=,X]", `{"a":[1,"X"]}`, `{"a":["y","x"]}`},
	{"[LOWER( a.'b c' ),=,x]", `{"a":{"b c":"X"}}`, `{"a":"X"}`},
	{"[number(a),=,-7]", `{"a":" -007\n"} | {"a":"-0.7e1"} | {"a":-7}`, `{"a":"- 7"} | {"a":"-7x"} | {"a":""} | {"a":true}`},
	{"[number(a),=,9007199254740993]", `{"a":"09007199254740993"}`, `{"a":"9007199254740992"}`},
	{"[number(a),isPresent]", `{"a":"1e999"} | {"a":"+.5"}`, `{"a":"NaN"} | {"a":"0x1F"} | {"a":"1,000"} | {"a":"Infinity"}`},
	{"[number(Price (USD)),>,5]", `{"Price (USD)":"6"}`, `{"Price":"6"}`},
	{"[number(time(s) taken),>,5]", `{"time(s) taken":"6"}`, `{"s":"6"}`},
	{"[text(a),in,(1042, true, 0.0000001, 0)]", `{"a":1042.0} | {"a":true} | {"a":1e-7} | {"a":-0.0}`, `{"a":"1042.0"} | {"a":null}`},
	{"[text(a),=,1000000000000000000000]", `{"a":1e21}`, `{"a":1e999}`},
	{"[lower(text(a)),neq,5]", `{"a":6}`, `{"a":5} | {"a":{}}`},
	{"[length(a),=,2]", `{"a":"😀é"} | {"a":[[1,2,3],null]}`, `{"a":["ab"]} | {"a":12} | {"a":{"x":1,"y":2}}`},
	{"[length(a.b),=,0]", `{"a":[{"b":"x"},{"b":[]}]} | {"a.b":""}`, `{"a":[]}`},
	{"[first(a),=,1]", `{"a":[[],[1],2]} | {"a":1}`, `{"a":[null,1]} | {"a":[]}`},
	{"[json(a),=,1]", `{"a":" 1 "} | {"a":"[0,[1]]"}`, `{"a":1} | {"a":"1,\"b\":2"} | {"a":"1}"} | {"a":""}`},
	{"[json(a).b.c,=,1]", `{"a":"{\"b.c\":1}"} | {"a":["x","[{\"b\":{\"c\":1}}]"]}`, `{"a":{"b":{"c":1}}} | {"a":"1"}`},
	{"[lower(json(json(a).b).'c.d'),=,X]", `{"a":"{\"b\":\"{\\\"c.d\\\":\\\"X\\\"}\"}"}`, `{"a":"{\"b\":1}"}`},
	{"[json(a),has,{[b,=,1]}]", `{"a":"{\"b\":1}"}`, `{"a":{"b":1}}`},
	{`[extract(a,'[,)\]](\d+)'),=,'7']`, `{"a":"x]7,8"}`, `{"a":",8,7"} | {"a":7}`},
	{`[number(extract(a,"\d+")),>,7]`, `{"a":"x08y"}`, `{"a":"x"}`},
	{"[extract(a,'(x)?y'),isPresent]", `{"a":"xy"}`, `{"a":"y"}`},
	{"[time(a,'America/Toronto'),=,2026-11-01T05:30:00Z]", `{"a":"2026-11-01 01:30"} | {"a":1793511000}`, `{"a":"2026-11-01T01:30Z"}`},
	{"[hour(a),=,9.5]", `{"a":"2026-03-02T10:30:00+01:00"} | {"a":"2026-03-02 09:30"}`, `{"a":"09:30"} | {"a":1e300}`},
	{"[hour(a,+05:30),=,5.5]", `{"a":0}`, `{"a":"1970-01-01"}`},
	{"[weekday(a,Asia/Tokyo),=,tue]", `{"a":"2026-03-02T15:00Z"} | {"a":"2026-03-03 23:59"}`, `{"a":"2026-03-02 15:00"}`},
	{"[*,=,true]", `{"a":[{"b":true}]} | {"":"true"}`, `{"true":1} | {"*":0}`},
	{"[*,isAbsent]", `{} | {"a":null,"b":[{}]}`, `{"a":""}`},
	{"[*,neq,1]", `{"*":2}`, `{"*":2,"a":[1]}`},
	{"['*',=,1]", `{"*":1}`, `{"a":1}`},
	// A key spelt like a reading stands for what that would give.
	{"[lower(a),=,X]", `{"lower(a)":"x"} | {"a":"X"}`, `{"lower(a)":"X","a":"x"}`},
	{"[text(en),>,5]", `{"text(en)":6}`, `{"en":6}`},
	{"[number(length(mm)),=,5]", `{"length(mm)":"5"} | {"mm":"abcde"}`, `{"length(mm)":null,"mm":"abcde"}`},
	{"[time(s) taken,=,1]", `{"time(s) taken":1}`, `{"s":1}`},
	// Comments.
	{"# [b,=,1] it's\r\n{[a#,=,x # y] # }\n|| [a,in,(#,'#1')]}#", `{"a#":"x # y"} | {"a":"#"}`, `{"a#":"x"}`},
	// Arithmetic.
	{"[a,=,$A][b,=,-$A * 2 + 12 / (1 + 2) - 1e-1*10]", `{"a":1,"b":1}`, `{"a":"1","b":1} | {"a":1,"b":"1"}`},
	{"[b,neq,1 / $A][a,=,$A]", `{"a":1,"b":2}`, `{"a":0,"b":2} | {"a":"x","b":2} | {"a":1}`},
	{"[a,=,$A][b,not >,ABS($I$A)]", `{"a":-2,"b":2}`, `{"a":-2.5,"b":2}`},
	{"[a,=,$A][b,=,$A + 0]", `{"a":9007199254740993,"b":9007199254740992}`, `{"a":9007199254740993,"b":9007199254740993}`},
	{"[a,=,$A][b,>,$A - $A]", `{"a":1,"b":1}`, `{"a":1e999,"b":1}`},
	{"[a,=,555-1234][b,=,$P+1][c,=,(1+2)]", `{"a":"555-1234","b":"$P+1","c":"(1+2)"}`, `{"a":-679}`},
	{"[a,=,$A][b,str-prefix,$A+1][c,=,'$A+1']", `{"a":1,"b":"$A+1","c":"$A+1"}`, `{"a":1,"b":"2","c":2}`},
	// What binds.
	{"[lower(a),=,$X][b,=,$X]", `{"a":"X","b":"x"}`, `{"a":"X","b":"X"} | {"a":["x"],"b":"x"}`},
	{"[length(a),=,$X]", `{"a":[1]}`, `{"a":1}`},
	{"[length(a.b),=,$X]", `{"a":{"b":[]}}`, `{"a":[{"b":"x"}]}`},
	{"[lower(first(a.b)),=,$X]", `{"a":[{"b":["X"]}]}`, `{"a":[]}`},
	{"[json(a).b,=,$X]", `{"a":"{\"b\":1}"}`, `{"a":"[{\"b\":1}]"} | {"a":"{\"b\":[1]}"}`},
	{"[*,=,$X]", ``, `{"a":1}`},
}

func TestSelections(t *testing.T) {
	for _, c := range selections {
		p := mustParse(t, c[0])
		checkRoundTrip(t, p)
		for i, want := range []bool{true, false} {
			for text := range strings.SplitSeq(c[1+i], " | ") {
				if text == "" {
					continue
				}
				data := mustPublish(t, text)
				if e := Explain(p, data); e.Match != want || p.Plain() && p.Selects(data) != want {
					t.Errorf("%s on %s: want %t, got %+v", c[0], text, want, e)
				}
			}
		}
	}
}

func TestNoKeyStandsInForAReadingInABound(t *testing.T) {
	p, err := ParseBound("[lower(first(t)),=,A]", level.Latest)
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]bool{
		`{"t":"A","lower(first(t))":"b"}`: true, `{"t":"b","lower(first(t))":"a"}`: false, `{"t":"b","first(t)":"a"}`: false,
	} {
		if p.Selects(mustPublish(t, text)) != want {
			t.Errorf("%s: want %t", text, want)
		}
	}
}

func TestConditions(t *testing.T) {
	operands := &Operands{
		Variables: []publication.Value{publication.IntValue(3), publication.TextValue("x")},
		Measures:  []publication.Value{{}},
	}
	for condition, want := range map[string]bool{
		"$N = 3 or $N = 1 and $N = 2": true, "($N = 3 or $N = 1) and $N = 2": false, "$N - 1 - 1 == 1": true, "12 / $N / 2 <= 2": true,
		"$N <> 3": false, "$T != 1": false, "avg($N) != 1": false, "avg($N) > 0 OR $N >= 3": true, "1 / ($N - 3) != 0": false,
	} {
		p := mustParse(t, "[n,=,$N][t,=,$T] having "+condition+" within 1m")
		if checkRoundTrip(t, p); p.Having.Condition.Holds(operands) != want {
			t.Errorf("%s: want %t", condition, want)
		}
	}
}

func TestLikeAgreesWithARegularExpression(t *testing.T) {
	r := testkit.Rand(t)
	word := func(letters ...string) (s string) {
		for range r.IntN(8) {
			s += letters[r.IntN(len(letters))]
		}
		return s
	}
	for range 5000 {
		pattern, text := word("a", "é", "è", "*", "*", "?"), word("a", "a", "é", "è", "😀")
		expression := regexp.MustCompile("^" + strings.NewReplacer("*", ".*", "?", ".").Replace(pattern) + "$")
		if got := Like(pattern, text); got != expression.MatchString(text) {
			t.Fatalf("%q like %q: got %t", text, pattern, got)
		}
	}
}

// Backtracking, or multiplying out, would never finish any of these.
func TestHostileTextIsBounded(t *testing.T) {
	repeat := strings.Repeat
	deep := repeat("[", 60) + "1" + repeat("]", 60)
	data := mustPublish(t, fmt.Sprintf(`{"a":%q,"d":%s,"j":%q}`, repeat("a", 500_000), deep, repeat("[", 100_000)))
	for text, want := range map[string]bool{
		"[a,like," + repeat("*a", 30_000) + "*b]":                        false,
		"[a,like,*" + repeat("a", 60_000) + "b*]":                        false,
		"[a,like,*" + repeat("?", 60_000) + "]":                          true,
		"[json(j),isPresent]":                                            false,
		"[text(*),=,1]":                                                  true,
		repeat("{[x,=,1] || [d,=,1]}", 100):                              true,
		repeat("not {", MaxBraceDepth) + "[d,=,1]" + repeat("}", 32):     true,
		repeat("[x,=,1] || ", 199) + "[d,=,1]":                           true,
		"[" + repeat("first(", 8) + "d" + repeat(")", 8) + ",=,1]":       true,
		"[" + repeat("first(", 5000) + "d" + repeat(")", 5000) + ",=,1]": false,
		"[d,=," + repeat("(", 30_000) + "$X" + repeat(")", 30_000) + "]": false,
	} {
		if got := Explain(mustParse(t, text), data).Match; got != want {
			t.Errorf("%.60s: got %t", text, got)
		}
	}
}

func TestWorkGrowsWithWhatIsAsked(t *testing.T) {
	for _, c := range [][2]string{
		{"[a,=,x]", "[lower(a),=,x]"}, {"[lower(a),=,x]", "[extract(a,'x{50}'),=,x]"}, {"[a,like,*xxxxxx*]", "[a,like,*xx?xxx*]"},
		{"[a,str-prefix,x]", "[a,str-prefix,(x,y)]"}, {"[a,=,1]", "not {[a,=,1] || [b,=,1]}"},
	} {
		if less, more := mustParse(t, c[0]).WorkPerByte(), mustParse(t, c[1]).WorkPerByte(); less >= more {
			t.Errorf("%s costs %d, and %s %d", c[0], less, c[1], more)
		}
	}
}
