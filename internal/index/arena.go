package index

import (
	"math/bits"
	"unsafe"
)

// A ref locates a block in an arena: a chunk number, then an offset. Zero is none.
type ref uint32

const (
	chunkBits = 12
	chunkSize = 1 << chunkBits
	maxChunks = 1 << (32 - chunkBits)
	// A block longer than maxShared has a chunk to itself.
	maxShared = 256
)

// An arena hands out blocks of a pointer-free type, so the garbage collector
// sees a few large objects with nothing to scan. Blocks never move: growth
// copies nothing, and a pointer into one stays good until it is freed.
type arena[T any] struct {
	chunks   []*T    // the first element of each
	vacant   []ref   // the numbers of the chunks that have been freed
	freed    [][]ref // by size class
	next     ref     // the unused end of the newest shared chunk
	left     uint32  // and its length
	reserved uint32  // the length of the next shared chunk, which doubles up to chunkSize
}

// sizeClass rounds a length up, by at most an eighth, so that blocks get reused.
func sizeClass(n uint32) (class, size uint32) {
	shift := uint32(max(bits.Len32(n-1)-4, 0))
	steps := (n-1)>>shift + 1
	return shift*8 + steps, steps << shift
}

func (a *arena[T]) at(r ref) *T {
	first := a.chunks[r>>chunkBits]
	return (*T)(unsafe.Add(unsafe.Pointer(first), uintptr(r%chunkSize)*unsafe.Sizeof(*first)))
}

// block returns the first n elements of a block that has at least so many.
func (a *arena[T]) block(r ref, n uint32) []T { return unsafe.Slice(a.at(r), n) }

// alloc returns a zeroed block of n elements, where n is positive.
func (a *arena[T]) alloc(n uint32) ref {
	if n > maxShared {
		return a.addChunk(n)
	}
	class, size := sizeClass(n)
	if int(class) < len(a.freed) && len(a.freed[class]) > 0 {
		r := pop(&a.freed[class])
		clear(a.block(r, n))
		return r
	}
	if a.left < size {
		a.left = max(a.reserved, size, 8)
		a.reserved = min(a.reserved+a.left, chunkSize)
		a.next = a.addChunk(a.left)
	}
	r := a.next
	a.next, a.left = r+ref(size), a.left-size
	return r
}

func (a *arena[T]) addChunk(n uint32) ref {
	if len(a.vacant) == 0 {
		if len(a.chunks) == 0 {
			a.chunks = append(a.chunks, nil) // so that no block has the zero ref
		}
		if len(a.chunks) == maxChunks {
			panic("index: out of addresses")
		}
		a.vacant = append(a.vacant, ref(len(a.chunks)))
		a.chunks = append(a.chunks, nil)
	}
	number := pop(&a.vacant)
	a.chunks[number] = &make([]T, n)[0]
	return number << chunkBits
}

// free takes back a block that was allocated with the same n.
func (a *arena[T]) free(r ref, n uint32) {
	if n > maxShared {
		a.chunks[r>>chunkBits] = nil
		a.vacant = append(a.vacant, r>>chunkBits)
		return
	}
	class, _ := sizeClass(n)
	for len(a.freed) <= int(class) {
		a.freed = append(a.freed, nil)
	}
	a.freed[class] = append(a.freed[class], r)
}

// A vector is a list that grows and shrinks inside an arena.
type vector struct {
	ref      ref
	len, cap uint32
}

// view returns the elements of a vector, until it next changes length.
func (a *arena[T]) view(v vector) []T {
	if v.len == 0 {
		return nil
	}
	return a.block(v.ref, v.len)
}

func (a *arena[T]) push(v *vector, element T) {
	if v.len == v.cap {
		a.resize(v, v.cap+v.cap/2+1)
	}
	a.block(v.ref, v.cap)[v.len] = element
	v.len++
}

func (a *arena[T]) dropLast(v *vector) {
	if v.len--; v.len <= v.cap/2 {
		a.resize(v, v.len+v.len/4)
	}
}

func (a *arena[T]) resize(v *vector, capacity uint32) {
	resized := vector{len: v.len}
	if capacity > 0 {
		_, resized.cap = sizeClass(capacity)
		resized.ref = a.alloc(resized.cap)
		copy(a.view(resized), a.view(*v))
	}
	if v.cap > 0 {
		a.free(v.ref, v.cap)
	}
	*v = resized
}

func pop[T any](stack *[]T) T {
	last := len(*stack) - 1
	top := (*stack)[last]
	*stack = (*stack)[:last]
	return top
}
