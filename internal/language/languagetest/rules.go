package languagetest

import (
	"math/rand/v2"
	"strings"

	"github.com/tidings/tidings/internal/publication"
)

var (
	// Keys that are spelt like readings, and text that readings can read.
	readingKeys = []string{"lower(a)", "length(b)", "json(a).b", "first(a.b)", "*"}
	readable    = []string{
		"ABC", "aBc", "İ", " 05 ", "2.50", "1e3", "1042", `{"a":"AB","b":[1,"5"]}`, `{"a.b":2,"a":{"b":"ab"}}`, `["a",[5],null]`, `"ab"`, "{",
		"from 10.1.2.3 port 5", "thu", "1767268801", "1767268801000000", "01/Jan/2026:12:00:01 +0000", "20260101T120001Z",
		"Thu, 01 Jan 2026 12:00:01 GMT", "2026-01-01 12:00:01,502",
	}
	readableNumbers = []string{"1042.0", "3", "12", "1767268801000000", "1767268801000000000"}
	likePatterns    = []string{"", "*", "?", "a*", "*b", "*b*", "a?c", "a*c", "??", "*a*b*", "ab", "?*京", "a**", "*.*.*", "A*", "*bc?*"}
)

// RulePublication is Publication, with values that readings and the later
// spellings of instants can read, and now and then a key spelt like a reading.
func RulePublication(r *rand.Rand) []byte { return []byte(ruleObject(r, 0)) }

func ruleObject(r *rand.Rand, depth int) string {
	var members []string
	seen := map[string]bool{}
	for range r.IntN(10 - 2*depth) {
		if key := pick(r, pick(r, keys, keys, keys, keys[:5], keys[:5], readingKeys)...); !seen[key] {
			seen[key] = true
			members = append(members, jsonString(r, key)+":"+ruleValue(r, depth))
		}
	}
	return "{" + strings.Join(members, ",") + "}"
}

func ruleValue(r *rand.Rand, depth int) string {
	switch n := r.IntN(12); {
	case n < 2 && depth < 3:
		return ruleObject(r, depth+1)
	case n < 4 && depth < 3:
		return "[" + several(r, 0, 4, ",", func() string { return ruleValue(r, depth+1) }) + "]"
	case n < 7:
		return jsonString(r, pick(r, readable...))
	case n < 8:
		return pick(r, readableNumbers...)
	}
	return value(r, 3)
}

// RuleFilter is Filter, with groups, lists, "like", readings and the later spellings of instants.
func RuleFilter(r *rand.Rand) string { return ruleRow(r, 0) }

func ruleRow(r *rand.Rand, depth int) string {
	return several(r, 1, pick(r, 1, 2, 3), pick(r, "", ",", " "), func() string {
		if depth < 3 && r.IntN(3+depth) == 0 {
			return pick(r, "", "", "not ") + "{" + ruleRows(r, depth+1) + "}"
		}
		return "[" + ruleName(r, 0) + ", " + ruleCondition(r, depth) + "]"
	})
}

func ruleRows(r *rand.Rand, depth int) string {
	return several(r, 1, 3, " || ", func() string { return ruleRow(r, depth) })
}

func ruleName(r *rand.Rand, depth int) string {
	if depth == 3 || r.IntN(2+depth) > 0 {
		return pick(r, pick(r, names, names[:10], names[:10], []string{"a", "b", "*", "'*'", "'lower(a)'"})...)
	}
	of := ruleName(r, depth+1)
	switch r.IntN(8) {
	case 0:
		return "json(" + of + ")" + pick(r, "", ".a", ".b", ".a.b")
	case 1:
		return "extract(" + of + ", " + pick(r, `'from (\S+)'`, `'\d+'`, `'(a)?b'`, `'^(.)'`) + ")"
	case 2:
		return pick(r, "time", "hour", "weekday") + "(" + of + pick(r, "", ", 'Asia/Tokyo'") + ")"
	}
	return pick(r, "lower", "lower", "lower", "number", "text", "length", "first") + "(" + of + ")"
}

func ruleCondition(r *rand.Rand, depth int) string {
	not := pick(r, "", "", "", "not ")
	list := func(item func() string) string { return "(" + several(r, 2, 4, ", ", item) + ")" }
	quotedText := func() string { return publication.Quote(pick(r, text(r), text(r), pick(r, readable...))) }
	like := func() string { return publication.Quote(pick(r, likePatterns...)) }
	switch r.IntN(12) {
	case 0, 1:
		return not + pick(r, "str-prefix", "str-suffix", "str-contains", "eq-ignore-case") + ", " + list(quotedText)
	case 2:
		return not + "like, " + pick(r, like(), list(like))
	case 3:
		return not + "cidr, " + list(func() string { return pick(r, networks...) })
	case 4:
		return not + pick(r, "before", "after") + ", " + pick(r, "2026-01-01T12:00:01.2Z", "20260101T120000Z", "1767268801000001", "2030-01-01")
	case 5:
		return not + "eq, " + pick(r, quotedText(), pick(r, readableNumbers...))
	case 6:
		if depth < 3 {
			return not + "has, {" + ruleRows(r, depth+1) + "}"
		}
	}
	return condition(r, 2)
}
