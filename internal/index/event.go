package index

import (
	"cmp"
	"math"
	"net/netip"
	"slices"

	"github.com/tidings/tidings/internal/publication"
)

// A column locates the values that a publication has in one view of an attribute.
type column struct {
	// The upper halves of the least and greatest order, for gates.
	low, high    uint32
	start, count uint32
}

var emptyColumn = column{low: math.MaxUint32}

// An event is the publication being matched, scanned into columns.
type event struct {
	data    []byte
	number  uint64
	columns []column
	values  []value // those of one column lie together, ascending
	text    []byte  // what had to be decoded or derived
	// repeats says that some column has several values.
	repeats bool
	// misread says that a literal key came after steps that it hides.
	misread bool
}

func (e *event) valuesOf(column uint32) []value {
	c := &e.columns[column]
	return e.values[c.start : c.start+c.count]
}

func (e *event) read(s *schema, data []byte) {
	for len(e.columns) < len(s.columns) {
		e.columns = append(e.columns, emptyColumn)
	}
	e.columns[always] = column{high: math.MaxUint32}
	e.data = data
	e.number++
	e.object(s.root, 0)
	if e.misread {
		e.forget()
		e.data = data
		e.object(s.root, 0)
	}
	if e.repeats {
		e.group()
	}
}

// forget empties the columns, and lets go of the caller's bytes.
func (e *event) forget() {
	for i := range e.values {
		v := &e.values[i]
		e.columns[v.column], v.text = emptyColumn, ""
	}
	e.data, e.values, e.text = nil, e.values[:0], e.text[:0]
	e.repeats, e.misread = false, false
}

func (e *event) group() {
	slices.SortFunc(e.values, func(a, b value) int {
		if a.column != b.column {
			return cmp.Compare(a.column, b.column)
		}
		return a.compare(b.order, b.rest)
	})
	for i := 0; i < len(e.values); {
		c := &e.columns[e.values[i].column]
		c.start, c.low = uint32(i), uint32(e.values[i].order>>32)
		i += int(c.count)
		c.high = uint32(e.values[i-1].order >> 32)
	}
}

// object scans the object at data[i], which is called n, and returns its end.
func (e *event) object(n *name, i int) int {
	data := e.data
	if data[i+1] == '}' {
		return i + 2
	}
	for data[i] != '}' {
		colon, escaped := publication.SkipString(data, i+1)
		key := asText(data[i+2 : colon-1])
		if escaped {
			key = e.decode(data[i+2 : colon-1])
		}
		var child *name
		if n.lengths>>(uint(len(key))%64)&1 != 0 {
			child = n.children[key]
		}
		if child == nil {
			i = publication.SkipValue(data, colon+1)
			continue
		}
		for _, a := range child.feeds {
			if a.literal != nil || a.views&(1<<presentView) != 0 {
				e.found(a, child, data[colon+1] != 'n')
			}
		}
		i = e.value(child, colon+1)
	}
	return i + 1
}

// found notes that the publication has a key that feeds an attribute.
func (e *event) found(a *attribute, n *name, present bool) {
	switch {
	case n == a.literal:
		a.literalSeen = e.number
		e.misread = e.misread || a.stepwiseSeen == e.number
	case e.hidden(a, n):
		return
	default:
		a.stepwiseSeen = e.number
	}
	if column := a.columns[presentView]; present && column != 0 {
		e.add(column, 0, 0, "")
	}
}

func (e *event) hidden(a *attribute, n *name) bool {
	return a.literalSeen == e.number && n != a.literal
}

// value scans the value at data[i], opening arrays, and returns its end.
func (e *event) value(n *name, i int) int {
	data := e.data
	switch data[i] {
	case '"':
		end, escaped := publication.SkipString(data, i)
		text := asText(data[i+1 : end-1])
		if escaped {
			text = e.decode(data[i+1 : end-1])
		}
		e.feedText(n, text)
		return end
	case '{':
		if n.children == nil {
			return publication.SkipValue(data, i)
		}
		return e.object(n, i)
	case '[':
		if data[i+1] == ']' {
			return i + 2
		}
		for data[i] != ']' {
			i = e.value(n, i+1)
		}
		return i + 1
	case 't':
		e.feedText(n, "true")
		return i + len("true")
	case 'f':
		e.feedText(n, "false")
		return i + len("false")
	case 'n':
		e.feedNull(n)
		return i + len("null")
	}
	end := publication.SkipValue(data, i)
	e.feedNumber(n, publication.ParseNumber(data[i:end]))
	return end
}

func (e *event) feedText(n *name, text string) {
	for _, a := range n.feeds {
		if e.hidden(a, n) {
			continue
		}
		if column := a.columns[textView]; column != 0 {
			e.add(column, textOrder(text), 0, text)
		}
		if a.views >= 1<<foldedView {
			e.deriveFromText(a, text)
			e.derive(a, publication.TextValue(text))
		}
	}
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

func (e *event) deriveFromText(a *attribute, text string) {
	if column := a.columns[foldedView]; column != 0 {
		e.addDerived(column, appendFolded(e.text, text))
	}
	if column := a.columns[addressView]; column != 0 {
		if address, ok := parseAddress(text); ok {
			e.addAddress(column, address)
		}
	}
}

func (e *event) addAddress(column uint32, address netip.Addr) {
	e.addDerived(column, appendAddress(e.text, address, address.BitLen()))
	if address.Is4In6() {
		e.addAddress(column, address.Unmap())
	}
}

// derive fills the views that read both text and numbers.
func (e *event) derive(a *attribute, v publication.Value) {
	if column := a.columns[instantView]; column != 0 {
		if at, ok := v.Instant(); ok {
			order, rest := numberOrder(publication.IntValue(publication.Nanos(at)))
			e.add(column, order, rest, "")
		}
	}
	if column := a.columns[scalarView]; column != 0 {
		e.addDerived(column, v.AppendKey(e.text))
	}
}

func (e *event) addDerived(column uint32, extended []byte) {
	text := e.keep(extended)
	e.add(column, textOrder(text), 0, text)
}

func (e *event) decode(body []byte) string { return e.keep(publication.AppendDecoded(e.text, body)) }

// keep returns what was appended to e.text.
func (e *event) keep(extended []byte) string {
	text := asText(extended[len(e.text):])
	e.text = extended
	return text
}

func (e *event) add(to uint32, order uint64, rest int16, text string) {
	c := &e.columns[to]
	c.low, c.high, c.start = uint32(order>>32), uint32(order>>32), uint32(len(e.values))
	if c.count++; c.count > 1 {
		e.repeats = true
	}
	e.values = append(e.values, value{order, to, rest, text})
}
