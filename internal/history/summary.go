package history

import (
	"bytes"
	"encoding/binary"
	"iter"
	"math"
	"slices"
	"sort"

	"github.com/zeebo/xxh3"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/publication"
)

// A summary says what a block cannot hold. It needs no schema: a value is
// filed under the last step of its name, wherever that is nested, so that
// every path that could reach the value leads to the same place.
//
//	summary = count { name low high } bloom
//
// The ranges are those of each name's numbers, sorted by name. The Bloom filter
// holds each name, and each pair of a name and a value.
type summary struct {
	ranges, bloom []byte
}

const (
	rangeBytes = 24
	// Past this many, the numbers of further names go without a range.
	maxRanges = 512
	// With four bits set in one word, about 1 in 150 absent values gets through.
	bloomBitsPerItem = 16
)

func nameHash(key []byte) uint64 { return xxh3.Hash(key[bytes.LastIndexByte(key, '.')+1:]) }

func mix(a, b uint64) uint64 {
	x := (a ^ b) * 0x9e3779b97f4a7c15
	x = (x ^ x>>32) * 0xd6e8feb86659fd93
	return x ^ x>>32
}

func textItem(name uint64, text []byte) uint64 { return mix(name, xxh3.Hash(text)) }

// Numbers that are equal have the same nearest float64.
func numberItem(name uint64, number float64) uint64 {
	if number == 0 {
		number = 0 // not -0
	}
	return mix(name+1, math.Float64bits(number))
}

func nullItem(name uint64) uint64 { return mix(name+2, 0) }

// unrangedItem marks a name whose numbers have no range.
func unrangedItem(name uint64) uint64 { return mix(name+3, 0) }

func bloomPlace(item uint64, words int) (offset int, bits uint64) {
	return int((item>>32)*uint64(words)>>32) * 8, 1<<(item&63) | 1<<(item>>6&63) | 1<<(item>>12&63) | 1<<(item>>18&63)
}

type numberRange struct {
	name      uint64
	low, high float64
}

// A summarizer builds summaries, and reuses its memory.
type summarizer struct {
	// items may repeat; seen only thins them out.
	items   []uint64
	seen    [4096]uint64
	ranges  []numberRange
	places  map[uint64]int // by name, as in a field
	scratch []byte
	// Publications tend to have their keys in the same order. So recent holds,
	// by the name of a key, the key that followed it last time.
	recent   [1024]field
	lastName uint64
}

// A field is a key, with what has been worked out for it in this block.
type field struct {
	spelling []byte // with its quotes
	name     uint64
	place    int // of its range, plus one; 0 if that is not known
}

func (z *summarizer) summarize(publications iter.Seq[[]byte]) []byte {
	z.items, z.ranges, z.places = z.items[:0], z.ranges[:0], map[uint64]int{}
	clear(z.seen[:])
	for data := range publications {
		z.lastName = 0
		z.value(&field{}, data, 0)
	}
	clear(z.recent[:])

	sort.Slice(z.ranges, func(i, j int) bool { return z.ranges[i].name < z.ranges[j].name })
	out := binary.LittleEndian.AppendUint16(nil, uint16(len(z.ranges)))
	for _, r := range z.ranges {
		for _, word := range [...]uint64{r.name, math.Float64bits(r.low), math.Float64bits(r.high)} {
			out = binary.LittleEndian.AppendUint64(out, word)
		}
	}
	words := len(z.items)*bloomBitsPerItem/64 + 1
	bloom := make([]byte, words*8)
	for _, item := range z.items {
		offset, bits := bloomPlace(item, words)
		binary.LittleEndian.PutUint64(bloom[offset:], binary.LittleEndian.Uint64(bloom[offset:])|bits)
	}
	return append(out, bloom...)
}

func (z *summarizer) add(item uint64) {
	if slot := &z.seen[item%uint64(len(z.seen))]; *slot != item || item == 0 {
		*slot, z.items = item, append(z.items, item)
	}
}

// value files the value that starts at data[i], and returns the offset after it.
func (z *summarizer) value(f *field, data []byte, i int) int {
	switch data[i] {
	case '{':
		return z.object(data, i)
	case '[':
		return z.array(*f, data, i)
	case '"':
		text, end := z.text(data, i)
		z.add(textItem(f.name, text))
		return end
	case 't': // a boolean compares as text
		z.add(mix(f.name, trueHash))
		return i + len("true")
	case 'f':
		z.add(mix(f.name, falseHash))
		return i + len("false")
	case 'n':
		z.add(nullItem(f.name))
		return i + len("null")
	}
	number, end := publication.ShortNumber(data, i)
	if end == 0 {
		end = publication.SkipValue(data, i)
		number = publication.ParseNumber(data[i:end]).Float()
	}
	z.number(f, number)
	return end
}

var trueHash, falseHash = xxh3.HashString("true"), xxh3.HashString("false")

func (z *summarizer) object(data []byte, i int) int {
	if data[i+1] == '}' {
		return i + 2
	}
	for data[i] != '}' {
		f := &z.recent[z.lastName%uint64(len(z.recent))]
		if i++; f.spelling == nil || !bytes.HasPrefix(data[i:], f.spelling) {
			key, end := z.text(data, i)
			*f = field{spelling: data[i:end], name: nameHash(key)}
			z.add(f.name)
		}
		z.lastName = f.name
		i = z.value(f, data, i+len(f.spelling)+1)
	}
	return i + 1
}

// array takes a copy of its field, as the keys inside it may reuse the original.
func (z *summarizer) array(f field, data []byte, i int) int {
	if data[i+1] == ']' {
		return i + 2
	}
	for data[i] != ']' {
		i = z.value(&f, data, i+1)
	}
	return i + 1
}

func (z *summarizer) text(data []byte, i int) (text []byte, end int) {
	end, escaped := publication.SkipString(data, i)
	if text = data[i+1 : end-1]; escaped {
		z.scratch = publication.AppendDecoded(z.scratch[:0], text)
		text = z.scratch
	}
	return text, end
}

func (z *summarizer) number(f *field, number float64) {
	z.add(numberItem(f.name, number))
	if f.place == 0 {
		f.place = z.places[f.name]
	}
	switch {
	case f.place > 0:
		// Only at an edge, where they also put -0 below 0, are min and max worth their cost.
		if r := &z.ranges[f.place-1]; number <= r.low || number >= r.high {
			r.low, r.high = min(r.low, number), max(r.high, number)
		}
	case len(z.ranges) < maxRanges:
		z.ranges = append(z.ranges, numberRange{f.name, number, number})
		z.places[f.name] = len(z.ranges)
	default:
		z.add(unrangedItem(f.name))
	}
}

func parseSummary(data []byte) (summary, bool) {
	if len(data) < 2 {
		return summary{}, false
	}
	end := 2 + rangeBytes*int(binary.LittleEndian.Uint16(data))
	if len(data) <= end || (len(data)-end)%8 != 0 {
		return summary{}, false
	}
	return summary{data[2:end], data[end:]}, true
}

func (s summary) has(item uint64) bool {
	offset, bits := bloomPlace(item, len(s.bloom)/8)
	return binary.LittleEndian.Uint64(s.bloom[offset:])&bits == bits
}

// mayHold is false only if no publication of the block satisfies all the predicates.
func (s summary) mayHold(predicates []language.Predicate) bool {
	for i := range predicates {
		if !s.maySatisfy(&predicates[i]) {
			return false
		}
	}
	return true
}

func (s summary) maySatisfy(p *language.Predicate) bool {
	// A publication whose variable predicates fail can still move a clock.
	if p.Op == language.OpAbsent || p.Variable != nil {
		return true
	}
	if p.Op == language.OpGroup {
		if p.Negated {
			return !slices.ContainsFunc(p.Branches(), s.mustHold)
		}
		return slices.ContainsFunc(p.Branches(), s.mayHold)
	}
	path := p.Path
	// What first(x) gives is among the values of x.
	for path.Reading != nil && path.Reading.Kind == publication.ReadFirst && !s.mayHaveLiteral(path) {
		path = path.Reading.Of
	}
	if path.Reading != nil {
		return s.mayRead(path)
	}
	name := lastName(path)
	if !s.has(name) || p.Negated {
		return s.has(name)
	}
	switch p.Op {
	case language.OpEq:
		return s.mayEqual(name, p.Operand)
	case language.OpIn:
		return slices.ContainsFunc(p.List(), func(v publication.Value) bool { return s.mayEqual(name, v) })
	case language.OpLess, language.OpLessEq: // edges count, as integers were rounded
		return s.mayOverlap(name, math.Inf(-1), p.Operand.Float())
	case language.OpGreater, language.OpGreaterEq:
		return s.mayOverlap(name, p.Operand.Float(), math.Inf(+1))
	case language.OpHas:
		return s.mayHold(p.Nested())
	default:
		return true
	}
}

func lastName(path publication.Path) uint64 { return nameHash([]byte(path.Steps[len(path.Steps)-1])) }

// mayRead is false only if no publication of the block has a value under a name.
// What a reading gives is in no summary, but it gives nothing without its argument.
func (s summary) mayRead(path publication.Path) bool {
	switch r := path.Reading; {
	case r == nil:
		return s.has(lastName(path))
	case r.Kind == publication.ReadEverything:
		return true
	default:
		return s.mayRead(r.Of) || s.mayHaveLiteral(path)
	}
}

// mayHaveLiteral asks about the key that is spelt like a whole reading, and stands in for it.
func (s summary) mayHaveLiteral(path publication.Path) bool {
	return path.Literal != "" && s.has(nameHash([]byte(path.Literal)))
}

// mustHold is true only if every object in the block satisfies all the predicates.
// A summary knows only what is missing, so those are the ones that ask for that.
func (s summary) mustHold(predicates []language.Predicate) bool {
	for i := range predicates {
		var holds bool
		switch p := &predicates[i]; {
		case p.Op == language.OpAbsent:
			holds = !s.mayRead(p.Path)
		case p.Op == language.OpGroup && p.Negated:
			holds = !slices.ContainsFunc(p.Branches(), s.mayHold)
		case p.Op == language.OpGroup:
			holds = slices.ContainsFunc(p.Branches(), s.mustHold)
		}
		if !holds {
			return false
		}
	}
	return true
}

func (s summary) mayEqual(name uint64, v publication.Value) bool {
	switch v.Kind() {
	case publication.Number:
		return s.has(numberItem(name, v.Float())) && s.mayOverlap(name, v.Float(), v.Float())
	case publication.Null:
		return s.has(nullItem(name))
	default:
		return s.has(textItem(name, []byte(v.Text())))
	}
}

func (s summary) mayOverlap(name uint64, low, high float64) bool {
	word := func(i, field int) uint64 { return binary.LittleEndian.Uint64(s.ranges[i*rangeBytes+field*8:]) }
	count := len(s.ranges) / rangeBytes
	i := sort.Search(count, func(i int) bool { return word(i, 0) >= name })
	if i == count || word(i, 0) != name {
		return s.has(unrangedItem(name))
	}
	return math.Float64frombits(word(i, 1)) <= high && math.Float64frombits(word(i, 2)) >= low
}
