package acceptance

import (
	"testing"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/testkit/process"
)

// A correction must not renumber what the previous release handed out.
func TestAStoredFilterKeepsItsMeaningUntilItsTextChanges(t *testing.T) {
	t.Parallel()
	cases := []struct {
		name, filter, publications string
		before, corrected          []string
	}{
		{
			"arithmetic", "[a,eq,$P] -> [b,eq,$P+1] within 1h once", `{"a":1} {"b":2} {"a":1} {"b":"$P+1"}`,
			[]string{"match"}, []string{"match"},
		},
		{"reading", "[length(word),eq,3]", `{"word":"one"} {"length(word)":3}`, []string{"match"}, []string{"match", "match"}},
		{"instant", "[at,after,2026-01-01]", `{"at":"02/Mar/2026:09:00:01 +0000"} {"at":"2026-03-02"}`, []string{"match"}, []string{"match", "match"}},
		{"left-out", "[k,eq,1] * 2 within 1m by ts", `{"k":1,"ts":"soon"}`, nil, []string{"gap"}},
	}
	kinds := func(notifications []client.Notification) (all []string) {
		for _, n := range notifications {
			all = append(all, string(n.Kind))
		}
		return all
	}
	old := node{previousRelease(t).Serve(t, ""), t}
	for _, c := range cases {
		old.subscribe(client.Definition{Name: c.name, Filter: c.filter})
		old.publish("%s", c.publications)
		equal(t, c.name+" before the upgrade", kinds(old.drain(c.name)), c.before)
	}
	old.Kill()

	n := node{process.Serve(t, old.Dir), t}
	for _, c := range cases {
		equal(t, c.name+" after the replay", kinds(n.drain(c.name)), nil)
		must(n.Update(t.Context(), c.name, client.Change{Consumer: client.Consumer{Inbox: c.name}}))
		n.publish("%s", c.publications)
		equal(t, c.name+" after the upgrade", kinds(n.drain(c.name)), c.before)

		must(n.Update(t.Context(), c.name, client.Change{Filter: c.filter + " "}))
		n.Crash()
		n.publish("%s", c.publications)
		got := n.drain(c.name)
		equal(t, c.name+" with new text", kinds(got), c.corrected)
		if c.name == "arithmetic" {
			equal(t, "the sum's partner", string(got[0].Publications[1].Data), `{"b":2}`)
		}
	}
}
