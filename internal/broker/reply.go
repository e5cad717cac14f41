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
	maxOversizedPulls, maxOversizedOfToken = 32, 8
)

func newRepliesBudget(o *Options) *share.Budget {
	return share.New(int64(max(o.share(replyDivisor, maxRepliesBytes), 2*maxPullBytes))) // one that is alone may be of any size
}

// A reader is a token of a space.
type reader struct{ space, owner string }

// A pullMemory is what one pull has of its host's, until it has been sent.
type pullMemory struct {
	share.Loan
	reader reader
	places *share.Places[reader]
	// releasePlace is nil unless it has one.
	releasePlace func()
}

func newPullMemory(b *Broker, owner string) pullMemory {
	return pullMemory{Loan: b.shares.replies.Loan(), reader: reader{b.space, owner}, places: b.host.budgets.oversizedPulls}
}

func (m *pullMemory) room() int { return m.Room(minReplyBytes, maxPullBytes) }

// take notes the size of an offer that was made for some room. It reports false if the pull must first wait for a place.
func (m *pullMemory) take(bytes, room int) bool {
	if bytes > 2*room && room < maxPullBytes && m.releasePlace == nil {
		if m.releasePlace = m.places.TryTake(m.reader); m.releasePlace == nil {
			return false
		}
	}
	m.Set(bytes)
	return true
}

func (m *pullMemory) awaitPlace(ctx context.Context) error {
	if m.releasePlace = m.places.Take(m.reader, ctx.Done()); m.releasePlace == nil {
		return errGaveUp(ctx)
	}
	return nil
}

func (m *pullMemory) release() {
	if m.Set(0); m.releasePlace != nil {
		m.releasePlace()
		m.releasePlace = nil
	}
}
