package topic

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/testkit"
)

func TestValidity(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		text         string
		name, filter bool
	}{
		{"a/b", true, true}, {"/", true, true}, {"a b//é", true, true}, {"$SYS/x", true, true},
		{"+", false, true}, {"#", false, true}, {"+/+/#", false, true}, {"/+/", false, true},
		{"", false, false}, {"a+", false, false}, {"a/b#", false, false}, {"a/#/b", false, false}, {"#/", false, false},
		{"++", false, false}, {"a\x00", false, false}, {"\xff", false, false},
		{strings.Repeat("a", MaxBytes), true, true}, {strings.Repeat("a", MaxBytes+1), false, false},
	} {
		if ValidName(c.text) != c.name || ValidFilter(c.text) != c.filter {
			t.Errorf("%.20q: as a name %v, as a filter %v", c.text, CheckName(c.text), CheckFilter(c.text))
		}
	}
}

// spell returns every text of up to depth levels.
func spell(depth int, levels ...string) (all []string) {
	if depth == 0 {
		return nil
	}
	for _, rest := range spell(depth-1, levels...) {
		for _, level := range levels {
			all = append(all, level+"/"+rest)
		}
	}
	return append(all, levels...)
}

var (
	allNames   = spell(4, "", "a", "ab", "$a", "!")
	allFilters = slices.DeleteFunc(spell(3, "", "a", "ab", "$a", "+", "#"), func(f string) bool { return !ValidFilter(f) })
)

func matchLevels(filter, name []string) bool {
	switch {
	case len(filter) == 0:
		return len(name) == 0
	case filter[0] == "#":
		return true
	}
	return len(name) > 0 && (filter[0] == "+" || filter[0] == name[0]) && matchLevels(filter[1:], name[1:])
}

func TestMatchGoesLevelByLevel(t *testing.T) {
	t.Parallel()
	for _, filter := range allFilters {
		for _, name := range append(spell(2, "+", "#", "a"), allNames...) {
			hidden := strings.HasPrefix(name, "$") && strings.ContainsAny(filter[:1], "+#")
			if want := !hidden && matchLevels(strings.Split(filter, "/"), strings.Split(name, "/")); Match(filter, name) != want {
				t.Fatalf("Match(%q, %q) is not %v", filter, name, want)
			}
			if Match(filter, name) && !strings.HasPrefix(name, Stem(filter)) {
				t.Fatalf("%q matches %q, which does not start with %q", filter, name, Stem(filter))
			}
		}
	}
}

func TestCoversAgreesWithMatch(t *testing.T) {
	t.Parallel()
	for _, narrow := range allFilters {
		matched := slices.DeleteFunc(slices.Clone(allNames), func(name string) bool { return !Match(narrow, name) })
		for _, wide := range allFilters {
			if want := !slices.ContainsFunc(matched, func(name string) bool { return !Match(wide, name) }); Covers(wide, narrow) != want {
				t.Fatalf("Covers(%q, %q) is not %v", wide, narrow, want)
			}
		}
	}
}

// churn sets and deletes keys at random, and calls check with the tree's keys in order.
func churn(t *testing.T, keys []string, check func(r *rand.Rand, tree *Tree[int], sorted []string)) {
	r := testkit.Rand(t)
	var tree Tree[int]
	model := map[string]int{}
	for step := range 2000 {
		key := keys[r.IntN(len(keys))]
		want, there := model[key]
		if got, found := tree.Get(key); got != want || found != there {
			t.Fatalf("Get(%q) = %d, %v", key, got, found)
		}
		if r.IntN(2) == 0 {
			tree.Set(key, step)
			model[key] = step
		} else if delete(model, key); tree.Delete(key) != there {
			t.Fatalf("Delete(%q) is not %v", key, there)
		}
		check(r, &tree, slices.Sorted(maps.Keys(model)))
	}
	if tree.Len() != len(model) || !maps.Equal(maps.Collect(tree.All()), model) {
		t.Fatal("the tree does not hold what was set")
	}
	for key := range model {
		tree.Delete(key)
	}
	if len(tree.root.children) > 0 {
		t.Fatal("an empty tree keeps nodes")
	}
}

func TestTreeFindsFilters(t *testing.T) {
	t.Parallel()
	churn(t, allFilters, func(r *rand.Rand, tree *Tree[int], sorted []string) {
		name := allNames[len(allNames)-1-r.IntN(1+r.IntN(len(allNames)))]
		var got []string
		for filter := range tree.Filters(name) {
			got = append(got, filter)
		}
		if want := slices.DeleteFunc(sorted, func(f string) bool { return !Match(f, name) }); !slices.Equal(got, want) {
			t.Fatalf("%q: got %q, want %q", name, got, want)
		}
	})
}

func TestTreeFindsNames(t *testing.T) {
	t.Parallel()
	names := slices.DeleteFunc(spell(3, "", "a", "ab", "$a", "!"), func(name string) bool { return name == "" })
	churn(t, names, func(r *rand.Rand, tree *Tree[int], sorted []string) {
		filter, after := allFilters[r.IntN(len(allFilters))], ""
		if r.IntN(2) == 0 {
			after = names[r.IntN(len(names))]
		}
		var got []string
		for name := range tree.Names(filter, after) {
			got = append(got, name)
		}
		if want := slices.DeleteFunc(sorted, func(n string) bool { return n <= after || !Match(filter, n) }); !slices.Equal(got, want) {
			t.Fatalf("%q after %q: got %q, want %q", filter, after, got, want)
		}
	})
}
