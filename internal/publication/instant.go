package publication

import (
	"math"
	"strconv"
	"time"
)

// ParseInstant reads an instant as a person types it: a date, or a Unix time.
func ParseInstant(text string) (time.Time, bool) { return Unquoted(text).Instant() }

// Instant reads v as an instant, in UTC.
func (v Value) Instant() (time.Time, bool) { return v.InstantIn(time.UTC) }

// InstantIn is Instant, but reads a time with no offset in a zone.
func (v Value) InstantIn(zone *time.Location) (time.Time, bool) {
	switch v.kind {
	case Text:
		return parseSpelled(v.text, zone)
	case Number:
		return v.unixTime(), true
	}
	return time.Time{}, false
}

// Instants says which values count as instants. A stored filter goes on reading
// them as the release that stored it did.
type Instants uint8

const (
	// AllInstants are those of Value.Instant.
	AllInstants Instants = iota
	// FirstInstants are dates that begin with the year, and numbers of seconds or milliseconds.
	FirstInstants
)

// Of reads v as an instant, in UTC.
func (which Instants) Of(v Value) (time.Time, bool) {
	switch {
	case which == AllInstants:
		return v.Instant()
	case v.kind == Number:
		return v.unixSecondsOrMillis(), true
	case v.kind == Text:
		return parseDate(v.text)
	}
	return time.Time{}, false
}

// At is Of for the one value at a path, if an object has that.
func (which Instants) At(path Path, object []byte) (time.Time, bool) {
	raw := path.Single(object)
	if raw == nil {
		return time.Time{}, false
	}
	return which.Of(ValueOf(raw))
}

// Nanos returns t in Unix nanoseconds, or the nearest int64 if it has none.
func Nanos(t time.Time) int64 {
	switch {
	case t.Before(time.Unix(0, math.MinInt64)):
		return math.MinInt64
	case t.After(time.Unix(0, math.MaxInt64)):
		return math.MaxInt64
	}
	return t.UnixNano()
}

const (
	leastMillis  = 1e11 // smaller numbers count seconds
	leastMicros  = 1e14
	leastNanos   = 1e17
	leastSeconds = -1e18 // earlier instants would overflow time.Time
	mostSeconds  = 1e18
)

func (v Value) unixTime() time.Time {
	whole, exact := v.Int()
	switch f := v.Float(); {
	case f < leastMicros:
		return v.unixSecondsOrMillis()
	case exact && whole < leastNanos:
		return time.UnixMicro(whole).UTC()
	case exact:
		return time.Unix(0, whole).UTC()
	case f < leastNanos:
		return time.UnixMicro(int64(f)).Add(time.Duration(billionths(f) / 1e6)).UTC()
	default:
		seconds := min(f/1e9, mostSeconds)
		return time.Unix(int64(seconds), int64(math.Mod(seconds, 1)*1e9)).UTC()
	}
}

func (v Value) unixSecondsOrMillis() time.Time {
	f := v.Float()
	whole, exact := v.Int()
	var fraction int64
	switch {
	case f < leastSeconds:
		whole = leastSeconds
	case !exact && f >= twoTo63:
		whole = math.MaxInt64
	case !exact:
		whole, fraction = int64(f), billionths(f)
	}
	if f >= leastMillis {
		return time.UnixMilli(whole).Add(time.Duration(fraction / 1000)).UTC()
	}
	return time.Unix(whole, fraction).UTC()
}

// billionths returns the fraction of f as it was written. Arithmetic would
// turn the .1 of 1767268801.1 into .099999904, and move it over a window's edge.
func billionths(f float64) int64 {
	if math.Abs(f) < 1e-9 {
		return 0
	}
	var buffer [40]byte
	text := view(strconv.AppendFloat(buffer[:0], math.Abs(f), 'f', -1, 64))
	n := int64(nineDigits(text[skipDigits(text, 0)+1:]))
	if f < 0 {
		return -n
	}
	return n
}

// nineDigits reads the digits after a decimal point as billionths.
func nineDigits(digits string) int {
	n := 0
	for i := range 9 {
		if n *= 10; i < len(digits) {
			n += int(digits[i] - '0')
		}
	}
	return n
}

// A dateReader consumes a date from the left. It is written by hand because
// trying layouts with time.Parse allocates an error for each that fails.
type dateReader struct {
	rest string
	bad  bool
}

// parseDate reads the dates of FirstInstants.
func parseDate(text string) (time.Time, bool) {
	if len(text) < len("2006-01-02") || text[4] != '-' && text[4] != '/' || text[7] != text[4] {
		return time.Time{}, false
	}
	r := dateReader{rest: text}
	year := r.number(4, 0, 9999)
	r.accept(text[4])
	month := r.number(2, 1, 12)
	r.accept(text[4])
	day := r.number(2, 1, 31)
	t := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	if t.Day() != day {
		return time.Time{}, false
	}
	if r.accept('T') || r.accept('t') || r.accept(' ') {
		t = t.Add(r.timeOfDay())
	}
	t = t.Add(-r.zone())
	return t, !r.bad && r.rest == ""
}

func (r *dateReader) timeOfDay() time.Duration {
	d := time.Duration(r.number(2, 0, 23)) * time.Hour
	if !r.accept(':') {
		r.bad = true
	}
	d += time.Duration(r.number(2, 0, 59)) * time.Minute
	if !r.accept(':') {
		return d
	}
	d += time.Duration(r.number(2, 0, 60)) * time.Second // 60 is a leap second
	if r.accept('.') {
		n := skipDigits(r.rest, 0)
		d += time.Duration(nineDigits(r.rest[:n]))
		r.rest, r.bad = r.rest[n:], r.bad || n == 0
	}
	return d
}

func (r *dateReader) zone() time.Duration {
	if r.rest == "" {
		return 0
	}
	r.accept(' ')
	sign := time.Duration(1)
	switch {
	case r.rest == "Z" || r.rest == "z" || r.rest == "UTC":
		r.rest = ""
		return 0
	case r.accept('-'):
		sign = -1
	case !r.accept('+'):
		r.bad = true
	}
	offset := time.Duration(r.number(2, 0, 23)) * time.Hour
	if r.accept(':') || r.rest != "" {
		offset += time.Duration(r.number(2, 0, 59)) * time.Minute
	}
	return sign * offset
}

func (r *dateReader) accept(c byte) bool {
	if r.rest == "" || r.rest[0] != c {
		return false
	}
	r.rest = r.rest[1:]
	return true
}

func (r *dateReader) number(width, least, most int) int {
	n := 0
	for range width {
		if r.rest == "" || !isDigit(r.rest[0]) {
			r.bad = true
			return least
		}
		n, r.rest = n*10+int(r.rest[0]-'0'), r.rest[1:]
	}
	r.bad = r.bad || n < least || n > most
	return n
}
