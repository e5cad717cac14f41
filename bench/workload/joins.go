package workload

import "fmt"

// Joins returns keyed joins of orders with their payments, one for each shop,
// or the filters of those joins alone. Each run of 500 events is 250 orders and
// then their payments, so runs may be sent in any order. Every event waits out
// the window, and none may be sent twice within it.
func Joins(shops, runs int, joined bool) *Workload {
	const run = 500
	events := runs * run
	w := &Workload{expected: make([]Totals, events)}
	for shop := range shops {
		order, payment := fmt.Sprintf("[class,eq,order][shop,eq,s%d]", shop), fmt.Sprintf("[class,eq,payment][shop,eq,s%d]", shop)
		if joined {
			w.Subscriptions = append(w.Subscriptions, Subscription{Text: order + "[id,eq,$O] && " + payment + "[id,eq,$O] within 1s"})
		} else {
			w.Subscriptions = append(w.Subscriptions, Subscription{Text: order}, Subscription{Text: payment})
		}
	}
	for i := range events {
		id, half := i/run*run/2+i%(run/2), i%run/(run/2)
		shop := id * 7 % shops
		w.Events = append(w.Events, fmt.Appendf(nil, `{"class":%q,"shop":"s%d","id":%d,"amount":129.5,"currency":"EUR","city":"Toronto","items":3}`,
			[]string{"order", "payment"}[half], shop, id))
		if !joined {
			w.expected[i].Add(2*shop+half, i)
		} else if half == 1 {
			w.expected[i].Add(shop, i)
		}
	}
	return w
}
