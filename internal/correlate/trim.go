package correlate

// MayTrim reports whether Trim might have anything to do.
func (e *Engine) MayTrim(through uint64) bool {
	if e.by != nil {
		return e.memory.total() > 0
	}
	_, position, found := e.oldest()
	return found && position <= through
}

// Trim forgets the publications up to a position, and the clocks that have heard
// nothing since. Under "by", one that cancels a publication which stays, or one
// to come, is kept for that purpose alone. An aggregate keeps its windows whole,
// as they close by themselves and a part of one would give a false value.
func (e *Engine) Trim(through uint64) {
	e.eachSource(func() {
		if e.judge == nil {
			e.trimSource(through)
		}
		for e.queue.count() > 0 && e.queue.At(e.queue.First()).position <= through {
			e.dequeue()
		}
		if e.keyed != nil && e.heard <= through && e.empty() {
			e.forgetSource()
		}
	})
}

func opensSequence(t *term) bool { return t.opens }

func (e *Engine) trimSource(through uint64) {
	survivor := false
	var next *entry
	for x := e.held.oldest; x != nil; x = next {
		switch next = x.newer; {
		case x.position > through && e.by == nil:
			return
		case x.position > through:
			survivor = true
		case survivor || e.by != nil && e.plan.anyTerm(x.terms, opensSequence):
			e.retire(x)
		default:
			e.drop(x)
		}
	}
	var kept buffer
	for !e.buffered.empty() {
		if x := e.buffered.pop(); x.position > through {
			survivor = true
			kept.push(x)
		} else if survivor && e.plan.anyTerm(x.terms, isNegative) || e.plan.anyTerm(x.terms, opensSequence) {
			x.used = true
			kept.push(x)
		} else {
			e.memory.release(e.plan, x, x.terms)
			e.waiting--
		}
	}
	e.buffered = kept
}
