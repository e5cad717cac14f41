package state

import "github.com/tidwall/btree"

func (box *inbox) countRate(sub *sub, change int) {
	if sub.webhook == nil || sub.webhook.Rate == 0 {
		return
	}
	if box.rates == nil {
		box.rates = new(btree.Map[float64, int])
	}
	rate := sub.webhook.Rate
	if count, _ := box.rates.Get(rate); count+change == 0 {
		box.rates.Delete(rate)
	} else {
		box.rates.Set(rate, count+change)
	}
}

// EndpointRate returns the lowest rate among an endpoint's subscriptions, or 0 if none has one.
func (s *State) EndpointRate(endpoint string) (rate float64) {
	if box := s.inboxes[inboxKey{endpoint, true}]; box != nil && box.rates != nil {
		rate, _, _ = box.rates.Min()
	}
	return rate
}
