package index

import (
	"math"
	"slices"

	"github.com/tidings/tidings/internal/bytescan"
)

// A haystack is a value in which the literals of a column are sought. It lies in
// event.text, with its two marks. The zero haystack is none.
type haystack struct {
	start, end uint32
	// earlier is the place in event.earlierHaystacks of the column's one before, counting from 1.
	earlier uint32
}

// A literalColumn is what a publication has in a column of literals, which holds no values.
type literalColumn struct {
	last haystack
	// lastFind is a place in event.finds, counting from 1.
	lastFind, finds uint32
	// searchWork is the cost of looking for one literal in all of its haystacks.
	searchWork uint32
}

// before returns the haystack that a column had before one, or nil.
func (e *event) before(h *haystack) *haystack {
	if h.earlier == 0 {
		return nil
	}
	return &e.earlierHaystacks[h.earlier-1]
}

// frame appends a copy of text that can be a haystack to e.text, and returns where it starts.
func (e *event) frame(text string, appendText func([]byte, string) []byte) (start int) {
	start = len(e.text)
	e.text = slices.Grow(append(appendText(append(e.text, startMark...), text), endMark...), bytescan.Padding)
	return start
}

func appendAsItIs(dst []byte, text string) []byte { return append(dst, text...) }

// unframed returns the text of the last frame.
func (e *event) unframed(start int) string { return asText(e.text[start+1 : len(e.text)-1]) }

// addHaystack takes the last frame, and plans the pass that findLiterals will make over it.
func (e *event) addHaystack(d *dictionary, start int) {
	if uint64(len(e.text)) > math.MaxUint32-bytescan.Padding {
		panic("index: out of addresses")
	}
	c, work := &e.literalColumns[d.column], lateSearchWork+(len(e.text)-start)/searchBytesPerWork
	c.searchWork += uint32(work)
	h := &c.last
	if h.end == 0 {
		e.searchedColumns = append(e.searchedColumns, d.column)
	} else {
		e.earlierHaystacks = append(e.earlierHaystacks, *h)
		h.earlier = uint32(len(e.earlierHaystacks))
	}
	h.start, h.end = uint32(start), uint32(len(e.text))
	e.passes = append(e.passes, bytescan.Pass{Sieve: d.sieves, From: h.start, To: h.end})
	if len(d.direct) > 0 && !e.gaveUpLiterals() {
		e.literalWork += len(d.direct) * (valueWork + (len(e.text)-start)/compareBytesPerWork)
		e.searchDirectly(d, e.text[start:])
	}
}

func (e *event) searchDirectly(d *dictionary, framed []byte) {
	for _, number := range d.direct {
		if l := d.at(number); l.isIn(framed) {
			e.addFind(d.column, number, l)
		}
	}
}

// isIn searches framed text for one literal.
func (l *literal) isIn(framed []byte) bool {
	switch text, literal := asText(framed), l.text(); {
	case len(literal) > len(text):
		return false
	case literal[0] == startMark[0]:
		return text[:len(literal)] == literal
	case literal[len(literal)-1] == endMark[0]:
		return text[len(text)-len(literal):] == literal
	default:
		return bytescan.Contains(framed, literal)
	}
}
