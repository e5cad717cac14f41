package match_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/tidings/tidings/match"
)

func add(t *testing.T, x *match.Index, id uint64, text string) {
	t.Helper()
	f, err := match.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	x.Add(id, f)
}

func expect(t *testing.T, x *match.Index, json string, want ...uint64) {
	t.Helper()
	const earlier = 99
	got, err := x.Match([]uint64{earlier}, []byte(json))
	if slices.Sort(got[1:]); err != nil || got[0] != earlier || !slices.Equal(got[1:], want) {
		t.Errorf("%s: got %v, %v; want %v after %d", json, got, err, want, earlier)
	}
}

func TestAddReplaceRemove(t *testing.T) {
	var x match.Index
	expect(t, &x, `{"a":1}`)
	add(t, &x, 1, "{[a,eq,1]} || {[b,eq,2]}")
	add(t, &x, 2, "[b,>,0]")
	expect(t, &x, `{"a":1,"b":2}`, 1, 2)

	add(t, &x, 1, "[c,isPresent]")
	expect(t, &x, `{"a":1,"b":2}`, 2)
	if !x.Remove(2) || x.Remove(2) || x.Len() != 1 {
		t.Errorf("after removal, Len is %d", x.Len())
	}
	expect(t, &x, `{ "b": 2, "c": [] }`, 1)
}

func TestGroupsListsAndReadings(t *testing.T) {
	for _, c := range []struct{ filter, matching, other string }{
		{"[a,eq,1] {[b,eq,1] || [c,eq,1]}", `{"a":1,"b":1,"c":1}`, `{"a":1}`},
		{"[a,eq,1] || {[b,eq,1] || {[c,eq,1] || [d,eq,1]}} || [e,eq,1]", `{"d":1}`, `{"f":1}`},
		{"not {[a,eq,1]} # a comment", `{}`, `{"a":1}`},
		{"[o,has,{[a,eq,1] not {[b,eq,1]}}]", `{"o":[{"a":1}]}`, `{"o":[{"a":1,"b":1},{}]}`},
		{"[ip,cidr,(10.0.0.0/8,192.168.0.0/16)]", `{"ip":"192.168.1.1"}`, `{"ip":"192.0.2.1"}`},
		{"[s,like,'a?c*']", `{"s":"aécd"}`, `{"s":"ac"}`},
		{"[lower(*),str-contains,Word]", `{"a":[{"b":"a WORD"}]}`, `{"word":1}`},
		{"[number(json(m).n),>,5]", `{"m":"{\"n\":\"007\"}"}`, `{"m":"{\"n\":5}"}`},
		{"[length(mm),>,5]", `{"length(mm)":6}`, `{"mm":"short"}`},
		{"[hour(t,'Asia/Tokyo'),eq,18]", `{"t":"02/Mar/2026:09:00:00 +0000"}`, `{"t":"2026-03-02 09:00:00"}`},
		{"[t,after,2026-03-02]", `{"t":"20260302T090001Z"}`, `{"t":1700000000000000}`},
	} {
		var x match.Index
		add(t, &x, 1, c.filter)
		f, _ := match.Parse(c.filter)
		add(t, &x, 2, f.String())
		expect(t, &x, c.matching, 1, 2)
		expect(t, &x, c.other)
		for _, json := range []string{c.matching, c.other} {
			if e, err := f.Explain([]byte(json)); err != nil || e.Match != (json == c.matching) || len(e.Predicates) == 0 {
				t.Errorf("%s on %s is explained as %+v, %v", c.filter, json, e, err)
			}
		}
	}
}

func TestBadPublicationsAreRefused(t *testing.T) {
	var x match.Index
	add(t, &x, 1, "[a,isAbsent]")
	for _, json := range []string{``, `[]`, `{"b":1`, `{"b":1,"b":2}`, "{\"b\":\"\xff\"}", `{} {}`} {
		if ids, err := x.Match(nil, []byte(json)); err == nil || len(ids) > 0 {
			t.Errorf("%q: got %v, %v", json, ids, err)
		}
	}
}

func TestParseErrors(t *testing.T) {
	for _, text := range []string{"[a,eq,$X]", "{[a,eq,1]} -> {[a,eq,2]}", "{[a,eq,1]} quiet 1m", "[a,eq,1][_start_time,eq,-1h]"} {
		if _, err := match.Parse(text); !errors.Is(err, match.ErrNotPlain) {
			t.Errorf("%s: got %v", text, err)
		}
	}
	_, err := match.Parse("[a,eq,1]\n[severity, >]")
	if mistake, ok := errors.AsType[*match.SyntaxError](err); !ok || mistake.Line != 2 {
		t.Errorf("got %#v", err)
	}
}

// Members that no filter names are jumped over, which must not lose a key for how it is spelt or where it is.
func TestNamedKeysAreFoundAmongOthers(t *testing.T) {
	var x match.Index
	add(t, &x, 1, "[order.items.sku, =, 'A']")
	others := []string{``, `"x":1,`, `"x":"\\","xx":{"sku":"A","items":[{}]},`, `"x":[{"\"":"}"}],"x\n":null,`, `"x" : 1 ,`}
	for _, before := range others {
		for _, after := range others {
			among := func(key, value string) string {
				return "{" + before + `"` + key + `":` + value + "," + strings.ReplaceAll(after, "x", "y") + `"":0}`
			}
			for _, sku := range []string{`sku`, `\u0073ku`, `sk\u0075`} {
				expect(t, &x, among("order", among("items", "["+among("a", "1")+","+among(sku, `"A"`)+"]"))+"\n", 1)
				expect(t, &x, among("order", among("items", among(sku, `"B"`))))
			}
		}
	}
}
