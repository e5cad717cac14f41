package publication

import (
	"bytes"
	"strings"
	"testing"
)

var bracketCases = map[string]string{
	"[class, accident] [severity, 3],[victim,  John Doe ]": `{"class":"accident","severity":3,"victim":"John Doe"}`,
	"[a,+.5][b,-.5][c,1E3][d,007][e,1.][f,0x1F][g,-]":      `{"a":0.5,"b":-0.5,"c":1E3,"d":"007","e":"1.","f":"0x1F","g":"-"}`,
	"[a,true][b,null][c,'null'][d,True][e,]":               `{"a":true,"b":null,"c":"null","d":"True","e":""}`,
	`['a,b' , 'it''s]' ][c.d,"\ ""x"""][e,O'Brien]`:        `{"a,b":"it's]","c.d":"\\ \"x\"","e":"O'Brien"}`,
	"[a,1]\r\n[b,'\t\x01'];Tue Mar 03 [x\n":                `{"a":1,"b":"\t\u0001"}`,
}

func bracketsAsJSON(src []byte) ([]byte, error) {
	pairs, _, err := ParsePairs(nil, string(src))
	if err != nil {
		return nil, err
	}
	return AppendPairs(nil, pairs)
}

func TestBracketsBecomeJSON(t *testing.T) {
	for src, want := range bracketCases {
		if got, err := bracketsAsJSON([]byte(src)); err != nil || string(got) != want {
			t.Errorf("%q: got %s, %v; want %s", src, got, err, want)
		}
	}
}

func TestBadBracketsAreRefused(t *testing.T) {
	for src, want := range map[string]string{
		"":                          `expected "["`,
		"[a]":                       `"," and a value`,
		"[,1]":                      "the name",
		"[a,eq,1]":                  "needs quotes (at byte 5)",
		"[a,1":                      `expected "]"`,
		"[a,'x]":                    "never closed",
		"[a,'x'y]":                  `found "y"`,
		"[a,1] junk":                `found "j"`,
		"[a,1]['a',2]":              "appears twice (at byte 5)",
		"[a,\xff]":                  "UTF-8",
		strings.Repeat("[a,1]", 40): "appears twice",
	} {
		if _, err := bracketsAsJSON([]byte(src)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", src, err, want)
		}
	}
}

func TestParsePairsReportsTheEnd(t *testing.T) {
	for line, want := range map[string]bool{"[a,1]": false, "[a,';'] ,": false, "[a,1] ; later": true} {
		if pairs, ended, err := ParsePairs(nil, line); err != nil || len(pairs) != 1 || ended != want {
			t.Errorf("%q: got %v, %t, %v", line, pairs, ended, err)
		}
	}
}

func TestCellKeepsTelephoneNumbers(t *testing.T) {
	if got := AppendCell(AppendCell(nil, "+14165550100"), "-.5"); string(got) != `"+14165550100"-0.5` {
		t.Errorf("got %s", got)
	}
}

func FuzzBrackets(f *testing.F) {
	for src := range bracketCases {
		f.Add([]byte(src))
	}
	f.Fuzz(func(t *testing.T, src []byte) {
		got, err := bracketsAsJSON(src)
		if err != nil {
			return
		}
		if again, err := AppendJSON(nil, got); err != nil || !bytes.Equal(again, got) {
			t.Fatalf("%q is not valid, compact JSON: %v", got, err)
		}
	})
}
