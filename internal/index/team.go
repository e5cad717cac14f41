package index

// A team is the matchers of one goroutine. In a large index, a publication waits for
// memory at each step down the tree. So a team takes several publications down
// together, and reads what they all need next before any goes on.
type team []*matcher

const (
	maxTeam = 16
	// teamWork is about what a team takes on at once. More would not stay in the nearest caches.
	teamWork = 12_000
	// A publication that takes more breaks its team up, so that the rest can be left for later.
	maxMemberWork = 4 * teamWork
	// Fewer records stay in the cache anyway.
	minTeamRecords = 4096
	// Every matcher keeps memory for each column, and for the largest publication that it has seen.
	maxTeamColumns = 1024
	maxTeamBytes   = 4 << 10

	// A smaller table is taken to be in the cache.
	minFetchedKeys   = 64
	maxFetchedValues = 8
)

// teamSize returns how many publications are best matched together.
func (x *core) teamSize() int {
	meanWork := int(x.meanWork.Load())
	if x.recordCount < minTeamRecords || len(x.schema.columns) > maxTeamColumns || meanWork == 0 {
		return 1
	}
	return min(max(teamWork/meanWork, 1), maxTeam)
}

// enlist returns the first matchers of a team, which it enlarges if need be.
func (x *core) enlist(t *team, size int) team {
	for len(*t) < size {
		*t = append(*t, &matcher{core: x})
	}
	return (*t)[:size]
}

// shrink keeps one costly publication after another from leaving large lists with each of a team.
func (t team) shrink() {
	for _, x := range t[1:] {
		if x.isBloated() {
			*x = matcher{core: x.core}
		}
	}
}

func (x *matcher) isBloated() bool {
	const mostKept = 4096
	return cap(x.candidates)+cap(x.named)+cap(x.queue)+cap(x.ahead.tags) > mostKept
}

// search does as much of matcher.search for each as it can before one proves costly.
func (t team) search() {
	for _, x := range t {
		x.fetchEdges()
	}
	for going := true; going; {
		going = false
		for _, x := range t {
			if going = x.visitLevel() || going; x.lastWork().Total() > maxMemberWork {
				return
			}
		}
		for _, x := range t {
			x.fetchContents()
		}
		for _, x := range t {
			x.fetchEdges()
		}
	}
}

// fetchEdges fetches what the next level's branches will be asked for, where that is quick to tell.
func (x *matcher) fetchEdges() {
	for _, at := range x.queue[x.visited:] {
		branches := x.branches.view(x.nodes.at(at).branches)
		for i := range branches {
			if b := &branches[i]; b.kind == byValue && b.table.count >= minFetchedKeys {
				values := x.event.valuesOf(b.column)
				for j := range values[:min(len(values), maxFetchedValues)] {
					x.tables.fetch(&b.table, equalKey(values[j].order, values[j].rest))
				}
			}
		}
	}
}
