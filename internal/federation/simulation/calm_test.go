package simulation

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/federation"
	"github.com/tidings/tidings/internal/interest"
)

// settle waits until all is as it should be when nothing goes wrong. It then
// publishes every content, to see that just what is wanted crosses.
func (m *model) settle(lastCalm int64) {
	w := m.w
	var restingSince int64
	w.await(500*millisecond, 120*second, func() error {
		w.deleteOrphans()
		if err := cmp.Or(m.wrongTree(), m.wrongInterest(), m.unpaid(lastCalm), m.unfinished()); err != nil {
			restingSince = 0
			return err
		}
		if restingSince = cmp.Or(restingSince, w.now); w.now-max(restingSince, m.rearranged) < 2*second {
			return errors.New("the sites do not stay at rest")
		}
		return nil
	})
	w.note("calm")
	w.seen["lost, with a gap or no path"] += len(m.debts)
	m.debts, m.blind, m.exact = nil, false, true
	for _, s := range w.sites {
		for _, sub := range s.subs {
			sub.current().asOf, sub.current().propagated = w.now, true
		}
	}
	for _, k := range w.links {
		if stateAt(k.from, k) == federation.Refused {
			w.note("refused for " + m.obstacle(k))
		}
	}
	calm := w.now
	for _, c := range allContents() {
		pick(w, w.sites...).publish(c, 0)
	}
	w.run(500 * millisecond)
	w.await(250*millisecond, 20*second, func() error { return cmp.Or(m.unpaid(calm), m.unfinished()) })
	m.exact = false
}

// deleteOrphans does as an admin would with the ends of links whose dialler has forgotten them.
func (w *world) deleteOrphans() {
	for _, s := range w.sites {
		for _, own := range s.ledger.Links() {
			if k := w.byID[own.ID]; !own.Dials && stateAt(k.from, k) == federation.Ended {
				s.propose(&federation.Delete{Name: own.Name}, nil)
			}
		}
	}
}

// wrongTree complains unless every link is connected, or is refused and has to be.
func (m *model) wrongTree() error {
	for _, k := range m.w.links {
		switch state, obstacle := stateAt(k.from, k), m.obstacle(k); {
		case state == federation.Ended && stateAt(k.to, k) == federation.Ended:
		case state == federation.Refused:
			reason := k.from.ledger.Link(k.id).Reason
			if obstacle == "" || !strings.Contains(reason, "cycle") && !strings.Contains(reason, "name") {
				return fmt.Errorf("%v makes %q, and is refused: %s", k, obstacle, reason)
			}
			if stateAt(k.to, k) == federation.Admitted {
				return fmt.Errorf("%v is refused at one end only", k)
			}
		case !k.connected() || k.upSince == 0:
			return fmt.Errorf("%v is not connected: its states are %d and %d", k, state, stateAt(k.to, k))
		case obstacle != "":
			return fmt.Errorf("%v makes %s", k, obstacle)
		}
	}
	return nil
}

// wrongInterest compares what each link forwards for with what is wanted behind it.
func (m *model) wrongInterest() error {
	for _, s := range m.w.sites {
		for _, own := range s.ledger.Links() {
			k := m.w.byID[own.ID]
			var matcher interest.Matcher
			matcher.Use(own.Interest)
			for _, c := range allContents() {
				asked := matcher.Match(c.json(0, 0))
				if asked && (k.upSince == 0 || !m.wantedBehind(s, k, c, false)) || !asked && k.upSince != 0 && m.wantedBehind(s, k, c, true) {
					return fmt.Errorf("%v forwards by %v for %q, which is wrong for %v", s, k, own.Interest.Filters(), c)
				}
			}
		}
	}
	return nil
}

// unfinished complains of what should pass by itself.
func (m *model) unfinished() error {
	for _, s := range m.w.sites {
		switch {
		case s.down:
			return fmt.Errorf("%v is down", s)
		case len(s.ledger.Unheard()) > 0:
			return fmt.Errorf("%v does not hear %v", s, s.ledger.Unheard())
		case slices.ContainsFunc(s.ends, func(e *end) bool { return e.everything }):
			return fmt.Errorf("%v is asked for everything", s)
		case slices.ContainsFunc(s.subs, func(sub *subscription) bool { return !s.ledger.Propagated(sub.current().widening) }):
			return fmt.Errorf("a subscription at %v is not propagated", s)
		}
		for _, own := range s.ledger.Links() {
			k := m.w.byID[own.ID]
			if m.w.now < k.stalledUntil || own.State == federation.Admitted && own.Lag(s.head()) > 0 {
				return fmt.Errorf("%v lags at %v", k, s)
			}
		}
	}
	return nil
}
