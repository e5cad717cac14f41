package correlate

import (
	"math"
	"slices"
)

// An intervalTree finds the points that are at most some x and at most some y.
// The interval [lo, hi] is the point (lo, -hi), and holds p if that is at most (p, -p).
//
// It is a B-tree in the order of x. An inner node has, for each child, the first
// point's x and seq and the least y, so a query enters only children that have
// a result, and one more on each level.
type intervalTree struct {
	points   []point
	children []*intervalTree // nil in a leaf
}

type point struct {
	x, y float64
	seq  uint64
}

// treeFanout is the most points in a node.
const treeFanout = 16

func (p point) before(q point) bool { return p.x < q.x || p.x == q.x && p.seq < q.seq }

// rank counts the node's points that do not come after p.
func (t *intervalTree) rank(p point) (i int) {
	for i < len(t.points) && !p.before(t.points[i]) {
		i++
	}
	return i
}

func (t *intervalTree) summary() point {
	s := point{t.points[0].x, math.Inf(1), t.points[0].seq}
	for _, p := range t.points {
		if p.y < s.y {
			s.y = p.y
		}
	}
	return s
}

// insert and remove are for the root, which keeps its address.
func (t *intervalTree) insert(p point) {
	if len(t.points) == treeFanout {
		child := *t
		*t = intervalTree{[]point{child.summary()}, []*intervalTree{&child}}
	}
	for t.children != nil {
		i := max(t.rank(p)-1, 0)
		if len(t.children[i].points) == treeFanout {
			if t.split(i); !p.before(t.points[i+1]) {
				i++
			}
		}
		s := &t.points[i]
		if s.y = min(s.y, p.y); p.before(*s) {
			s.x, s.seq = p.x, p.seq
		}
		t = t.children[i]
	}
	t.points = slices.Insert(withRoom(t.points, 1), t.rank(p), p)
}

// withRoom grows a node by little, where append would double it.
func withRoom(points []point, more int) []point {
	if len(points)+more <= cap(points) {
		return points
	}
	return append(make([]point, 0, (len(points)+more+3)&^3), points...)
}

// split halves a child.
func (t *intervalTree) split(i int) {
	const half = treeFanout / 2
	left := t.children[i]
	right := &intervalTree{points: slices.Clone(left.points[half:])}
	if left.points = slices.Clone(left.points[:half]); left.children != nil {
		left.children, right.children = slices.Clone(left.children[:half]), slices.Clone(left.children[half:])
	}
	t.points[i] = left.summary()
	t.points, t.children = slices.Insert(withRoom(t.points, 1), i+1, right.summary()), slices.Insert(t.children, i+1, right)
}

// remove takes out a point that is in the tree.
func (t *intervalTree) remove(p point) {
	t.removeBelow(p)
	for len(t.children) == 1 {
		*t = *t.children[0]
	}
}

func (t *intervalTree) removeBelow(p point) {
	i := t.rank(p) - 1
	if t.children == nil {
		if t.points = slices.Delete(t.points, i, i+1); 2*len(t.points)+2 < cap(t.points) {
			t.points = slices.Clone(t.points)
		}
		return
	}
	child := t.children[i]
	if child.removeBelow(p); len(child.points) == 0 {
		t.removeChild(i)
		return
	}
	t.points[i] = child.summary()
	t.mergeIfSmall(i)
	t.mergeIfSmall(i - 1)
}

func (t *intervalTree) removeChild(i int) {
	t.points, t.children = slices.Delete(t.points, i, i+1), slices.Delete(t.children, i, i+1)
}

// mergeIfSmall makes one of a child and the next.
func (t *intervalTree) mergeIfSmall(i int) {
	if i < 0 || i+1 >= len(t.children) {
		return
	}
	left, right := t.children[i], t.children[i+1]
	if len(left.points)+len(right.points) > 3*treeFanout/4 {
		return
	}
	left.points = append(withRoom(left.points, len(right.points)), right.points...)
	left.children = append(left.children, right.children...)
	t.points[i] = left.summary()
	t.removeChild(i + 1)
}

// A treeQuery collects the seqs of the points within its limits, in no order.
type treeQuery struct {
	limits  [2]float64
	seqs    []uint64
	most    int // it stops soon after it has more
	visited int // nodes
}

func (q *treeQuery) collect(t *intervalTree) {
	q.visited++
	for i := range t.points {
		switch p := &t.points[i]; {
		case p.x > q.limits[0]:
			return
		case p.y > q.limits[1]:
		case t.children == nil:
			q.seqs = append(q.seqs, p.seq)
		case len(q.seqs) <= q.most:
			q.collect(t.children[i])
		}
	}
}
