package topic

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/testkit"
)

func resolve(prefix string) (string, bool) {
	uri, bound := map[string]string{"p": "urn:p", "same": "urn:p", "v": "http://v/'"}[prefix]
	return uri, bound
}

func parse(t *testing.T, text string) Expression {
	t.Helper()
	e, err := Parse(text, Full, resolve)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return e
}

func TestSelection(t *testing.T) {
	topics := strings.Fields("a ab a/b a/b/c a/c/b b p:a p:a/b p:a/v:b p:a/v:b/c p:b")
	for text, want := range map[string]string{
		"a":             "a",
		" a | a/b\n":    "a a/b",
		"a/*":           "a/b",
		"a/.":           "a",
		"a//*":          "a/b a/b/c a/c/b",
		"a//.":          "a a/b a/b/c a/c/b",
		"a//b":          "a/b a/c/b",
		"a/*/b":         "a/c/b",
		"*":             "a ab b",
		"//b":           "a/b a/c/b b",
		"//b//.":        "a/b a/b/c a/c/b b",
		"p:*":           "p:a p:b",
		"p://*":         "p:a p:a/b p:a/v:b p:a/v:b/c p:b",
		"p://b":         "p:a/b p:b",
		"same:a/p:b":    "p:a/b",
		"p:a/*":         "p:a/b p:a/v:b",
		"p:a/v:b/v:c":   "p:a/v:b/c",
		"p:a//c|v:a|ab": "ab p:a/v:b/c",
	} {
		var got []string
		for _, name := range topics {
			if parse(t, text).Matches(parse(t, name).Single()) {
				got = append(got, name)
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q selects %v, want %s", text, got, want)
		}
	}
}

func TestEachDialectHasItsGrammar(t *testing.T) {
	all := Dialects()
	for text, want := range map[string][]Dialect{
		"p:a": all, "a.b-c": all, "p:a/v:b": all[1:], "a|b/c//.": {Full, ConcreteSet},
		"a/*": {Full}, "a//b": {Full}, "a//./b": {Full}, "p://*": {Full},
		"": nil, "a|": nil, "a/": nil, "/a": nil, "a///b": nil, "a b": nil, "a/ b": nil, ".": nil, "//.": nil, "1a": nil,
		"x:a": nil, "a/x:b": nil, "p:": nil, ":a": nil, "a/p:*": nil, "a*": nil, "a/..": nil, "p:v:a": nil,
		strings.Repeat("a/", MaxDepth) + "a": nil, strings.Repeat("a|", MaxAlternatives) + "a": nil,
	} {
		for _, dialect := range all {
			if _, err := Parse(text, dialect, resolve); (err == nil) != slices.Contains(want, dialect) {
				t.Errorf("%.40q in %s: %v", text, dialect, err)
			}
		}
	}
}

func TestFromAttributes(t *testing.T) {
	for _, c := range [][3]string{
		{"a/b", "", "a/b"},
		{"a/b", "{http://v/}a/b", "{http://v/}a/b"},
		{"a/b", "{urn:p}other", "a/b"},
		{"a/b", "{urn:p}a/{urn:p}b", "a/b"},
		{"/s/42/x y", "", "_x_/s/_x0034_2/x_x0020_y"},
		{"", "{urn:p}a", ""},
	} {
		if got := FromAttributes(c[0], c[1]).String(); got != c[2] {
			t.Errorf("%q with %q is %q, want %q", c[0], c[1], got, c[2])
		}
	}
}

// checkFilters fails if the index would miss a publication that e selects.
func checkFilters(t *testing.T, e Expression, path, qualified string) (selected bool) {
	text := "{" + strings.Join(e.Filters(), "} || {") + "}"
	pattern, err := language.Parse(text)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	data, _ := json.Marshal(map[string]string{PathAttribute: path, QualifiedAttribute: qualified})
	selected = e.Matches(FromAttributes(path, qualified))
	if selected && !slices.ContainsFunc(pattern.Filters, func(f *language.Filter) bool { return f.Matches(data) }) {
		t.Fatalf("%s misses %s", text, data)
	}
	return selected
}

func TestFiltersMissNothing(t *testing.T) {
	random := testkit.Rand(t)
	pick := func(choices string) string {
		words := strings.Fields(choices)
		return words[random.IntN(len(words))]
	}
	selected := 0
	for range 5000 {
		text, name := pick("a p:a //b * p://* v:a|p:b"), pick("a b p:a p:b v:a")
		for range random.IntN(3) {
			text += pick("/ //") + pick("a b * . v:b _x0031_")
		}
		for range random.IntN(3) {
			name += "/" + pick("a b v:b _x0031_")
		}
		topic := parse(t, name).Single()
		path := topic.Path()
		if path == topic.String() {
			path = strings.ReplaceAll(path, "_x0031_", pick("1 _x0031_"))
		}
		if checkFilters(t, parse(t, text), path, topic.String()) {
			selected++
		}
	}
	if selected < 100 {
		t.Errorf("only %d topics were selected", selected)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("p:a//*/v:b|//c/.", "a/x/b", "{urn:p}a/x/{http://v/'}b")
	f.Add("p:a/v:b", "a//1", "")
	f.Fuzz(func(t *testing.T, text, path, qualified string) {
		e, err := Parse(strings.ToValidUTF8(text, ""), Full, resolve)
		if err != nil {
			return
		}
		checkFilters(t, e, strings.ToValidUTF8(path, ""), strings.ToValidUTF8(qualified, ""))
		single := e.Single()
		if single == nil {
			return
		}
		written, declared := single.Written("t")
		again, err := Parse(written, Concrete, func(prefix string) (string, bool) {
			return declared[slices.Index(declared, "xmlns:"+prefix)+1], true
		})
		if err != nil || !again.Matches(single) || !checkFilters(t, e, single.Path(), single.String()) {
			t.Fatalf("%q, written as %q, is another topic: %v", text, written, err)
		}
	})
}
