package match_test

import (
	"errors"
	"slices"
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
