package correlate

import "container/heap"

// A buffer is a heap of the publications that wait for the clock to reach
// their own time. Their values are not yet looked up.
type buffer []*entry

func (b buffer) Len() int           { return len(b) }
func (b buffer) Less(i, j int) bool { return byTime(b[i], b[j]) < 0 }
func (b buffer) Swap(i, j int)      { b[i], b[j] = b[j], b[i] }
func (b *buffer) Push(x any)        { *b = append(*b, x.(*entry)) }

func (b *buffer) Pop() any {
	last := len(*b) - 1
	x := (*b)[last]
	(*b)[last] = nil
	if *b = (*b)[:last]; last == 0 && cap(*b) > 64 {
		*b = nil
	}
	return x
}

func (b *buffer) push(x *entry) { heap.Push(b, x) }
func (b *buffer) pop() *entry   { return heap.Pop(b).(*entry) }
