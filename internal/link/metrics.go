package link

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/tidings/tidings/client"
)

// Describe announces nothing, as the series come and go with the links.
func (*Runner) Describe(chan<- *prometheus.Desc) {}

// Collect reports on each link. In a cluster only the leader does, so that sums count a link once.
func (r *Runner) Collect(out chan<- prometheus.Metric) {
	if !r.federation.IsLeader() {
		return
	}
	v, _ := r.view(r.ctx) // an empty view has no links
	for _, k := range v.Ledger.Links() {
		l := r.describe(k, v.Head)
		report := func(kind prometheus.ValueType, name, help string, value uint64) {
			desc := prometheus.NewDesc("tidings_link_"+name, help, []string{"link"}, nil)
			out <- prometheus.MustNewConstMetric(desc, kind, float64(value), l.Name)
		}
		const gauge, counter = prometheus.GaugeValue, prometheus.CounterValue
		flag := map[bool]uint64{true: 1}
		report(gauge, "connected", "1 if the link carries publications.", flag[l.State == client.LinkConnected])
		report(gauge, "refused", "1 if the link is refused.", flag[l.State == client.LinkRefused])
		report(gauge, "unheard", "1 if the other end has been silent or behind for 5 s.", flag[k.Unheard])
		report(gauge, "lag", "Publications here that the other end has neither stored nor passed over.", l.Lag)
		report(gauge, "interest", "Filters that this end forwards for.", uint64(l.Interest))
		report(counter, "sent_total", "Publications that the other end has stored.", l.Sent)
		report(counter, "received_total", "Publications that were stored here.", l.Received)
		r.mu.Lock()
		live := r.links[k.ID]
		r.mu.Unlock()
		if live != nil {
			report(counter, "sent_bytes_total", "The size of the messages that this node has sent, without queries.", live.sentBytes.Load())
			report(counter, "received_bytes_total", "The size of the messages that this node has received, without queries.", live.receivedBytes.Load())
		}
	}
}
