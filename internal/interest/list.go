package interest

import (
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/topic"
)

// A list is many filters as one: what they have in common, and the operands of their key.
type list struct {
	key    string
	common row
	// operands holds, by operator, distinct values in order.
	operands map[language.Op][]publication.Value
	// ranges holds the least and greatest of some numbers that were operands.
	ranges [][2]publication.Value
	// others have no test of the key.
	others []*filter
}

func listOf(filters []*filter, key string) *list {
	l := &list{key: key, operands: map[language.Op][]publication.Value{}}
	if len(filters) == 1 && len(filters[0].keyTest(key).text) < maxPieceBytes/16 {
		l.others = filters // it would gain nothing
		return l
	}
	var rests []row
	for _, f := range filters {
		t := f.keyTest(key)
		if t.Predicate == nil {
			l.others = append(l.others, f)
			continue
		}
		op, _ := t.listOp()
		l.operands[op], rests = append(l.operands[op], t.operands()...), append(rests, f.without(t))
	}
	for op, values := range l.operands {
		l.operands[op] = distinctValues(values)
	}
	if len(rests) > 0 {
		l.common = hull(rests)
	}
	return l
}

func distinctValues(values []publication.Value) []publication.Value {
	slices.SortFunc(values, publication.Compare)
	return slices.Compact(values)
}

// A long list is cut after the values with certain hashes, so adding to it changes one piece and not all that follow.
const (
	meanPieceItems = 256
	maxPieceBytes  = 8 << 10
)

func (l *list) filters() []*filter {
	filters := slices.Clone(l.others)
	add := func(text string) {
		key, _ := parse(text)
		filters = append(filters, slices.Concat(l.common, key.row).tidy().filter())
	}
	for _, op := range slices.Sorted(maps.Keys(l.operands)) {
		values, first, size := l.operands[op], 0, 0
		for i, v := range values {
			size += operandBytes(v)
			if i == len(values)-1 || size >= maxPieceBytes || nameAnchor("").withValue(v).with("cut")>>32%meanPieceItems == 0 {
				add(listText(l.key, op, values[first:i+1]))
				first, size = i+1, 0
			}
		}
	}
	for _, r := range l.ranges {
		add(boundText(l.key, language.OpGreaterEq, r[0]) + boundText(l.key, language.OpLessEq, r[1]))
	}
	return filters
}

// operandBytes is about what a value takes in a list.
func operandBytes(v publication.Value) int {
	if v.Kind() == publication.Text {
		return len(v.Text()) + 1
	}
	return 8
}

// filters returns a tidy row as filters. There are several if its list is too long for one.
func (r row) filters() []*filter {
	for _, t := range r {
		if _, ok := t.listOp(); ok && len(t.text) > language.MaxTextBytes/2 {
			return listOf([]*filter{{row: r}}, t.name).filters()
		}
	}
	return []*filter{r.filter()}
}

// shortenText saves about so many bytes, by putting prefixes in place of the longest text.
func (l *list) shortenText(excess int) {
	equal := l.operands[language.OpIn]
	numbers, _ := slices.BinarySearchFunc(equal, publication.TextValue(""), publication.Compare)
	texts, prefixes := equal[numbers:], l.operands[language.OpPrefix]
	topics, longest := l.operands[language.OpTopic], 0
	for _, v := range slices.Concat(texts, prefixes, topics) {
		longest = max(longest, len(v.Text()))
	}
	for length := longest; excess > 0 && length > 1; {
		length -= max(1, length/8)
		// last is the latest prefix: in order, those that share one are side by side.
		var made []publication.Value
		last := ""
		// Whatever passes v starts with stem.
		replace := func(v publication.Value, stem string) bool {
			prefix := cutText(stem, length)
			if prefix == "" || prefix != last && (excess <= 0 || len(prefix) == len(v.Text())) {
				return false
			}
			if excess -= operandBytes(v); prefix != last {
				last, made, excess = prefix, append(made, publication.TextValue(prefix)), excess+len(prefix)+1
			}
			return true
		}
		shorten := func(v publication.Value) bool { return replace(v, v.Text()) }
		texts = slices.DeleteFunc(texts, shorten)
		topics = slices.DeleteFunc(topics, func(v publication.Value) bool { return replace(v, topic.Stem(v.Text())) })
		prefixes = slices.DeleteFunc(prefixes, shorten)
		prefixes = distinctValues(append(prefixes, made...))
	}
	l.operands[language.OpIn], l.operands[language.OpPrefix] = equal[:numbers+len(texts)], prefixes
	l.operands[language.OpTopic] = topics
}

// cutText returns the whole characters in the first bytes of text.
func cutText(text string, bytes int) string {
	for bytes > 0 && bytes < len(text) && !utf8.RuneStart(text[bytes]) {
		bytes--
	}
	return text[:min(bytes, len(text))]
}

// joinNumbers puts ranges in place of many numbers, and leaves out the widest spaces between them.
func (l *list) joinNumbers() {
	const numbersPerRange = 32
	equal := l.operands[language.OpIn]
	count, _ := slices.BinarySearchFunc(equal, publication.TextValue(""), publication.Compare)
	if count < numbersPerRange || count < len(equal)/2 {
		return
	}
	for _, run := range clusters(equal[:count], numbersPerRange, publication.Value.Float) {
		l.ranges = append(l.ranges, [2]publication.Value{run[0], run[len(run)-1]})
	}
	l.operands[language.OpIn] = equal[count:]
}
