package index

import (
	"cmp"
	"slices"
	"unsafe"

	"github.com/tidings/tidings/internal/bytescan"
	"github.com/tidings/tidings/internal/publication"
)

// A column locates the values that a publication has in one view of an attribute.
type column struct{ start, count uint32 }

// A mark is a note on a publication, about an attribute, a reading or an argument.
// It holds the publication's number, so older ones need no clearing.
type mark struct {
	// seen is the last publication that had an attribute by steps, or for which
	// a reading was computed. For an argument it is the last scan that met it.
	seen uint64
	// again is the last that had the attribute as one dotted key, or that met the argument twice.
	again uint64
	raw   []byte // an argument's value
}

// An event is the publication being matched, scanned into columns.
type event struct {
	data   []byte // the start of padded
	padded []byte // a copy, with room to read a whole block at any offset
	copied []byte // padded, unless that is the outline's
	// outline may be nil. The scan has passed the keys of its members before the one numbered member.
	outline *publication.Outline
	member  int
	// No backslash lies between the scan and this offset, which is moved on only when need be: see isPlain.
	backslash int
	// Publications tend to have the same keys in the same order. So expected has the names that
	// the last one had, and the scan tries the next of those first. It has met so many named members.
	expected [maxExpected]*name
	named    uint
	// number rises by two for each publication. scanNumber is that, and one more in a second scan.
	number, scanNumber uint64
	columns            []column
	reaches            []reach     // by column
	arrayBytes         []int       // by column: textBytes, where there are several values
	values             []value     // those of one column lie together, ascending
	text               []byte      // what had to be decoded or derived
	arguments          []*argument // those that the publication has
	excerpt            []byte      // the members that one reading needs, as an object
	document           document
	marks              []mark
	schema             *schema

	literalColumns []literalColumn // by column
	// searchedColumns are those with a haystack.
	searchedColumns  []uint32
	earlierHaystacks []haystack
	// passes are those over the haystacks that are yet to be made.
	passes []bytescan.Pass
	sifter bytescan.Sifter
	homes  []uintptr // for keepLikely
	finds  []find
	found  []uint64 // a bit for each of those, by its literal's number
	// literalWork is the cost of finding those, besides that of the passes. Past maxLiteralWork they are given up.
	literalWork, maxLiteralWork int

	// lowersLater says that the scan must leave lower(NAME) to readEarly.
	lowersLater bool
	// scattered says that some column has several values, and that
	// they may not lie together yet.
	scattered bool
	// hasArray says that some column has several values.
	hasArray bool
	// needsRescan says that a key such as "a.b" came after {"a": {"b": ...}}, which it
	// hides. The hidden values are in the columns by then, so the scan is repeated.
	needsRescan bool
}

func (e *event) valuesOf(column uint32) []value {
	c := &e.columns[column]
	return e.values[c.start : c.start+c.count]
}

// textBytes returns the size of a column's values, counting one byte more for each.
func (e *event) textBytes(column uint32) int {
	switch c := &e.columns[column]; c.count {
	case 0:
		return 0
	case 1:
		return len(e.values[c.start].text) + 1
	default:
		return e.arrayBytes[column]
	}
}

func (e *event) read(s *schema, data []byte) {
	for len(e.columns) < len(s.columns) {
		e.columns, e.reaches, e.literalColumns = append(e.columns, column{}), append(e.reaches, 0), append(e.literalColumns, literalColumn{})
		e.arrayBytes = append(e.arrayBytes, 0)
	}
	for len(e.marks) < int(s.marks) {
		e.marks = append(e.marks, mark{})
	}
	if e.schema = s; s.literals != nil {
		if missing := len(s.literals.cells.chunks)*chunkSize/64 - len(e.found); missing > 0 {
			e.found = append(e.found, make([]uint64, missing)...)
		}
	}
	if e.outline != nil {
		e.padded = e.outline.Padded
	} else {
		e.copied = append(append(e.copied[:0], data...), padding[:]...)
		e.padded = e.copied
	}
	e.data = e.padded[:len(data)]
	e.lowersLater = false
	if e.scanWhole(); len(e.arguments) > 0 && e.loweredTooSoon() {
		e.lowersLater = true
		e.scanWhole()
	}
	if e.scattered {
		e.group(0)
	}
}

func (e *event) scanWhole() {
	e.number += 2
	e.scanNumber = e.number
	if e.scan(e.schema.root); e.needsRescan {
		e.scanNumber++
		e.scan(e.schema.root)
	}
}

// clearColumns empties the columns.
func (e *event) clearColumns() {
	values, columns, reaches := e.values, e.columns, e.reaches
	for i := range values {
		columns[values[i].column], reaches[values[i].column] = column{}, 0
	}
	e.values, e.text, e.arguments = values[:0], e.text[:0], e.arguments[:0]
	if len(e.searchedColumns) > 0 {
		e.clearLiterals()
	}
	e.scattered, e.hasArray, e.needsRescan = false, false, false
}

// A haystack and its pass take about as much as a value.
const valueBytes = int(unsafe.Sizeof(value{}))

// derivedBytes returns the memory of the columns.
func (e *event) derivedBytes() int {
	return len(e.text) + valueBytes*(len(e.values)+len(e.earlierHaystacks))
}

// free gives up the working memory. It is seldom called, and inlined it would slow its caller.
//
//go:noinline
func (e *event) free() { *e = event{data: e.data, literalWork: e.literalWork} }

// group sorts the values from an index on, so that those of each column lie together.
func (e *event) group(from int) {
	e.scattered, e.hasArray = false, true
	slices.SortFunc(e.values[from:], func(a, b value) int {
		if a.column != b.column {
			return cmp.Compare(a.column, b.column)
		}
		return a.compare(b.order, b.rest)
	})
	for i := from; i < len(e.values); {
		first := &e.values[i]
		c := &e.columns[first.column]
		c.start = uint32(i)
		i += int(c.count)
		e.reaches[first.column] = reachOf(e.values[i-1].order, first.order)
		e.arrayBytes[first.column] = int(c.count)
		for j := range e.values[c.start:i] {
			e.arrayBytes[first.column] += len(e.values[int(c.start)+j].text)
		}
	}
}

// foundKey notes that the publication has a key that feeds an attribute.
func (e *event) foundKey(a *attribute, n *name, present bool) {
	switch m := &e.marks[a.mark]; {
	case n == a.literal:
		m.again = e.number
		e.needsRescan = e.needsRescan || m.seen == e.number
	case e.hidden(a, n):
		return
	default:
		m.seen = e.number
	}
	if column := a.columns[presentView]; present && column != 0 {
		e.add(column, 0, 0, "")
	}
}

// hidden reports whether the publication has the attribute as one dotted key, so
// that what is found at n, by steps, does not count.
func (e *event) hidden(a *attribute, n *name) bool {
	return a.literal != nil && n != a.literal && e.marks[a.mark].again == e.number
}

func (e *event) feedNumber(n *name, number publication.Value) {
	for _, a := range n.feeds {
		if e.hidden(a, n) {
			continue
		}
		if column := a.columns[numberView]; column != 0 {
			order, rest := numberOrder(number)
			e.add(column, order, rest, "")
		}
		if a.views >= 1<<instantView {
			e.derive(a, number)
		}
	}
}

func (e *event) feedNull(n *name) {
	for _, a := range n.feeds {
		if column := a.columns[nullView]; column != 0 && !e.hidden(a, n) {
			e.add(column, 0, 0, "")
		}
	}
}

// derive fills the views that read both text and numbers.
func (e *event) derive(a *attribute, v publication.Value) {
	if column := a.columns[instantView]; column != 0 {
		e.addInstant(column, publication.AllInstants, v)
	}
	if column := a.columns[firstInstantView]; column != 0 {
		e.addInstant(column, publication.FirstInstants, v)
	}
	if column := a.columns[scalarView]; column != 0 {
		e.addDerived(column, v.AppendKey(e.text))
	}
}

func (e *event) addInstant(column uint32, which publication.Instants, v publication.Value) {
	if at, ok := which.Of(v); ok {
		order, rest := numberOrder(publication.IntValue(publication.Nanos(at)))
		e.add(column, order, rest, "")
	}
}

func (e *event) addDerived(column uint32, extended []byte) {
	text := e.keep(extended)
	e.add(column, textOrder(text), 0, text)
}

// keep takes e.text with something appended, stores it, and returns the addition.
func (e *event) keep(extended []byte) string {
	text := asText(extended[len(e.text):])
	e.text = extended
	return text
}

func (e *event) add(to uint32, order uint64, rest int16, text string) {
	c := &e.columns[to]
	c.start, e.reaches[to] = uint32(len(e.values)), reachOf(order, order)
	if c.count++; c.count > 1 {
		e.scattered = true
	}
	e.values = append(e.values, value{order, to, rest, text})
}
