package server

import (
	"slices"
	"testing"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/testkit"
	"github.com/tidings/tidings/internal/testkit/process"
)

func TestAMemberThatWasDownKeepsNothingOfADeletedSpace(t *testing.T) {
	testkit.Long(t)
	t.Parallel()
	members, ctx := process.Tested().ServeCluster(t, t.TempDir()), t.Context()
	a, c := members[0], members[2]
	put := func(settings client.SpaceSettings) (space client.Space) {
		testkit.Eventually(t, "the space to serve", func() bool {
			var err error
			space, err = a.PutSpace(ctx, "eu", settings)
			return err == nil && space.State == "serving" && space.Leader != ""
		})
		return space
	}
	if space := put(client.SpaceSettings{Retain: "30d"}); !slices.Equal(space.Members, []string{"a", "b", "c"}) {
		t.Errorf("the space is %+v", space)
	}
	atC := must(client.New(c.URL, client.WithSpace("eu")))
	must(atC.PublishBody(ctx, client.Body{Data: []byte(`{"n": 1}`)}))
	if space := must(c.Space(ctx, "eu")); space.Retain != "30d" || space.Position != 1 {
		t.Errorf("another member sees %+v", space)
	}

	c.Stop()
	testkit.Eventually(t, "the deletion", func() bool {
		_ = a.DeleteSpace(ctx, "eu") // with a member down, the answer may not come
		all, err := a.Spaces(ctx)
		return err == nil && len(all) == 1
	})
	put(client.SpaceSettings{MaxSubscriptions: new(int64(3))})
	if at := must(must(client.New(a.URL, client.WithSpace("eu"))).Capabilities(ctx)).Level; at < int(level.Rules) {
		t.Errorf("a space made with a member down is at level %d", at)
	}
	c.Start()
	var space client.Space
	testkit.Eventually(t, "the member to open the new space", func() bool {
		if must(client.New(c.URL, client.WithSpace("eu"), client.WithRetryFor(0))).Ready(ctx) != nil {
			return false
		}
		space = must(c.Space(ctx, "eu"))
		return space.State == "serving"
	})
	if space.Position != 0 || space.Retain != "7d" || space.MaxSubscriptions != 3 {
		t.Errorf("the member that was down sees %+v", space)
	}
}
