package state

import "github.com/tidings/tidings/internal/entry"

// chainBatch is the most notifications that a chained subscription gives at a time.
const chainBatch = 500

// waitingForRoom is the last error of every chain that has a backlog while results are refused.
const waitingForRoom = "its results wait for room: the disk or the memory is nearly full, or the journal is at --max-bytes"

// chain does nothing unless the claim still stands. One that has lapsed does not,
// although a consumer's late acknowledgement would count: its matches may have
// been claimed again, and would be published twice.
func (s *State) chain(e *entry.Chain, result *Result) error {
	c := s.claimFor(e.Receipt, "")
	if c == nil || c.lapsed {
		return nil
	}
	r := c.runs[0]
	if !r.current() || r.sub.lostItsToken() {
		return s.settle(&entry.Settle{Receipt: e.Receipt, Verdict: entry.Unsent})
	}
	s.snapshotBeforeWrite(r.sub)
	for _, letter := range e.Letters {
		s.keepLetter(r.sub, *letter, e.BudgetBytes)
	}
	// Before the acknowledgement, which may complete a change of consumer, and so lift the pause.
	if e.PauseReason != "" && !r.sub.paused {
		s.setPaused(r.sub, true)
		r.sub.ensureDeliveryState().pauseReason = e.PauseReason
	}
	settled := []entry.Part{{Subscription: r.sub.name(), Through: e.Through}}
	if err := s.settle(&entry.Settle{Receipt: e.Receipt, Verdict: entry.Taken, Only: settled}); err != nil {
		return err
	}
	return s.publish(&e.Results, result)
}
