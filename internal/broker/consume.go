package broker

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/state"
)

// Consume is a pull for protocols that have no acknowledgement, and that count
// messages: one for each publication of a match, and one for a notice.
//
// It passes send the inbox's next notifications, of at most maxMessages in all.
// send returns how many it has room for, which must be at least one if there are
// any. Those are acknowledged, and the rest go back at no cost in attempts. If
// send is called again, only the last call counts, and after an error none does.
//
// A match is split only if it alone is larger than maxMessages. Then send sees
// some of its Events at a time, and it is acknowledged with the last of them.
func (b *Broker) Consume(ctx context.Context, inbox string, maxMessages int, send func([]notification.Notification) int) error {
	caller, err := access.Require(ctx, access.Subscribe)
	if err != nil {
		return err
	}
	return b.consume(ctx, b.level(), caller.Owner(), inbox, maxMessages, send)
}

func (b *Broker) consume(ctx context.Context, at level.Level, owner, inbox string, maxMessages int, send func([]notification.Notification) int) error {
	for most := maxMessages; most > 0; {
		pulled, err := b.Pull(ctx, PullRequest{Inbox: inbox, Max: most})
		if err != nil {
			return err
		}
		if len(pulled.Briefs) == 0 {
			send(nil)
			return nil
		}
		defer pulled.memory.release() // not Recycle, as the caller may keep what it was passed
		h := handout{broker: b, owner: owner, inbox: inbox, Pulled: pulled}
		h.fit(maxMessages)
		sent := send(h.fitting)
		// Once notifications are leased, a client that leaves must not strand them.
		through := context.WithoutCancel(ctx)
		switch {
		case ctx.Err() != nil:
			return cmp.Or(h.handBack(through), errGaveUp(ctx))
		case h.splitAt > 0:
			return h.keepPlace(through)
		case sent == len(pulled.Briefs) || at >= level.Isolation:
			return h.acknowledge(through, sent)
		}
		// At this level a receipt is acknowledged whole, so ask again for what fits.
		if err := h.handBack(through); err != nil {
			return err
		}
		most = sent
	}
	return nil
}

// bookmarkLifetime frees the bookmark of a subscription that has gone.
const bookmarkLifetime = 30 * 24 * time.Hour

// A handout is one lease of Consume's.
//
// The place in a match that is split is kept in a bookmark: a resource that
// counts, in decimal, the publications that have gone out.
type handout struct {
	Pulled
	broker       *Broker
	owner, inbox string
	// fitting holds the first notifications, less the Events that have gone out
	// before or do not fit. gone counts the former, for each of them.
	fitting []notification.Notification
	gone    []int
	// splitAt is set if only a part of the first match fits: it is the next bookmark.
	splitAt int
}

// bookmarkKey is in the journals of every level, so it cannot change.
func (h *handout) bookmarkKey(n *notification.Notification) string {
	return fmt.Sprintf("/wsn/bookmarks/%s/%s/%d", h.inbox, n.SubscriptionID, n.Seq)
}

func (h *handout) fit(maxMessages int) {
	room := maxMessages
	for _, n := range h.Notifications() {
		gone, messages := 0, 1
		if n.Kind == notification.Match && len(n.Events) > 1 {
			gone = h.readBookmark(&n)
			n.Events = n.Events[gone:]
			messages = len(n.Events)
		}
		if messages > room {
			if len(h.fitting) == 0 {
				n.Events, h.splitAt = n.Events[:room], gone+room
				h.fitting = append(h.fitting, n)
			}
			return
		}
		h.fitting, h.gone, room = append(h.fitting, n), append(h.gone, gone), room-messages
	}
}

// readBookmark needs no barrier: a bookmark is stored before the lease that
// made it ends, and so before the claim of this one.
func (h *handout) readBookmark(n *notification.Notification) (gone int) {
	key := h.bookmarkKey(n)
	h.broker.locked(func(s *state.State) {
		if r := liveResource(s, key); r != nil {
			gone, _ = strconv.Atoi(r.Value) // failing that, the match starts again
		}
	})
	return min(max(gone, 0), len(n.Events)-1)
}

// keepPlace records that a part of the first match has gone out.
func (h *handout) keepPlace(ctx context.Context) error {
	_, err := h.broker.propose(ctx, &entry.Resource{
		Key: h.bookmarkKey(&h.fitting[0]), Value: strconv.Itoa(h.splitAt), Owner: h.owner, Expires: time.Now().Add(bookmarkLifetime).UnixNano(),
	})
	// With the bookmark stored the part must go out, even if the lease has to lapse.
	_ = h.handBack(ctx)
	return err
}

func (h *handout) handBack(ctx context.Context) error {
	return h.broker.ReleaseUncharged(ctx, h.inbox, h.Receipt)
}

// acknowledge settles the first notifications, and hands back any others.
func (h *handout) acknowledge(ctx context.Context, count int) error {
	e := &entry.Settle{Inbox: h.inbox, Verdict: entry.Taken}
	if count < len(h.Briefs) {
		e.Only = partsOf(h.Notifications()[:count])
	}
	if err := h.broker.settleReceipt(ctx, h.Receipt, e); err != nil {
		return err
	}
	for i, gone := range h.gone[:count] {
		if gone > 0 {
			// A bookmark that stays is never read again, and expires.
			_, _ = h.broker.propose(ctx, &entry.Resource{Key: h.bookmarkKey(&h.fitting[i])})
		}
	}
	return nil
}

// partsOf returns the last seq of each subscription among the notifications.
func partsOf(notifications []notification.Notification) (parts []entry.Part) {
	places := map[string]int{}
	for i := range notifications {
		n := &notifications[i]
		place, seen := places[n.Subscription]
		if !seen {
			place, places[n.Subscription] = len(parts), len(parts)
			parts = append(parts, entry.Part{Subscription: n.Subscription})
		}
		parts[place].Through = n.Seq
	}
	return parts
}
