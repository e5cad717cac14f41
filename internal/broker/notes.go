package broker

import (
	"cmp"

	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/subscription"
)

func (b *Broker) checkNotes(notes *subscription.Notes) error {
	if notes == nil {
		return nil
	}
	return cmp.Or(notes.Check(), b.requireLevel(level.Rules, "a description, a label or a set"))
}

// keepEarlierLabels gives the next version the labels that undelivered matches
// may need. They go into the entry, so every node keeps the same ones, however
// far its feed has come.
func keepEarlierLabels(view *state.View, next *subscription.Spec) (err error) {
	old := view.Notes.OrZero()
	next.EditNotes(func(n *subscription.Notes) {
		if n.Earlier = old.EarlierFrom(view.OldestVersion); n.Labels == old.Labels {
			return
		}
		n.Earlier = append(n.Earlier, subscription.EarlierLabels{Through: view.Version, Labels: old.Labels})
		if n.EarlierBytes() > subscription.MaxEarlierBytes {
			err = problem.New(problem.LimitReached,
				"%q has %d changes of labels that its consumer has yet to reach; let it catch up first", view.Name, len(n.Earlier)-1)
		}
	})
	return err
}
