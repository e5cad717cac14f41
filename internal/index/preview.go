package index

import (
	"sync"
	"sync/atomic"
)

// A Preview is publications that were matched before their turn, on a goroutine that
// does not own the index. It counts only if no filter has come or gone since.
type Preview struct {
	crew
	index        *Index
	core         *core
	publications [][]byte
	// These are the index's, when the preview began.
	version, moves uint64
}

// sharing lets previews read an index while its owner works.
type sharing struct {
	// changing is locked to change the index, and read-locked to match a few publications of a preview.
	changing sync.RWMutex
	// version counts the filters that have come and gone.
	version uint64
	// moves counts those that tuning has moved. That changes no result, but lessons point into the tree.
	moves uint64
	// underWay counts previews, and toSkip those that will be refused since one was in vain.
	underWay, toSkip atomic.Int32
	// lessonsLost counts the times in a row that previews were in the way of teach.
	lessonsLost int
}

const (
	// While filters keep changing, one preview in so many is tried.
	skippedPreviews = 16
	// Prefilters wait for previews once they have missed so many lessons.
	maxLessonsLost = 32
)

// beginChange is for the owner, who must unlock x.changing.
func (x *Index) beginChange() {
	x.changing.Lock()
	x.version++
}

// Preview is MatchAhead for any goroutine, at any time. It returns nil if that is not worth
// while. The publications must stay as they are until it is recycled.
func (x *Index) Preview(publications [][]byte, maxSlowWork int) *Preview {
	p, size := x.newPreview(len(publications))
	if p == nil {
		return nil
	}
	// Other previews keep their own cores busy.
	cores := maxCores / int(x.underWay.Add(1))
	defer x.underWay.Add(-1)
	p.publications = publications
	p.match(p.core, publications, plan{maxSlowWork: maxSlowWork, cores: cores, teamSize: size, preview: p})
	return p
}

func (x *Index) newPreview(publications int) (_ *Preview, teamSize int) {
	x.changing.RLock()
	defer x.changing.RUnlock()
	if x.core == nil || publications*int(x.meanWork.Load()) < minShareWork || x.toSkip.Load() > 0 && x.toSkip.Add(-1) >= 0 {
		return nil, 0
	}
	p, _ := x.sparePreviews.Get().(*Preview)
	if p == nil {
		p = &Preview{index: x, core: x.core}
	}
	p.version, p.moves = x.version, x.moves
	return p, x.teamSize()
}

// beginReading reports whether the index is as it was. If so it stays so until endReading. p may be nil.
func (p *Preview) beginReading() bool {
	if p == nil {
		return true
	}
	if p.index.changing.RLock(); p.index.version != p.version {
		p.index.changing.RUnlock()
		return false
	}
	return true
}

func (p *Preview) endReading() {
	if p != nil {
		p.index.changing.RUnlock()
	}
}

// Results returns what MatchAhead would now, for the first of a preview's publications, or
// nothing if the index has changed. They are valid until the preview is recycled.
func (x *Index) Results(p *Preview) []Result {
	if p.index != x || p.version != x.version {
		x.toSkip.Store(skippedPreviews)
		return nil
	}
	if p.moves == x.moves {
		x.teach(p.teams...)
	}
	if x.isTuned() {
		x.tuneBy(p.publications[:len(p.results)]...)
	}
	return p.results
}

// Recycle lets a later preview use the memory.
func (p *Preview) Recycle() {
	for _, t := range p.teams {
		t.forgetLessons()
	}
	p.publications = nil
	p.core.sparePreviews.Put(p)
}

// teach changes the prefilters of entries, so none of the owner's matchers may be at work.
func (x *Index) teach(teams ...team) {
	locked := false
	for _, t := range teams {
		for _, m := range t {
			if len(m.lessons) > 0 && !locked {
				if locked = x.lockToTeach(); !locked {
					break
				}
			}
			for _, l := range m.lessons {
				l.entry.setPrefilter(l.prefilter)
			}
		}
		t.forgetLessons()
	}
	if locked {
		x.changing.Unlock()
	}
}

// lockToTeach seldom waits, as the same lessons will come again.
func (x *Index) lockToTeach() bool {
	if !x.changing.TryLock() {
		if x.lessonsLost++; x.lessonsLost < maxLessonsLost {
			return false
		}
		x.changing.Lock()
	}
	x.lessonsLost = 0
	return true
}

func (t team) forgetLessons() {
	for _, m := range t {
		clear(m.lessons)
		m.lessons = m.lessons[:0]
	}
}
