package publication

import (
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidings/tidings/internal/regex"
)

// A Reading turns each value under a name into another, and skips those that it
// cannot read. It never changes.
type Reading struct {
	Kind ReadingKind
	// Of is the name that it reads. ReadEverything has none.
	Of Path
	// Inside, if it is set, is a name within what ReadJSON gives.
	Inside *Path
	// Zone is for ReadTime, ReadHour and ReadWeekday.
	Zone *time.Location
	// Expression is for ReadExtract. Its matches have the Clue.
	Expression *regex.Expression
	Clue       Clue
	// Text is the whole name as it was written.
	Text string
}

// A ReadingKind says what a Reading does.
type ReadingKind uint8

// The readings.
const (
	ReadLower ReadingKind = iota + 1
	ReadNumber
	ReadText
	ReadLength
	ReadFirst
	ReadJSON
	ReadExtract
	ReadTime
	ReadHour
	ReadWeekday
	ReadEverything // *
)

// each is Path.Values, or Path.Attributes if openLast is false.
func (r *Reading) each(object []byte, openLast bool, yield func(raw []byte) bool) {
	read := func(raw []byte) bool {
		switch raw = r.read(raw); {
		case raw == nil:
			return true
		case r.Inside == nil:
			return walk(raw, nil, openLast, yield)
		default:
			raw, steps := r.Inside.start(raw)
			return walk(raw, steps, openLast, yield)
		}
	}
	switch r.Kind {
	case ReadEverything:
		eachScalar(object, yield)
	case ReadFirst:
		if raw := r.Of.first(object); raw != nil {
			yield(raw)
		}
	case ReadLength:
		r.Of.Attributes(object, read)
	default:
		r.Of.Values(object, read)
	}
}

// whole is Path.whole for a reading.
func (r *Reading) whole(object []byte) (raw []byte) {
	switch r.Kind {
	case ReadEverything:
		return nil
	case ReadFirst:
		return r.Of.first(object)
	case ReadLength:
		raw = r.Of.whole(object)
	default:
		raw = r.Of.Single(object)
	}
	if raw != nil {
		raw = r.read(raw)
	}
	if raw != nil && r.Inside != nil {
		return r.Inside.whole(raw)
	}
	return raw
}

func (p Path) first(object []byte) (first []byte) {
	p.Values(object, func(raw []byte) bool {
		first = raw
		return false
	})
	return first
}

// eachScalar makes one pass, where a descent would skip each value once for
// every level above it.
func eachScalar(data []byte, yield func([]byte) bool) {
	for i := 0; i < len(data); {
		switch data[i] {
		case '{', '}', '[', ']', ',', ':':
			i++
			continue
		}
		end := SkipValue(data, i)
		isKey := end < len(data) && data[end] == ':'
		if !isKey && data[i] != 'n' && !yield(data[i:end]) {
			return
		}
		i = end
	}
}

// read returns the JSON that one value turns into, or nil.
func (r *Reading) read(raw []byte) []byte {
	switch v := ValueOf(raw); {
	case r.Kind >= ReadTime:
		return r.readInstant(v)
	case v.kind == Text:
		return r.readText(v.text, raw)
	case v.kind == Number && r.Kind == ReadNumber:
		return raw
	case v.kind == Number && r.Kind == ReadText && !math.IsInf(v.Float(), 0):
		return append(v.appendDecimal([]byte{'"'}), '"')
	case v.kind == Array && r.Kind == ReadLength:
		count := int64(0)
		for range Elements(raw) {
			count++
		}
		return strconv.AppendInt(nil, count, 10)
	default:
		return nil
	}
}

func (v Value) appendDecimal(dst []byte) []byte {
	if n, exact := v.Int(); exact {
		return strconv.AppendInt(dst, n, 10)
	}
	return strconv.AppendFloat(dst, v.Float(), 'f', -1, 64)
}

func (r *Reading) readText(text string, raw []byte) []byte {
	switch r.Kind {
	case ReadLower:
		if lower := strings.ToLower(text); lower != text {
			return AppendString(make([]byte, 0, len(raw)), lower)
		}
		return raw
	case ReadNumber:
		if number, ok := SpelledNumber(text); ok {
			return number.AppendJSON(nil)
		}
	case ReadText:
		if raw[0] != '"' { // a boolean
			return AppendString(nil, text)
		}
		return raw
	case ReadLength:
		return strconv.AppendInt(nil, int64(utf8.RuneCountInString(text)), 10)
	case ReadJSON:
		return embeddedJSON(text)
	case ReadExtract:
		if !r.Clue.mayBeIn(text) {
			return nil
		}
		group := min(1, r.Expression.NumSubexp())
		if at := r.Expression.FindStringSubmatchIndex(text); at != nil && at[2*group] >= 0 {
			return AppendString(nil, text[at[2*group]:at[2*group+1]])
		}
	default:
	}
	return nil
}

// SpelledNumber reads text that spells a number once trimmed, with any leading zeros.
func SpelledNumber(text string) (Value, bool) {
	text = strings.TrimSpace(text)
	sign := skipSign(text, 0)
	digits := sign
	for digits+1 < len(text) && text[digits] == '0' && isDigit(text[digits+1]) {
		digits++
	}
	if digits > sign {
		text = text[:sign] + text[digits:]
	}
	v := Unquoted(text)
	return v, v.kind == Number
}

// embeddedJSON returns the one JSON value that text holds, compact, or nil.
func embeddedJSON(text string) []byte {
	const prefix = `{"":` // only an object can be validated
	object, err := AppendJSON(nil, []byte(prefix+text+"}"))
	if err != nil || SkipValue(object, len(prefix)) != len(object)-1 {
		return nil
	}
	return object[len(prefix) : len(object)-1]
}

func (r *Reading) readInstant(v Value) []byte {
	at, ok := v.InstantIn(r.Zone)
	if year := at.Year(); !ok || year < 0 || year > 9999 {
		return nil
	}
	switch local := at.In(r.Zone); r.Kind {
	case ReadHour:
		hour, minute, second := local.Clock()
		seconds := float64(hour*3600+minute*60+second) + float64(local.Nanosecond())/1e9
		return FloatValue(seconds / 3600).AppendJSON(nil)
	case ReadWeekday:
		return AppendString(nil, strings.ToLower(local.Weekday().String()[:3]))
	default:
		return append(at.AppendFormat([]byte{'"'}, time.RFC3339Nano), '"')
	}
}
