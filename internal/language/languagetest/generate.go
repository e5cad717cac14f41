// Package languagetest makes random filters and publications for property
// tests. Both draw on the same few names and values, so that they often match.
package languagetest

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"unicode/utf16"

	"github.com/tidings/tidings/internal/publication"
)

var (
	keys  = []string{"a", "a", "b", "b", "c", "a.b", "b.c", "é", "x y", `q"\`, "", "_start_time"}
	names = []string{
		"a", "a", "a", "b", "b", "b", "c", "c", "a.b", "a.b", "b.c", "a.a", "a.b.c", "'a.b'", "a.'b'", "'a.b'.c", "a.'b.c'",
		"é", "x y", `'q"\'`, "''", "'_start_time'",
	}
	numbers = []string{
		"0", "-0", "1", "1.0", "2", "5", "5.0", "0.5e1", "-3", "2.5", "-0.5", "1e3", "1E-7", "1767268801", "1767268801.5", "1767268799000",
		"9007199254740992", "9007199254740993", "9007199254740992.0", "9223372036854775807", "9223372036854775808",
		"-9223372036854775808", "-9223372036854775809", "1e300", "1e999",
	}
	words = []string{
		"", "a", "ab", "abc", "b", "bc", "AB", "5", "true", "false", "null", "it's", `x"y\z`, "a,b]", "a\nb", "\x00", "$x",
		"é", "É", "k", "\u212a", "東京", "😀", "\uffff", "a rather longer text, with abc in it",
	}
	instants = []string{
		"2026-01-01T12:00:00Z", "2026-01-01T08:00:00-05:00", "2026-01-01 12:00", "2026/01/02", "2026-01-01T12:00:01.5Z",
		"0001-01-01", "9999-12-31",
	}
	addresses   = []string{"10.1.2.3", "10.200.0.1", "192.0.2.7", "2001:db8::1", "::ffff:10.1.2.3", "fe80::1%eth0"}
	networks    = []string{"10.0.0.0/8", "10.1.2.9/24", "0.0.0.0/0", "192.0.2.7/32", "2001:db8::/32", "::/0", "fe80::/10"}
	expressions = []string{"^a", "b$", "a.c", "^$", `\d+`, "(?i)ab", "a|é", "[^a-z]"}
)

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func several(r *rand.Rand, least, most int, separator string, one func() string) string {
	parts := make([]string, least+r.IntN(most-least+1))
	for i := range parts {
		parts[i] = one()
	}
	return strings.Join(parts, separator)
}

// Publication returns validated, compact JSON.
func Publication(r *rand.Rand) []byte { return []byte(object(r, 0)) }

func object(r *rand.Rand, depth int) string {
	var members []string
	seen := map[string]bool{}
	for range r.IntN(9 - 2*depth) {
		if key := pick(r, keys...); !seen[key] {
			seen[key] = true
			members = append(members, jsonString(r, key)+":"+value(r, depth))
		}
	}
	return "{" + strings.Join(members, ",") + "}"
}

func value(r *rand.Rand, depth int) string {
	switch n := r.IntN(12); {
	case n < 2 && depth < 3:
		return object(r, depth+1)
	case n < 4 && depth < 3:
		return "[" + several(r, 0, 4, ",", func() string { return value(r, depth+1) }) + "]"
	case n < 7:
		return pick(r, numbers...)
	case n < 8:
		return pick(r, "true", "false", "null")
	}
	return jsonString(r, text(r))
}

func text(r *rand.Rand) string {
	return pick(r, pick(r, words[:7], words, words, instants, addresses)...)
}

// jsonString now and then spells every character as an escape.
func jsonString(r *rand.Rand, s string) string {
	if r.IntN(6) > 0 {
		return string(publication.AppendString(nil, s))
	}
	escaped := []byte{'"'}
	for _, unit := range utf16.Encode([]rune(s)) {
		escaped = fmt.Appendf(escaped, `\u%04x`, unit)
	}
	return string(escaped) + `"`
}

// Filter returns the text of one valid filter with no variables.
func Filter(r *rand.Rand) string { return filter(r, 0) }

func filter(r *rand.Rand, depth int) string {
	return several(r, 1, pick(r, 1, 2, 4), pick(r, "", ",", " "), func() string {
		return "[" + pick(r, names...) + ", " + condition(r, depth) + "]"
	})
}

func condition(r *rand.Rand, depth int) string {
	not := pick(r, "", "", "", "not ")
	switch r.IntN(13) {
	case 0:
		return not + "in, (" + several(r, 1, 5, ", ", func() string { return constant(r) }) + ")"
	case 1, 2:
		return not + pick(r, "<", "<=", ">", ">=") + ", " + pick(r, numbers...)
	case 3, 4:
		return not + pick(r, "str-lt", "str-le", "str-gt", "str-ge", "str-prefix", "str-postfix", "str-suffix",
			"str-contains", "eq-ignore-case") + ", " + publication.Quote(text(r))
	case 5:
		return not + pick(r, "matches, "+publication.Quote(pick(r, expressions...)), "cidr, "+pick(r, networks...))
	case 6:
		return not + pick(r, "before", "after") + ", " + pick(r, pick(r, instants, numbers)...)
	case 7:
		return pick(r, "isPresent", "isAbsent", "isPresent, "+constant(r), not+"eq, null")
	case 8:
		if depth < 2 {
			return not + "has, {" + filter(r, depth+1) + "}"
		}
	}
	return pick(r, "eq", "=", "==", "EQ", "neq", "<>") + ", " + constant(r)
}

func constant(r *rand.Rand) string {
	return pick(r, pick(r, numbers...), pick(r, "a", "ab", "true", "false"), publication.Quote(text(r)))
}

// Pattern returns the text of a subscription that uses the whole grammar. It is
// well formed, but may break a rule, such as by leaving a variable unbound.
func Pattern(r *rand.Rand) string {
	return pattern(r, 0) +
		pick(r, "", " within 5m", " within 1d1.5s") +
		pick(r, "", "", " once") +
		pick(r, "", "", " quiet 90s", " quiet 1h per $X") +
		pick(r, "", "", " by "+pick(r, names...)+pick(r, "", " late 0s", " late 8d idle never", " idle 2h")) +
		pick(r, "", ";")
}

func pattern(r *rand.Rand, depth int) string {
	if depth == 3 || r.IntN(3) == 0 {
		return Filter(r) +
			pick(r, "", "", "[k, eq, $X]", "[k, eq, $I$X][v, isPresent, $Y]", "[k, =, $X][v, not >, $F$X]") +
			pick(r, "", "", "", "", "[_start_time, eq, -30d]", "[_end_time, eq, 2026-01-01]", "[_query_id, eq, q]")
	}
	return several(r, 1, 3, pick(r, " || ", " && ", "&", " -> "), func() string {
		return "{" + pattern(r, depth+1) + "}" + pick(r, "", "", "", "", "", " * 2")
	}) + pick(r, "", "", "", "", " -> !{"+Filter(r)+"}", " -> !{"+Filter(r)+" || [k, eq, $X]} -> "+Filter(r))
}
