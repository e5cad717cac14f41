package index

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/testkit"
)

// The scan expects the keys of the last publication, and takes a key as it is spelt unless it has a backslash.
func TestKeysThatLookAlikeAreToldApart(t *testing.T) {
	long := strings.Repeat("k", maxSpeltBytes-1)
	keys := []string{"a", "ab", "o", `a\`, `a\\`, `a\\b`, `a\b`, `a"`, `a":"x`, "abcdefg", "abcdefgh", long, long + "1", long + "2", long + "12", long + "13"}
	r, m := testkit.Rand(t), newModel(t)
	m.add("[kept,eq,1]")
	object := func(value func() string) string {
		var members []string
		for _, i := range r.Perm(len(keys))[:r.IntN(4)] {
			key := string(publication.AppendString(nil, keys[i]))
			members = append(members, oneOf(r, key, key, strings.Replace(key, "a", `\u0061`, 1))+":"+value())
		}
		return "{" + strings.Join(members, ",") + "}"
	}
	scalar := func() string { return oneOf(r, `"x"`, `"x"`, `"x\\"`, `"\u0078"`) }
	matches := 0
	for range 3000 {
		if len(m.held) > 8 {
			m.remove(1 + r.IntN(8))
		}
		m.add(fmt.Sprintf("['%s%s',%s,x]", oneOf(r, "", "o."), oneOf(r, keys...), oneOf(r, "eq", "str-contains")))
		matches += m.check(object(func() string { return oneOf(r, scalar(), scalar(), object(scalar)) }))
	}
	if matches == 0 {
		t.Error("nothing ever matched")
	}
}
