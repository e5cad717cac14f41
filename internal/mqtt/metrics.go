package mqtt

import (
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/mqtt/deliver"
	"github.com/tidings/tidings/internal/mqtt/packet"
	"github.com/tidings/tidings/internal/session"
)

// counts are a hub's counters.
type counts struct {
	published, refused atomic.Uint64
	// ended counts the connections that the broker closed or refused, by reason code from 0x80 on.
	ended [packet.WildcardsNotSupported - packet.UnspecifiedError + 1]atomic.Uint64
}

func (c *counts) countEnd(code packet.Code) {
	if index := int(code - packet.UnspecifiedError); index < len(c.ended) {
		c.ended[index].Add(1)
	}
}

// Collectors report on the hub.
func (h *Hub) Collectors() []prometheus.Collector { return []prometheus.Collector{collector{h}} }

type collector struct{ hub *Hub }

// Describe announces nothing, as a space has these series only once it has used MQTT.
func (collector) Describe(chan<- *prometheus.Desc) {}

// Collect leaves what is stored to the leader, so that sums over a cluster count it once.
func (c collector) Collect(out chan<- prometheus.Metric) {
	h := c.hub
	var stored session.Stats
	if h.leads() {
		_ = h.sessions.Look(h.ctx, func(v broker.SessionView) { stored = v.Ledger.Stats() }) // the operator is not refused
	}
	h.mu.Lock()
	connections, used := len(h.connections), h.used
	var sent deliver.Stats
	if h.shared != nil {
		sent = h.shared.Stats()
	}
	h.mu.Unlock()
	if !used && stored == (session.Stats{}) {
		return
	}
	const gauge, counter = prometheus.GaugeValue, prometheus.CounterValue
	report := func(kind prometheus.ValueType, name, help string, value uint64) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("tidings_mqtt_"+name, help, nil, nil), kind, float64(value))
	}
	report(gauge, "clients", "MQTT clients that are connected to the space.", uint64(connections))
	report(gauge, "sessions", "Stored MQTT sessions.", uint64(stored.Sessions))
	report(gauge, "session_bytes", "The size of the stored MQTT sessions.", uint64(stored.SessionBytes))
	report(gauge, "retained", "Retained messages.", uint64(stored.Retained))
	report(gauge, "retained_bytes", "The size of the retained messages.", uint64(stored.RetainedBytes))
	report(counter, "not_retained_total", "Messages that were published, but found no room to be retained.", stored.NotRetained)
	report(counter, "received_total", "Messages from MQTT clients that were stored.", h.counts.published.Load())
	report(counter, "refused_total", "Messages from MQTT clients that were refused.", h.counts.refused.Load())
	report(gauge, "subscriptions", "Subscriptions of the MQTT clients that are connected.", uint64(sent.Subscriptions))
	report(counter, "sent_total", "Messages that were sent to MQTT clients.", sent.Sent)
	report(counter, "expired_total", "Messages that expired before they could be sent to a client.", sent.Expired)
	report(counter, "too_large_total", "Messages that were not sent, as they were larger than the client allows.", sent.TooLarge)
	report(counter, "gaps_total", "Times that retention or a link may have cost an MQTT client messages.", sent.Gaps)
	ended := prometheus.NewDesc("tidings_mqtt_closed_total", "MQTT connections that the broker closed, by reason code.", []string{"code"}, nil)
	for i := range h.counts.ended {
		if count := h.counts.ended[i].Load(); count > 0 {
			out <- prometheus.MustNewConstMetric(ended, counter, float64(count), (packet.UnspecifiedError + packet.Code(i)).String())
		}
	}
}
