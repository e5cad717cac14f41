package federation

import (
	"math"
	"slices"
)

// The kinds of wave.
const (
	widenings = iota
	probes
	waveKinds
)

// A wave is a count that every site is asked to acknowledge.
type wave struct {
	count uint64
	// own is the count at the latest raise that no link caused.
	own uint64
}

// A linkWave is a wave at one link.
type linkWave struct {
	// Echo is what the peer last reported.
	Echo
	// raised is the count here at the latest raise that the peer caused.
	raised uint64
	// asks wait for the other links, oldest first, and answered is the latest that no longer does.
	asks     []ask
	answered uint64
}

// An Echo is one end's count of a wave, and the other end's count that it acknowledges.
type Echo struct{ Count, Acked uint64 }

// An ask is a peer's count, and the count here to which it led.
type ask struct{ theirs, ours uint64 }

// Widen notes that a filter was made or changed, and returns the number to give to Propagated.
func (l *Ledger) Widen() uint64 { return l.raise(widenings) }

// Widenings returns a count that rises with each Widen, and whenever a link's interest may have grown.
func (l *Ledger) Widenings() uint64 { return l.waves[widenings].count }

// Propagated reports whether the interest as of a Widen is in the journal of every site that can
// send to this one. The number 0 stands for a filter that is older than every link.
func (l *Ledger) Propagated(widening uint64) bool {
	return max(widening, 1) <= l.PropagatedThrough()
}

// PropagatedThrough returns the highest number for which Propagated holds. A new link lowers it for a moment.
func (l *Ledger) PropagatedThrough() uint64 {
	lowest, _, _ := l.lowestAcked(widenings)
	return lowest
}

func (l *Ledger) raise(kind int) uint64 {
	w := &l.waves[kind]
	w.count++
	w.own = w.count
	return w.count
}

// told returns the count to report by a link. It leaves out that link's own raises, which would otherwise echo for ever.
func (l *Ledger) told(kind int, link uint64) uint64 {
	count := l.waves[kind].own
	for _, k := range l.links {
		if k.ID != link {
			count = max(count, k.waves[kind].raised)
		}
	}
	return count
}

// hear notes a peer's report of a wave. force passes it on even if the peer's count is the same.
func (l *Ledger) hear(k *Link, kind int, echo Echo, force bool) {
	w := &k.waves[kind]
	if echo.Count != w.Count || force {
		l.waves[kind].count++
		w.raised = l.waves[kind].count
		// Only the newest gives way, so that answers advance however fast the asks come.
		w.asks = append(slices.Clip(w.asks[:min(len(w.asks), maxAsks-1)]), ask{echo.Count, w.raised})
	}
	w.Echo = echo
}

func (k *Link) awaited(kind int) bool {
	if kind == probes {
		return k.inTree() && !k.Unheard
	}
	return k.counts() && k.Direction.Receives()
}

// lowestAcked returns the lowest count that an awaited link has acknowledged, that link, and the lowest among the others.
func (l *Ledger) lowestAcked(kind int) (lowest, link, next uint64) {
	lowest, next = math.MaxUint64, math.MaxUint64
	for _, k := range l.links {
		switch acked := k.waves[kind].Acked; {
		case !k.awaited(kind):
		case acked < lowest:
			lowest, link, next = acked, k.ID, lowest
		default:
			next = min(next, acked)
		}
	}
	return lowest, link, next
}

// answerWaves answers each ask that all other links have acknowledged.
func (l *Ledger) answerWaves() {
	for kind := range waveKinds {
		lowest, slowest, next := l.lowestAcked(kind)
		for _, k := range l.links {
			acked := lowest
			if k.ID == slowest {
				acked = next
			}
			if asks := k.waves[kind].asks; len(asks) == 0 || asks[0].ours > acked {
				continue
			}
			for w := &l.edit(k).waves[kind]; len(w.asks) > 0 && w.asks[0].ours <= acked; w.asks = w.asks[1:] {
				w.answered = w.asks[0].theirs
			}
		}
	}
}
