package publication

import (
	"strings"
	"time"
)

// spellings are the ways in which logs write an instant. In each, a character
// stands for itself, except for these:
//
//	Y year     M month as two digits       N month by name      W weekday by name
//	D day of one or two digits             d day of two         _ one or more spaces
//	t time     T optional time, after its separator             C "T" and a time with no colons
//	z zone     Z optional zone, after an optional space
var spellings = [...]string{
	"Y-M-DTZ", "Y/M/DTZ",
	"YMdCZ",       // 20260302T090001Z
	"D/N/Y:tZ",    // 02/Mar/2026:09:00:01 +0000
	"W,_D_N_Y_tZ", // Mon, 02 Mar 2026 09:00:01 GMT
	"W_N_D_t_z_Y", // Mon Mar 02 09:00:01 UTC 2026
	"N_D,_Y_@_tZ", // Mar 2, 2026 @ 09:00:01.000
}

// parseSpelled reads any of the spellings. A time with no offset is read in zone.
func parseSpelled(text string, zone *time.Location) (time.Time, bool) {
	if r := (spellingReader{dateReader: dateReader{rest: text}}); r.usual() {
		return r.instant(zone)
	}
	return parseAnySpelling(text, zone)
}

func parseAnySpelling(text string, zone *time.Location) (time.Time, bool) {
	if len(text) < len("2006-01-2") {
		return time.Time{}, false
	}
	if isEpochText(text) {
		return epochText(text), true
	}
	if inner, found := strings.CutPrefix(text, "/Date("); found {
		return parseDotNetDate(inner)
	}
	for _, layout := range spellings {
		r := spellingReader{dateReader: dateReader{rest: text}}
		for i := 0; i < len(layout) && !r.bad; i++ {
			r.field(layout[i])
		}
		if !r.bad && r.rest == "" {
			return r.instant(zone)
		}
	}
	return time.Time{}, false
}

// isEpochText reports whether text is 10 digits with any fraction, or 13, 16 or 19.
func isEpochText(text string) bool {
	switch digits := skipDigits(text, 0); {
	case digits == len(text):
		return digits >= 10 && digits <= 19 && digits%3 == 1
	case digits == 10 && (text[digits] == '.' || text[digits] == ','):
		return len(text) > digits+1 && skipDigits(text, digits+1) == len(text)
	default:
		return false
	}
}

func epochText(text string) time.Time {
	if text[0] == '0' && skipDigits(text, 0) == len(text) {
		padded, _ := SpelledNumber(text) // its size gives the unit, as for a number
		return padded.unixTime()
	}
	seconds := int64(0)
	for i := range 10 {
		seconds = seconds*10 + int64(text[i]-'0')
	}
	return time.Unix(seconds, int64(nineDigits(strings.TrimLeft(text[10:], ".,")))).UTC()
}

// parseDotNetDate reads what follows "/Date(": milliseconds, and perhaps an
// offset, which only says where they were taken.
func parseDotNetDate(text string) (time.Time, bool) {
	text, closed := strings.CutSuffix(text, ")/")
	sign := skipSign(text, 0)
	end := skipDigits(text, sign)
	r := spellingReader{dateReader: dateReader{rest: text[end:]}}
	if r.rest != "" {
		r.offset()
	}
	if !closed || end == sign || end > 17 || text[0] == '+' || r.bad || r.rest != "" {
		return time.Time{}, false
	}
	milliseconds, _ := parseNumber(text[:end]).Int()
	return time.UnixMilli(milliseconds).UTC(), true
}

type spellingReader struct {
	dateReader
	year, month, day int
	clock            time.Duration
	// east is the offset from UTC, if zoned.
	east  time.Duration
	zoned bool
}

// usual reads the first of the spellings when it has seconds and all its digits, as nearly
// every log's does. Their places are then known. If it fails, the text may yet be an instant.
func (r *spellingReader) usual() bool {
	const width = len("2026-03-02T09:00:01")
	t := r.rest
	if len(t) < width || t[4] != '-' || t[7] != '-' || t[10] != 'T' && t[10] != ' ' || t[13] != ':' || t[16] != ':' {
		return false
	}
	bad := false
	two := func(at, least, most int) int {
		n := int(t[at]-'0')*10 + int(t[at+1]-'0')
		bad = bad || !isDigit(t[at]) || !isDigit(t[at+1]) || n < least || n > most
		return n
	}
	r.year, r.month, r.day = 100*two(0, 0, 99)+two(2, 0, 99), two(5, 1, 12), two(8, 1, 31)
	r.clock = time.Duration(3600*two(11, 0, 23)+60*two(14, 0, 59)+two(17, 0, 60)) * time.Second
	r.rest = t[width:]
	r.fraction()
	r.finalZone()
	return !bad && !r.bad && r.rest == ""
}

func (r *spellingReader) field(code byte) {
	switch code {
	case 'Y':
		r.year = r.number(4, 0, 9999)
	case 'M':
		r.month = r.number(2, 1, 12)
	case 'N':
		r.month = 1 + r.name("JanFebMarAprMayJunJulAugSepOctNovDec")
	case 'W':
		r.name("MonTueWedThuFriSatSun")
	case 'D':
		r.day = r.number(max(1, min(skipDigits(r.rest, 0), 2)), 1, 31)
	case 'd':
		r.day = r.number(2, 1, 31)
	case 'T':
		if len(r.rest) > 1 && isDigit(r.rest[1]) && (r.accept('T') || r.accept('t') || r.accept(' ')) {
			r.timeOfDay(":")
		}
	case 't':
		r.timeOfDay(":")
	case 'C':
		r.require('T')
		r.timeOfDay("")
	case 'Z':
		r.finalZone()
	case 'z':
		r.zone()
	case '_':
		r.require(' ')
		r.rest = strings.TrimLeft(r.rest, " ")
	default:
		r.require(code)
	}
}

func (r *spellingReader) require(c byte) { r.bad = !r.accept(c) || r.bad }

// name returns the number of one of some three-letter names, from 0.
func (r *spellingReader) name(names string) int {
	for i := 0; len(r.rest) >= 3 && i < len(names); i += 3 {
		if strings.EqualFold(r.rest[:3], names[i:i+3]) {
			r.rest = r.rest[3:]
			return i / 3
		}
	}
	r.bad = true
	return 0
}

func (r *spellingReader) timeOfDay(separator string) {
	separated := func() (found bool) {
		r.rest, found = strings.CutPrefix(r.rest, separator)
		return found
	}
	r.clock = time.Duration(r.number(2, 0, 23)) * time.Hour
	r.bad = !separated() || r.bad
	r.clock += time.Duration(r.number(2, 0, 59)) * time.Minute
	if !separated() {
		return
	}
	r.clock += time.Duration(r.number(2, 0, 60)) * time.Second // 60 is a leap second
	r.fraction()
}

// fraction reads that of a second, if there is one.
func (r *spellingReader) fraction() {
	if r.accept('.') || r.accept(',') {
		n := skipDigits(r.rest, 0)
		r.clock += time.Duration(nineDigits(r.rest[:n]))
		r.rest, r.bad = r.rest[n:], r.bad || n == 0
	}
}

// finalZone reads an optional zone. An offset may be followed by a name, which
// says nothing more: Go writes "+0100 CET", and Java "+01:00[Europe/Paris]".
func (r *spellingReader) finalZone() {
	if r.rest == "" {
		return
	}
	r.accept(' ')
	numeric := strings.HasPrefix(r.rest, "+") || strings.HasPrefix(r.rest, "-")
	r.zone()
	switch rest := r.rest; {
	case len(rest) > 2 && rest[0] == '[' && strings.IndexByte(rest, ']') == len(rest)-1:
		r.rest = ""
	case numeric && len(rest) >= 4 && len(rest) <= 7 && rest[0] == ' ' && strings.Trim(rest[1:], zoneNameBytes) == "":
		r.rest = ""
	}
}

const zoneNameBytes = "ABCDEFGHIJKLMNOPQRSTUVWXYZh+-:0123456789" // Guam's is ChST

// zone reads UTC by one of its names, an offset, or both as in GMT+05:30.
func (r *spellingReader) zone() {
	if r.zoned = true; r.accept('Z') || r.accept('z') {
		return
	}
	var named bool
	for _, name := range [...]string{"UTC", "GMT"} {
		if r.rest, named = strings.CutPrefix(r.rest, name); named {
			if !strings.HasPrefix(r.rest, "+") && !strings.HasPrefix(r.rest, "-") {
				return
			}
			break
		}
	}
	r.offset()
}

func (r *spellingReader) offset() {
	sign := time.Duration(1)
	if r.accept('-') {
		sign = -1
	} else {
		r.require('+')
	}
	r.east = time.Duration(r.number(2, 0, 23)) * time.Hour
	if r.accept(':') || r.rest != "" && isDigit(r.rest[0]) {
		r.east += time.Duration(r.number(2, 0, 59)) * time.Minute
	}
	r.east *= sign
}

func (r *spellingReader) instant(zone *time.Location) (time.Time, bool) {
	t := time.Date(r.year, time.Month(r.month), r.day, 0, 0, 0, 0, time.UTC)
	if r.day > 28 && t.Day() != r.day {
		return time.Time{}, false
	}
	if !r.zoned && zone != time.UTC {
		return fromWallClock(t.Add(r.clock), zone), true
	}
	return t.Add(r.clock - r.east), true
}

// fromWallClock returns the instant at which a zone's clocks show what wall shows
// in UTC. A time that they skip or show twice has the offset from before the
// change. time.Date leaves that choice open, and nodes must agree on it.
func fromWallClock(wall time.Time, zone *time.Location) time.Time {
	offsetAt := func(t time.Time) time.Duration {
		_, seconds := t.In(zone).Zone()
		return time.Duration(seconds) * time.Second
	}
	before := offsetAt(wall.Add(-day))
	if after := offsetAt(wall.Add(-before)); offsetAt(wall.Add(-after)) == after {
		return wall.Add(-after)
	}
	return wall.Add(-before)
}
