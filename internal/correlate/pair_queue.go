package correlate

import (
	"github.com/tidings/tidings/internal/prefetch"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/ring"
)

// A pairQueue holds a pair's newest publications, at a fraction of what the store
// would cost. They can only leave in order, so nothing is ever unlinked: a bucket
// names its newest, each names the one before, and a chain ends where the ring does.
type pairQueue struct {
	ring.Ring[queued]
	// buckets has two for each place in the ring: one for each term.
	buckets []ring.Number
}

// queued is a publication that passes one term of a pair.
type queued struct {
	time, logTime int64
	position      uint64
	body          []byte
	// hash is that of its key, whose lowest bit is the number of its term.
	hash     uint64
	dataSize uint32
	// toOlder is how much earlier the one before it in its bucket came, or 0.
	toOlder ring.Number
}

// maxChain is the most that a look at one bucket may pass.
const maxChain = 16

func newPairQueue(pl *plan) *pairQueue {
	width := 0
	for i := range pl.terms {
		if t := &pl.terms[i]; t.held {
			width = max(width, len(t.binds))
		}
	}
	return &pairQueue{Ring: ring.Of[queued](width)}
}

// count may be asked of a nil queue.
func (q *pairQueue) count() int {
	if q == nil {
		return 0
	}
	return q.Len()
}

func (q *pairQueue) bucket(h uint64) *ring.Number {
	return &q.buckets[(h>>32<<1|h&1)&uint64(len(q.buckets)-1)]
}

// fetch brings into the processor's cache the newest that may have a hash.
func (q *pairQueue) fetch(h uint64) {
	if q.count() > 0 {
		q.Fetch(*q.bucket(h))
	}
}

func (q *pairQueue) fetchEnds() {
	const leaving, bucketBytes = 3, 256
	q.FetchEnds(leaving)
	prefetch.Slice(q.buckets, bucketBytes)
}

func (q *pairQueue) push(x *queued, values []publication.Value) {
	n := q.Push(values)
	if *q.At(n) = *x; len(q.buckets) != 2*q.Cap() {
		q.relink()
	} else {
		q.link(n)
	}
}

func (q *pairQueue) pop() {
	if q.Pop(); len(q.buckets) != 2*q.Cap() {
		q.relink()
	}
}

// link puts the newest item in its bucket. A number that is left over there may
// happen to be an item's again. That only lengthens a chain, as hashes are compared.
func (q *pairQueue) link(n ring.Number) {
	x := q.At(n)
	newest := q.bucket(x.hash)
	if x.toOlder = n - *newest; x.toOlder > n-q.First() {
		x.toOlder = 0
	}
	*newest = n
}

func (q *pairQueue) relink() {
	q.buckets = make([]ring.Number, 2*q.Cap())
	for i := range q.buckets {
		q.buckets[i] = q.First() - 1
	}
	for n := q.First(); n != q.End(); n++ {
		q.link(n)
	}
}

// appendWith appends the numbers of those with a hash, newest first. It fails if their chain is long.
func (q *pairQueue) appendWith(dst []ring.Number, h uint64) (_ []ring.Number, ok bool) {
	if q.count() == 0 {
		return dst, true
	}
	for n, passed := *q.bucket(h), 0; q.Has(n); passed++ {
		x := q.At(n)
		if passed == maxChain {
			return dst, false
		}
		if x.hash == h {
			dst = append(dst, n)
		}
		if x.toOlder == 0 {
			break
		}
		n -= x.toOlder
	}
	return dst, true
}

// fillEntry makes x stand for an item, with which it shares its values.
func (q *pairQueue) fillEntry(x *entry, pl *plan, n ring.Number) *entry {
	item := q.At(n)
	term := int(item.hash & 1)
	x.time, x.logTime, x.position, x.body, x.dataSize = item.time, item.logTime, item.position, item.body, item.dataSize
	x.seq, x.terms, x.values = 1, packTerms([]int{term}), q.Row(n)[:len(pl.terms[term].binds)]
	return x
}

func (x *entry) asQueued() queued {
	return queued{time: x.time, logTime: x.logTime, position: x.position, body: x.body, dataSize: x.dataSize}
}

func (x *queued) data() []byte { return x.body[:x.dataSize:x.dataSize] }

func (x *queued) fill(e *publication.Event) { fillEvent(e, x.position, x.logTime, x.body, x.dataSize) }
