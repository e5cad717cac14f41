package broker

import (
	"context"
	"math/rand/v2"

	"github.com/zeebo/xxh3"

	"github.com/tidings/tidings/internal/state"
)

// findTag returns the number that binds cursors and receipts to this space. It is
// 0 for default, whose are as the first release made them.
//
// Any other space's comes from its name and its first incarnation, which it begins
// here if it has none. So it survives a restore, but differs in a copy under
// another name, and in a new space that has the name of a deleted one.
func (b *Broker) findTag(ctx context.Context) (uint64, error) {
	if b.space == DefaultSpace {
		return 0, nil
	}
	for {
		var all []state.Incarnation
		if b.locked(func(s *state.State) { all = s.Incarnations() }); len(all) > 0 {
			return xxh3.HashStringSeed(b.space, all[0].ID) | 1, nil
		}
		// Several members may each begin one, and all see the same one first.
		if err := b.proposeUntilApplied(ctx, state.BeginIncarnation(rand.Uint64()|1)); err != nil {
			return 0, err
		}
	}
}
