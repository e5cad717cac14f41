package index

import (
	"cmp"
	"slices"
)

const (
	// minSaving is what a new branch must save a publication, in prefilters. Following
	// a branch takes a few cache misses, and prefilters stream from memory.
	minSaving = 32
	// A split reads and moves only a node's newest entries, so none takes long.
	maxSample = 512
	maxMoved  = 16 * maxSample
	// maxItemVotes is how many items speak for a list.
	maxItemVotes = 8
)

// A vote is one route of one entry. A crowded node branches on the dimension
// whose votes promise the greatest saving.
type vote struct {
	step
	// share is 1, divided among the votes of a list.
	share, weight float32
}

// noteAdded counts a node's new entry, whose routes are x.routes. A split is
// considered each time the node has grown by a fraction, at a constant cost an entry.
func (x *core) noteAdded(at ref) {
	var heaviest float32
	for i := range x.routes {
		heaviest = max(heaviest, x.routes[i].weight, 1)
	}
	n := x.nodes.at(at)
	n.added += uint32(heaviest)
	if n.added >= min(max(n.entries.len/4, minSaving/3), maxSample) && float32(n.entries.len)*heaviest >= minSaving {
		n.added = 0
		x.crowded = append(x.crowded, at)
	}
}

func (x *core) splitCrowded() {
	for len(x.crowded) > 0 {
		at := pop(&x.crowded)
		for n := x.nodes.at(at); n.parent != 0; n = x.nodes.at(n.parent) {
			x.path = append(x.path, n.step)
		}
		if d, saving := x.bestDimension(x.nodes.at(at)); saving >= minSaving {
			x.split(at, d)
		}
		x.path = x.path[:0]
	}
}

// bestDimension returns the branch that would save the most at a node.
func (x *core) bestDimension(n *node) (best dimension, bestSaving float32) {
	entries := x.entries.view(n.entries)
	sample := entries[max(len(entries)-maxSample, 0):]
	x.votes = x.votes[:0]
	for _, e := range sample {
		x.findRoutes(x.placement(e.placement).record)
		for i := range x.routes {
			x.votes = appendVotes(x.votes, &x.routes[i])
		}
	}
	slices.SortFunc(x.votes, func(a, b vote) int {
		if a.dimension != b.dimension {
			return a.compare(b.dimension)
		}
		return cmp.Compare(a.key, b.key)
	})
	scale := float32(min(len(entries), maxMoved)) / float32(max(len(sample), 1))
	for votes := x.votes; len(votes) > 0; {
		count := 1
		for count < len(votes) && votes[count].dimension == votes[0].dimension {
			count++
		}
		if s := saving(votes[:count]) * scale; s > bestSaving {
			best, bestSaving = votes[0].dimension, s
		}
		votes = votes[count:]
	}
	return best, bestSaving
}

func appendVotes(votes []vote, r *route) []vote {
	switch {
	case r.isBound():
		return append(votes, vote{step{r.dimension, r.operand}, 1, r.weight})
	case r.list.len == 0:
		return append(votes, vote{r.step, 1, r.weight})
	}
	// Items are in hash order, so lists that overlap put forward the same ones.
	count := min(r.list.len, maxItemVotes)
	for i := range count {
		votes = append(votes, vote{step{r.dimension, r.itemKey(i)}, 1 / float32(count), r.weight})
	}
	return votes
}

// saving estimates what a branch on one dimension saves a publication: the weight
// of all the entries that would move, less that of those under the publication's
// own key, which it still meets. Its key is guessed to be drawn from the votes
// nine times in ten, so even a key that all entries share saves a little.
func saving(votes []vote) float32 {
	const likeness = 0.9
	var shares, weight, met, keyShares, keyWeight float32
	for i, v := range votes {
		shares, weight = shares+v.share, weight+v.share*v.weight
		keyShares, keyWeight = keyShares+v.share, keyWeight+v.weight
		if i+1 == len(votes) || votes[i+1].key != v.key {
			met += keyShares * keyWeight
			keyShares, keyWeight = 0, 0
		}
	}
	return weight - likeness*met/shares
}

// split moves a node's entries that have a route in a dimension down that route.
func (x *core) split(at ref, d dimension) {
	n := x.nodes.at(at)
	// Going backwards, the entry that fills a hole has been looked at already.
	for i, oldest := int(n.entries.len)-1, max(int(n.entries.len)-maxMoved, 0); i >= oldest; i-- {
		p := x.entries.view(n.entries)[i].placement
		x.findRoutes(x.placement(p).record)
		if j := slices.IndexFunc(x.routes, func(r route) bool { return r.dimension == d }); j >= 0 {
			x.removeEntry(p)
			x.follow(p, at, x.routes[j])
		}
	}
}
