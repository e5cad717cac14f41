package spaces

import (
	"sync"
	"time"

	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/timing"
)

// sampleInterval makes a rate the mean of the last 10 to 20 seconds.
const sampleInterval = 10 * time.Second

type sample struct {
	at                          time.Time
	publications, notifications uint64
}

// A rateMeter keeps the last two samples of a broker's counters.
type rateMeter struct {
	mu           sync.Mutex
	older, newer sample
}

func (m *rateMeter) sample(stats broker.Stats) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.older, m.newer = m.newer, sample{time.Now(), stats.Position, stats.Notifications}
	if m.older.at.IsZero() {
		m.older = m.newer
	}
}

func (m *rateMeter) perSecond(stats broker.Stats) (publications, notifications float64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	seconds := max(time.Since(m.older.at).Seconds(), 1)
	rate := func(now, then uint64) float64 { return float64(now-min(then, now)) / seconds }
	return rate(stats.Position, m.older.publications), rate(stats.Notifications, m.older.notifications)
}

// sampleRates has one timer for all spaces.
func (s *Supervisor) sampleRates() {
	for timing.Pause(s.lifetime, sampleInterval) {
		for _, sp := range s.all() {
			if o := sp.enter(); o != nil {
				o.rates.sample(o.broker.Stats())
				o.leave()
			}
		}
	}
}
