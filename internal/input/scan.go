package input

import (
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// The readers of logs share these, which allocate nothing.

func isDigit(b byte) bool  { return b-'0' <= 9 }
func isLetter(b byte) bool { return (b|0x20)-'a' < 26 }

func leadingDigits(text string) int {
	n := 0
	for n < len(text) && isDigit(text[n]) {
		n++
	}
	return n
}

// hasShape reports whether text begins like shape, where 0 is any digit.
func hasShape(text, shape string) bool {
	if len(text) < len(shape) {
		return false
	}
	for i := range len(shape) {
		if text[i] != shape[i] && (shape[i] != '0' || !isDigit(text[i])) {
			return false
		}
	}
	return true
}

// wholeNumber reads a few digits that have been checked.
func wholeNumber(digits string) int {
	n := 0
	for i := range len(digits) {
		n = n*10 + int(digits[i]-'0')
	}
	return n
}

func cutWord(text string) (word, rest string) {
	if i := strings.IndexByte(text, ' '); i >= 0 {
		return text[:i], text[i+1:]
	}
	return text, ""
}

// cutQuoted takes text in double quotes, where a backslash escapes the next byte.
func cutQuoted(text string) (inside, rest string, ok bool) {
	if text == "" || text[0] != '"' {
		return "", text, false
	}
	for end := 1; ; end++ {
		n := strings.IndexByte(text[end:], '"')
		if n < 0 {
			return "", text, false
		}
		end += n
		slashes := 0
		for text[end-1-slashes] == '\\' {
			slashes++
		}
		if slashes%2 == 0 {
			return text[1:end], text[end+1:], true
		}
	}
}

// An unescaper undoes the escapes of web servers and Zeek: \", \\ and \x22.
type unescaper struct{ buffer []byte }

// unescape returns text that is valid until the next call. A field whose escapes
// spell binary data is more use as it was written, and stays so.
func (u *unescaper) unescape(field string) string {
	if strings.IndexByte(field, '\\') < 0 {
		return field
	}
	u.buffer = u.buffer[:0]
	for i := 0; i < len(field); i++ {
		b := field[i]
		switch rest := field[i+1:]; {
		case b != '\\' || rest == "":
		case rest[0] == '"' || rest[0] == '\\':
			b, i = rest[0], i+1
		case len(rest) >= 3 && rest[0] == 'x' && isHex(rest[1]) && isHex(rest[2]):
			n, _ := strconv.ParseUint(rest[1:3], 16, 8) // the digits have been checked
			if b, i = byte(n), i+3; b < ' ' && !isSpace(b) {
				return field
			}
		}
		u.buffer = append(u.buffer, b)
	}
	if !utf8.Valid(u.buffer) {
		return field
	}
	return view(u.buffer)
}

func isHex(b byte) bool { return isDigit(b) || (b|0x20)-'a' < 6 }

// isHost reports whether a word could be a name or an address, with any port.
func isHost(word string) bool {
	for i := range len(word) {
		if b := word[i]; !isDigit(b) && !isLetter(b) && b != '.' && b < utf8.RuneSelf && strings.IndexByte("-_:[]%/*()", b) < 0 {
			return false
		}
	}
	return word != ""
}

// monthNamed returns the month whose three letters begin text, or 0.
func monthNamed(text string) time.Month {
	const names = "janfebmaraprmayjunjulaugsepoctnovdec"
	for i := 0; i < len(names) && len(text) >= 3; i += 3 {
		if text[0]|0x20 == names[i] && text[1]|0x20 == names[i+1] && text[2]|0x20 == names[i+2] {
			return time.Month(i/3 + 1)
		}
	}
	return 0
}

func dayExists(year int, month time.Month, day int) bool {
	return day >= 1 && (day <= 28 || time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Day() == day)
}

// cutClock takes a time of day such as 09:00:01, with any fraction.
func cutClock(text string) (clock, rest string, ok bool) {
	if !hasShape(text, "00:00:00") || text[:2] > "23" || text[3] > '5' || text[6:8] > "60" {
		return "", text, false
	}
	n := len("00:00:00")
	if hasShape(text[n:], ".0") {
		n += 1 + leadingDigits(text[n+1:])
	}
	return text[:n], text[n:], true
}

// appendDateTime appends 2026-03-02T09:00:01.
func appendDateTime(dst []byte, year int, month time.Month, day int, clock string) []byte {
	two := func(dst []byte, n int) []byte { return append(dst, byte('0'+n/10), byte('0'+n%10)) }
	dst = append(two(two(dst, year/100), year%100), '-')
	dst = append(two(dst, int(month)), '-')
	return append(append(two(dst, day), 'T'), clock...)
}
