package broker

import (
	"context"

	"github.com/tidings/tidings/internal/share"
)

// The more memory the replies that are being sent take, the shorter the next pull or list is.
const (
	replyDivisor    = 16
	maxRepliesBytes = 256 << 20
	// minReplyBytes is what one may have, however many others there are.
	minReplyBytes = 32 << 10
	// A pull has at least one notification. Only so many at once may be too large for that reason, and others wait.
	maxOversizedPulls = 32
)

func newRepliesBudget(o *Options) *share.Budget {
	return share.New(int64(max(o.share(replyDivisor, maxRepliesBytes), 2*maxPullBytes))) // one that is alone may be of any size
}

// A pullMemory is what one pull has of its host's, until it has been sent.
type pullMemory struct {
	share.Loan
	// oversized is the semaphore in which it has a place, if it has one.
	oversized chan struct{}
}

func (m *pullMemory) room() int { return m.Room(minReplyBytes, maxPullBytes) }

// take notes the size of an offer that was made for some room. It reports false if the pull must first wait for a place.
func (m *pullMemory) take(bytes, room int, places chan struct{}) bool {
	if bytes > 2*room && room < maxPullBytes && m.oversized == nil {
		select {
		case places <- struct{}{}:
			m.oversized = places
		default:
			return false
		}
	}
	m.Set(bytes)
	return true
}

func (m *pullMemory) awaitPlace(ctx context.Context, places chan struct{}) error {
	if !acquire(ctx, places) {
		return errGaveUp(ctx)
	}
	m.oversized = places
	return nil
}

func (m *pullMemory) release() {
	if m.Set(0); m.oversized != nil {
		<-m.oversized
		m.oversized = nil
	}
}
