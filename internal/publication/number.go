package publication

import (
	"strconv"
	"strings"
)

// ParseNumber reads a number of validated JSON. One beyond the range of
// float64 is an infinity.
func ParseNumber(raw []byte) Value { return parseNumber(view(raw)) }

var powersOfTen = [...]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15}

func parseNumber(text string) Value {
	digits, sign := text, int64(1)
	if text[0] == '-' {
		digits, sign = text[1:], -1
	}
	if len(digits) > 18 {
		return parseUnusualNumber(text)
	}
	mantissa, point := int64(0), -1
	for i := range len(digits) {
		switch c := digits[i]; {
		case isDigit(c):
			mantissa = mantissa*10 + int64(c-'0')
		case c == '.':
			point = i
		default:
			return parseUnusualNumber(text)
		}
	}
	switch {
	case point < 0:
		return IntValue(sign * mantissa)
	case len(digits) <= len(powersOfTen):
		// Both are exact as float64, so the quotient is correctly rounded.
		return FloatValue(float64(sign*mantissa) / powersOfTen[len(digits)-point-1])
	}
	return parseUnusualNumber(text)
}

func parseUnusualNumber(text string) Value {
	if !strings.ContainsAny(text, ".eE") {
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return IntValue(n)
		}
	}
	f, _ := strconv.ParseFloat(text, 64) // out of range is the only error, and f is then infinite
	return FloatValue(f)
}

// looksLikeNumber accepts JSON's numbers, with a plus sign or without the zero
// before the point as well.
func looksLikeNumber(text string) bool {
	start := skipSign(text, 0)
	i := skipDigits(text, start)
	if i-start > 1 && text[start] == '0' {
		return false
	}
	if i < len(text) && text[i] == '.' {
		start = i + 1
		i = skipDigits(text, start)
	}
	if i > start && i < len(text) && text[i]|0x20 == 'e' {
		start = skipSign(text, i+1)
		i = skipDigits(text, start)
	}
	return i > start && i == len(text)
}

func skipSign(text string, i int) int {
	if i < len(text) && (text[i] == '+' || text[i] == '-') {
		return i + 1
	}
	return i
}

func skipDigits(text string, i int) int {
	for i < len(text) && isDigit(text[i]) {
		i++
	}
	return i
}

func isDigit(c byte) bool { return c-'0' <= 9 }

// Unquoted types a value that was written without quotes and has been trimmed:
// a number if it looks like one, null, or else text.
func Unquoted(text string) Value {
	switch {
	case looksLikeNumber(text):
		return parseNumber(strings.TrimPrefix(text, "+"))
	case text == "null":
		return NullValue()
	}
	return TextValue(text)
}

// AppendUnquoted appends as JSON a value that was written without quotes and
// has been trimmed. A number keeps its spelling as far as JSON allows.
func AppendUnquoted(dst []byte, text string) []byte {
	switch {
	case text == "true" || text == "false" || text == "null":
		return append(dst, text...)
	case !looksLikeNumber(text):
		return AppendString(dst, text)
	case text[0] == '-':
		dst = append(dst, '-')
	}
	if text = text[skipSign(text, 0):]; text[0] == '.' {
		dst = append(dst, '0')
	}
	return append(dst, text...)
}

// AppendCell is AppendUnquoted for a CSV cell, where a leading plus sign marks
// a telephone number and so stays text.
func AppendCell(dst []byte, text string) []byte {
	if strings.HasPrefix(text, "+") {
		return AppendString(dst, text)
	}
	return AppendUnquoted(dst, text)
}
