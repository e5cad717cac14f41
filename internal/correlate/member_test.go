package correlate

import (
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/testkit"
)

func TestSearchingForANameFindsWhatThePathDoes(t *testing.T) {
	r := testkit.Rand(t)
	keys := []string{`"id"`, `"uid"`, `"i\u0064"`, `"a\"id"`, `"x,"`, `"n"`, `":"`, `"1"`}
	values := []string{`1`, `"id"`, `":"`, `"\"id\":2"`, `{"id":3}`, `[{"id":4}]`, `["id",":"]`, `null`, `"{"`, `"` + strings.Repeat("x", 245) + `"`, `"` + strings.Repeat("i:", 14) + `"`}
	for range 20_000 {
		var members []string
		for _, k := range r.Perm(len(keys))[:r.IntN(5)] {
			members = append(members, keys[k]+":"+pick(r, values...))
		}
		data, path := []byte("{"+strings.Join(members, ",")+"}"), publication.DottedPath(pick(r, "id", "id", "1", ",", ":", "n.id"))
		u := use{Predicate: &language.Predicate{Path: path}, needle: needleFor(path)}
		if got, want := u.single(data), path.Single(data); want == nil && got != (publication.Value{}) || want != nil && got != publication.ValueOf(want) {
			t.Fatalf("%s in %s is %s, want %s", path, data, got, want)
		}
	}
}
