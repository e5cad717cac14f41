package broker

import (
	"github.com/tidings/tidings/internal/index"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/subscription"
)

const (
	// A plain subscription grows by about this much when it falls behind, which one publication
	// can make all of them do. So there is one at most for each limitPerSubscription of the memory limit.
	lagBytes             = 900
	limitPerSubscription = 1950
	// reservationStep spares a large request a turn at the gauge for each subscription.
	reservationStep = 256 << 10
)

// A reservation keeps memory for the subscriptions of one request, from when their filters are parsed
// until they exist. A promise would not do: that is forgotten at the next collection.
type reservation struct {
	broker *Broker
	sizer  index.Sizer
	// count and bytes are what it has, and wantedBytes what it has yet to ask for.
	count, bytes, wantedBytes int64
}

// reserveSubscriptions returns a reservation that must be ended, even with an error.
func (b *Broker) reserveSubscriptions(count int) (*reservation, error) {
	r, limit := &reservation{broker: b, count: int64(count)}, b.options.MemoryBytes
	pending, own := b.host.budgets.pendingSubscriptions.Add(r.count), b.shares.subscriptions
	most := limit / limitPerSubscription
	// The smaller a space is beside the largest, the later it is refused.
	if limit > 0 && pending+own.Total() > most+int64(float64(most/16)*(1-own.Weight())) {
		return r, problem.New(problem.LimitReached,
			"a memory limit of %d MiB is enough for %d subscriptions in all; delete some, or give the broker more memory", limit>>20, most)
	}
	return r, nil
}

// add is for a definition that has been checked.
func (r *reservation) add(d *subscription.Definition, pattern *language.Pattern) error {
	r.wantedBytes += int64(subscriptionBytes + specBytes(&d.Spec) + compiledBytes(&d.Filter) + boundBytes(&d.Filter) + indexBytes(&r.sizer, pattern))
	if r.wantedBytes < reservationStep {
		return nil
	}
	return r.settle()
}

// settle asks for what has been added since it last did.
func (r *reservation) settle() error {
	err := r.broker.reserve(growth{memoryBytes: int(r.wantedBytes), kept: true})
	if err == nil && r.broker.options.MemoryBytes > 0 {
		r.bytes += r.wantedBytes
	}
	r.wantedBytes = 0
	return err
}

// end gives the memory back, or if it may have been used, leaves it to the gauge to find.
func (r *reservation) end(used bool) {
	r.broker.host.budgets.pendingSubscriptions.Add(-r.count)
	if r.broker.host.budgets.heap.release(r.bytes, used); used {
		r.broker.shares.grantedBytes.Add(r.bytes)
	}
}

// indexBytes is a pattern's part of the index, beyond what subscriptionBytes allows for.
func indexBytes(sizer *index.Sizer, pattern *language.Pattern) int {
	const ordinaryBytes = 400
	return max(0, sizer.Bytes(pattern)-ordinaryBytes)
}
