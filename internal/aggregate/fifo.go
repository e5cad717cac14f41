package aggregate

// A fifo slides along one array, and moves back to its start on reaching the end.
// A steady window therefore makes no garbage, whose collection would cost more
// the larger the window is.
type fifo[T any] struct {
	array []T
	first int // array[first:] is the content
}

func (q *fifo[T]) items() []T { return q.array[q.first:] }

func (q *fifo[T]) push(item T) {
	if items := q.items(); len(q.array) == cap(q.array) && q.first > 0 && 8*q.first >= len(items) {
		kept := copy(q.array, items)
		clear(q.array[kept:])
		q.array, q.first = q.array[:kept], 0
	}
	q.array = append(q.array, item)
}

func (q *fifo[T]) pop() {
	clear(q.items()[:1])
	if q.first++; 4*len(q.items())+16 < cap(q.array) {
		q.array, q.first = append([]T(nil), q.items()...), 0
	}
}

func (q *fifo[T]) popNewest() {
	clear(q.array[len(q.array)-1:])
	q.array = q.array[:len(q.array)-1]
}
