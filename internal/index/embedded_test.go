package index

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/publication"
)

func quoted(text string) string { return string(publication.AppendString(nil, text)) }

func TestAgreesOnNamesInsideJSON(t *testing.T) {
	name := func(r *rand.Rand) string {
		name := "json(" + oneOf(r, "j", "j", "k", "o.j", "o.'j'", "lower(j)") + ")" + oneOf(r, ".a", ".a", ".b", ".a.b", ".'a.b'", ".a.'b'", ".j", "")
		return fmt.Sprintf(oneOf(r, "%s", "%s", "lower(%s)", "length(%s)", "first(%s)", "number(lower(%s))", "json(%s).a"), name)
	}
	var object func(r *rand.Rand, depth int) string
	value := func(r *rand.Rand, depth int) string {
		if depth == 0 || r.IntN(2) == 0 {
			return oneOf(r, `"x"`, `"X"`, `"1"`, "1", "null", "true", `["X",1]`, "[]")
		}
		inner := object(r, depth-1)
		return oneOf(r, inner, quoted(inner), "["+inner+"]")
	}
	members := func(r *rand.Rand, keys []string, value func() string) string {
		var all []string
		for _, key := range keys {
			if r.IntN(3) > 0 {
				all = append(all, key+":"+value())
			}
		}
		return "{" + strings.Join(all, ",") + "}"
	}
	object = func(r *rand.Rand, depth int) string {
		return members(r, []string{oneOf(r, `"a"`, `"a"`, `"a"`, `"\u0061"`), `"b"`, oneOf(r, `"a.b"`, `"j"`, `"lower(json(j).a)"`)}, func() string { return value(r, depth) })
	}
	many := numberedMembers(maxMembers)
	document := func(r *rand.Rand) string {
		text := object(r, 2)
		return oneOf(r, quoted(text), quoted(text), quoted(text), quoted(" "+text), quoted("["+text+"]"), quoted(text+"x"), quoted("{"+many+`"a":"x"}`), "["+quoted(text)+"]", text, `"1"`)
	}
	exercise(t, 500, func(r *rand.Rand) string {
		test := "[" + name(r) + "," + oneOf(r, "eq,x", "eq,1", "neq,x", "isPresent", "isAbsent", "eq,null", "str-contains,x", ">,0") + "]"
		return oneOf(r, test, test, "[n,eq,1]"+test, " not {"+test+"}")
	}, func(r *rand.Rand) string {
		standIn := oneOf(r, "a", "b", "o.j", "json(j).a", "lower(json(j).a)", "json(k).b", "lower(j)")
		rest := members(r, []string{`"j"`, `"k"`, quoted(standIn)}, func() string { return document(r) })
		return `{"n":1,"o":{"j":` + document(r) + "}" + strings.Replace(","+rest[1:], ",}", "}", 1)
	})
}

func numberedMembers(count int) (members string) {
	for i := range count {
		members += fmt.Sprintf(`"k%d":%[1]d,`, i)
	}
	return members
}

func TestJSONInTextIsParsedOnceForAllItsNames(t *testing.T) {
	m := newModel(t)
	for i := range 500 {
		m.add(fmt.Sprintf("[json(log).k%d,eq,7]", i))
	}
	data, p := []byte(`{"log":`+quoted("{"+numberedMembers(20)+`"text":"`+strings.Repeat("x", 10_000)+`"}`)+"}"), &purse{limit: 1 << 30}
	tags, _ := m.MatchMetered(data, nil, p, false)
	if once := m.schema.readings[keyOf(m.held[0].filter.Predicates[0].Path)].work(len(data)); !slices.Equal(tags, []uint64{8}) || p.spent > once*3/2 {
		t.Errorf("tags %v, for work of %d, where reading it once is %d", tags, p.spent, once)
	}
}
