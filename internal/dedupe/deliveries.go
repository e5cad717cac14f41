package dedupe

import (
	"maps"
	"slices"
	"time"

	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/entry"
)

// How long signed deliveries to sources are remembered, and how many in all.
// Providers go on retrying for a little over three days.
const (
	DeliveryLifetime = 4 * 24 * time.Hour
	MaxDeliveries    = 500_000
)

// A delivery never changes once it is stored, so a snapshot can read it at leisure.
type delivery struct {
	id   entry.Key
	time int64
}

// deliveries is never full: some providers do not retry, so a refusal would lose
// an event. The source that has the most forgets its oldest instead.
type deliveries struct {
	known map[entry.Key]struct{}
	// bySource holds each source's oldest first. A list is only appended to or resliced.
	bySource map[string][]delivery
	// horizon is the time before which all have been forgotten.
	horizon int64
	// peak is the most that known has had to hold.
	peak int
}

func (t *deliveries) has(id entry.Key) bool {
	_, known := t.known[id]
	return known
}

func (t *deliveries) add(source string, d delivery, most int) {
	if len(t.known) >= most {
		t.makeRoom()
	}
	t.insert(source, d)
}

func (t *deliveries) makeRoom() {
	largest := ""
	for name, list := range t.bySource {
		if n := len(t.bySource[largest]); len(list) > n || len(list) == n && name < largest {
			largest = name
		}
	}
	t.forget(largest, 1+len(t.bySource[largest])/256) // several, to share the cost of the search
}

func (t *deliveries) insert(source string, d delivery) {
	if t.known == nil {
		t.known, t.bySource = map[entry.Key]struct{}{}, map[string][]delivery{}
	}
	t.known[d.id], t.bySource[source] = struct{}{}, append(t.bySource[source], d)
	t.peak = max(t.peak, len(t.known))
}

func (t *deliveries) forget(source string, count int) {
	list := t.bySource[source]
	for _, d := range list[:count] {
		delete(t.known, d.id)
	}
	switch rest := list[count:]; {
	case len(rest) == 0:
		delete(t.bySource, source)
	case count*256 >= len(rest):
		t.bySource[source] = slices.Clone(rest) // or a source that has gone quiet would keep the memory
	default:
		t.bySource[source] = rest
	}
}

// expire goes by whole minutes, so that it seldom visits the sources, and what
// is left depends only on now and not on when it last ran.
func (t *deliveries) expire(now int64) {
	horizon := now - now%int64(time.Minute) - int64(DeliveryLifetime)
	if horizon <= t.horizon {
		return
	}
	t.horizon = horizon
	for source, list := range t.bySource {
		count := 0
		for count < len(list) && list[count].time < horizon {
			count++
		}
		t.forget(source, count)
	}
	t.compact(8)
}

// compact makes the map afresh once it has shrunk by a factor, as a map gives no memory back.
func (t *deliveries) compact(factor int) {
	if t.peak > 4096 && len(t.known) < t.peak/factor {
		known := make(map[entry.Key]struct{}, len(t.known))
		maps.Copy(known, t.known)
		t.known, t.peak = known, len(known)
	}
}

// snapshot returns a function that writes the deliveries as they are now.
func (t *deliveries) snapshot() func(w *codec.Writer, flush func()) {
	bySource := maps.Clone(t.bySource)
	return func(w *codec.Writer, flush func()) {
		w.Count(len(bySource))
		for _, source := range slices.Sorted(maps.Keys(bySource)) {
			w.Text(source)
			w.Count(len(bySource[source]))
			for _, d := range bySource[source] {
				d.id.Write(w)
				w.Int(d.time)
				flush()
			}
		}
	}
}

func (t *deliveries) read(r *codec.Reader) {
	for sources := r.Count(); sources > 0 && r.Err() == nil; sources-- {
		source := r.Text()
		for n := r.Count(); n > 0 && r.Err() == nil; n-- {
			t.insert(source, delivery{entry.ReadKey(r), r.Int()})
		}
	}
}
