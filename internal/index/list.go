package index

import (
	"cmp"
	"encoding/binary"
	"slices"
	"sort"
	"unsafe"

	"github.com/tidings/tidings/internal/bytescan"
)

// A list is the payload of an opList: a hash and an end offset for each item,
// ascending by order, and then the items' text. An opLiterals has a literal's
// number for each hash, and no text.
type list struct {
	bytes []byte
	len   int
}

// listItemBytes is an Item's size, since makeLate writes those over a list's.
const listItemBytes = int(unsafe.Sizeof(bytescan.Item{}))

// encodeList returns the order and payload of a test for any of the items.
func encodeList(items []string) (order uint64, payload string) {
	values := make([]value, len(items))
	for i, item := range items {
		values[i] = value{order: textOrder(item), text: item}
	}
	return encodeValues(values)
}

func encodeValues(values []value) (order uint64, payload string) {
	slices.SortFunc(values, func(a, b value) int { return cmp.Compare(a.order, b.order) })
	encoded := make([]byte, len(values)*listItemBytes)
	for i, v := range values {
		encoded = append(encoded, v.text...)
		binary.LittleEndian.PutUint64(encoded[i*listItemBytes:], v.order>>32<<32|uint64(len(encoded)))
	}
	return uint64(len(values))<<32 | uint64(len(encoded)), asText(encoded)
}

func (ts tests) list() list { return list{ts.payload(), int(ts[0].order >> 32)} }

func (l list) item(i int) (order uint64, text string) {
	start := uint32(l.len * listItemBytes)
	if i > 0 {
		start = binary.LittleEndian.Uint32(l.bytes[(i-1)*listItemBytes:])
	}
	word := binary.LittleEndian.Uint64(l.bytes[i*listItemBytes:])
	return word - uint64(start), asText(l.bytes[start:uint32(word)])
}

func (l list) literal(i int) ref {
	return literalNumber(binary.LittleEndian.Uint64(l.bytes[i*listItemBytes:]))
}

func (l list) contains(v *value) bool {
	for i := sort.Search(l.len, func(i int) bool {
		order, _ := l.item(i)
		return order >= v.order
	}); i < l.len; i++ {
		if order, text := l.item(i); order != v.order || text == v.text {
			return order == v.order
		}
	}
	return false
}

// intersects walks the shorter side, and searches the longer.
func (l list) intersects(values []value) bool {
	if len(values) <= l.len {
		for i := range values {
			if l.contains(&values[i]) {
				return true
			}
		}
		return false
	}
	for i := range l.len {
		if order, text := l.item(i); containsValue(values, order, 0, text) {
			return true
		}
	}
	return false
}
