package store

import (
	"slices"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
)

func TestOnlyARouteThatIsSilentOrFarBehindTheOthersIsEnded(t *testing.T) {
	const limitBytes = 100
	type load struct {
		unreadBytes int
		heard       bool
	}
	for name, c := range map[string]struct {
		loads []load
		want  []string
	}{
		"a burst to both followers":    {[]load{{300, true}, {250, true}, {0, true}}, nil},
		"the only follower that is up": {[]load{{300, true}}, nil},
		"a silent one with little":     {[]load{{100, false}, {0, true}}, nil},
		"a slow one":                   {[]load{{20, true}, {121, true}}, []string{"b"}},
		"two silent ones":              {[]load{{150, false}, {0, true}, {140, false}}, []string{"a", "c"}},
	} {
		var routes []route
		for poll := range int64(silentPolls + 1) {
			var now []*server.RouteInfo
			for i, l := range c.loads {
				now = append(now, &server.RouteInfo{RemoteName: string(rune('a' + i)), IP: "127.0.0.1", Port: 1 + i, Pending: l.unreadBytes})
				if l.heard {
					now[i].InBytes = poll
				}
			}
			routes = nextRoutes(routes, now)
		}
		var got []string
		for _, r := range lagging(routes, limitBytes) {
			got = append(got, r.member)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: it ends %v, not %v", name, got, c.want)
		}
	}
}
