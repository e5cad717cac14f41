package broker

import (
	"context"

	"github.com/tidings/tidings/internal/access"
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
	// freeStreamBytes is what a watch or an MQTT client may be sent at a time, however many others there are.
	freeStreamBytes = 4 << 10
)

// repliesBytes is the size of the budget for pulls and lists, and also of that for streams.
func (o *Options) repliesBytes() int {
	return max(o.share(replyDivisor, maxRepliesBytes), 2*maxPullBytes) // a pull that is alone may be of any size
}

// A reader is a token of a space.
type reader struct{ space, owner string }

// A StreamMemory is what a watch, an MQTT client or a page of dead letters has of its host's, for what it is being sent.
type StreamMemory = share.Pass[reader]

// NewStreamMemory returns one that has nothing yet.
func (b *Broker) NewStreamMemory(caller *access.Principal) StreamMemory {
	return b.host.budgets.streams.Pass(reader{b.space, caller.Owner()})
}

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
