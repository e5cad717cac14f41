package store

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/tidings/tidings/internal/timing"
)

// NATS keeps all that another member has yet to read, until its pings have gone
// unanswered for seconds. A busy leader runs out of memory before that, so it
// hangs up first. The other member loses nothing: it catches up from the journal.
const (
	unreadDivisor                  = 4
	minUnreadBytes, maxUnreadBytes = 128 << 20, 1 << 30
	unreadPoll                     = 100 * time.Millisecond
	// A member that runs answers Raft, or sends its beat, within this many polls.
	silentPolls = 10
)

// A route is the connection to one other member.
type route struct {
	member      string
	peer        netip.AddrPort
	unreadBytes int64
	received    int64
	// quietPolls is for how long received has stood still.
	quietPolls int
}

// lagging picks the routes to end. A burst of writes fills the routes to both of
// a space's followers alike, so one that is heard from must be far behind all the others.
func lagging(routes []route, limitBytes int64) (picked []route) {
	slices.SortFunc(routes, func(a, b route) int { return cmp.Compare(b.unreadBytes, a.unreadBytes) })
	for i, r := range routes {
		silent := r.quietPolls >= silentPolls
		farBehind := i == 0 && len(routes) > 1 && r.unreadBytes-routes[1].unreadBytes > limitBytes
		if silent && r.unreadBytes > limitBytes || farBehind {
			picked = append(picked, r)
		}
	}
	return picked
}

// boundUnread ends the routes that fall too far behind, until ctx ends.
func (s *Store) boundUnread(ctx context.Context, memoryBytes int64) {
	limitBytes := int64(maxUnreadBytes)
	if memoryBytes > 0 {
		limitBytes = min(max(memoryBytes/unreadDivisor, minUnreadBytes), maxUnreadBytes)
	}
	for routes := []route(nil); timing.Pause(ctx, unreadPoll); {
		status, err := s.server.Routez(nil)
		if err != nil {
			continue
		}
		routes = nextRoutes(routes, status.Routes)
		for _, r := range lagging(routes, limitBytes) {
			if hangUp(r.peer) {
				s.logger.Warn("a member is too far behind in reading, so its connection is ended; it will catch up", "member", r.member, "unread_bytes", r.unreadBytes)
			}
		}
	}
}

func nextRoutes(before []route, now []*server.RouteInfo) (routes []route) {
	for _, info := range now {
		address, err := netip.ParseAddr(info.IP)
		if err != nil { // it has just closed
			continue
		}
		r := route{member: info.RemoteName, peer: netip.AddrPortFrom(address, uint16(info.Port)), unreadBytes: int64(info.Pending), received: info.InBytes}
		if i := slices.IndexFunc(before, func(old route) bool { return old.peer == r.peer && old.received == r.received }); i >= 0 {
			r.quietPolls = before[i].quietPolls + 1
		}
		routes = append(routes, r)
	}
	return routes
}
