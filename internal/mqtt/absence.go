package mqtt

import (
	"context"
	"errors"
	"time"

	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/session"
)

const (
	// retryTime follows a step that the journal did not take.
	retryTime = time.Second
	// So many sessions' steps, with so many bytes of wills, are submitted before the first is waited for.
	stepsAtOnce, willBytesAtOnce = 1024, 2 << 20
	largeWillBytes               = 2 << 10
)

func willBytes(w *session.Will) int { return len(w.Data) + len(w.Origin) }

// nextStep returns what is next to be done for a session whose client is away, and when. It may be nothing.
//
// A session that is not closed was cut off by a crash, a stop or an election. Its client is
// not at fault, so its will is held back for a grace period after that is noticed.
func nextStep(s *session.Session, graceEnds time.Time) (step session.Command, due time.Time) {
	switch {
	case s.Closed == 0 && s.Will != nil:
		return &session.Close{Fence: s.Fence, Expiry: s.Expiry, KeepWill: true}, graceEnds
	case s.Closed == 0:
		return &session.Close{Fence: s.Fence, Expiry: s.Expiry}, time.Time{}
	case s.Will != nil:
		return &session.PublishWill{Fence: s.Fence}, willTime(s)
	case s.Expiry != session.NeverExpires:
		return &session.End{Fence: s.Fence}, afterClose(s, s.Expiry)
	}
	return nil, time.Time{}
}

// willTime is when a closed session's will is due: after its delay, or at the session's end.
func willTime(s *session.Session) time.Time { return afterClose(s, min(s.Will.Delay, s.Expiry)) }

func afterClose(s *session.Session, seconds uint32) time.Time {
	return time.Unix(0, s.Closed).Add(time.Duration(seconds) * time.Second)
}

// withAbsent calls a function with a stored session that has no connection, if there is one, under both locks.
func (h *Hub) withAbsent(key session.Key, call func(*session.Session)) {
	_ = h.sessions.Look(h.ctx, func(v broker.SessionView) { // the operator is not refused
		h.mu.Lock()
		defer h.mu.Unlock()
		if s := v.Ledger.Session(key); s != nil && h.connections[key] == nil {
			call(s)
		} else {
			h.stopTimer(key)
		}
	})
}

// schedule sets the timer for a session's next step, which comes after a pause at the soonest.
func (h *Hub) schedule(key session.Key, pause time.Duration) {
	h.withAbsent(key, func(s *session.Session) {
		h.stopTimer(key)
		if step, due := nextStep(s, time.Now().Add(h.grace)); step != nil && h.ctx.Err() == nil {
			h.timers[key] = time.AfterFunc(max(time.Until(due), pause), func() { h.markDue(key) })
		}
	})
}

// stopTimer is called under mu.
func (h *Hub) stopTimer(key session.Key) {
	if timer := h.timers[key]; timer != nil {
		timer.Stop()
		delete(h.timers, key)
	}
}

// markDue queues a session for one goroutine, as thousands may come due together.
func (h *Hub) markDue(key session.Key) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.due = append(h.due, key); !h.stepping && h.ctx.Err() == nil {
		h.stepping = true
		h.workers.Go(h.takeSteps)
	}
}

func (h *Hub) takeSteps() {
	for {
		h.mu.Lock()
		due := h.due
		h.due, h.stepping = nil, len(due) > 0
		h.mu.Unlock()
		if len(due) == 0 {
			return
		}
		for len(due) > 0 && h.ctx.Err() == nil && h.leads() {
			due = due[h.stepTogether(due[:min(len(due), stepsAtOnce)]):]
		}
	}
}

// stepTogether returns how many of the sessions it has seen to. It needs no lock against
// a client that returns meanwhile, as the ledger then refuses the old epoch.
func (h *Hub) stepTogether(keys []session.Key) (count int) {
	pending := make([]broker.SessionPending, len(keys))
	submitted := make([]bool, len(keys))
	for bytes := 0; count < len(keys) && bytes < willBytesAtOnce; count++ {
		var step session.Command
		var due time.Time
		h.withAbsent(keys[count], func(s *session.Session) {
			if step, due = nextStep(s, time.Time{}); s.Will != nil {
				bytes += willBytes(s.Will)
			}
		})
		if submitted[count] = step != nil && !time.Now().Before(due); submitted[count] {
			pending[count] = h.submit(step)
		}
	}
	for i, key := range keys[:count] {
		var pause time.Duration
		if submitted[i] && awaitStep(h.ctx, pending[i]) != nil {
			pause = retryTime
		}
		h.schedule(key, pause)
	}
	return count
}

// submit proposes a command as the operator.
func (h *Hub) submit(command session.Command) broker.SessionPending {
	return h.sessions.Submit(h.ctx, command)
}

// awaitStep takes a step that has been overtaken for one that is done.
func awaitStep(ctx context.Context, p broker.SessionPending) error {
	_, err := p.Wait(ctx)
	if errors.Is(err, session.ErrStale) || errors.Is(err, session.ErrNoWill) {
		return nil
	}
	return err
}
