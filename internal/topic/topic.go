// Package topic knows MQTT's topic names and topic filters.
//
// A name is levels joined by "/", such as plant/7/temp. In a filter, the level
// "+" stands for any one level, and a last level "#" for any number, or none.
// A filter that starts with a wildcard matches no name that starts with "$".
package topic

import (
	"errors"
	"strings"
	"unicode/utf8"
)

// MaxBytes is the length of the longest name or filter that a packet can carry.
const MaxBytes = 1<<16 - 1

var (
	errEmpty        = errors.New("it is empty")
	errTooLong      = errors.New("it is longer than 65,535 bytes")
	errNotText      = errors.New("it must be UTF-8 with no null character")
	errWildcard     = errors.New(`"+" and "#" are only for filters`)
	errPartialLevel = errors.New(`"+" and "#" must each be a whole level`)
	errAfterHash    = errors.New(`"#" must be the last level`)
)

// CheckName says why name is not one that a message can be published to, or returns nil.
func CheckName(name string) error {
	if HasWildcard(name) {
		return errWildcard
	}
	return checkText(name)
}

// CheckFilter says why filter is not a topic filter, or returns nil.
func CheckFilter(filter string) error {
	for rest, more := filter, true; more; {
		var level string
		switch level, rest, more = strings.Cut(rest, "/"); {
		case len(level) > 1 && HasWildcard(level):
			return errPartialLevel
		case level == "#" && more:
			return errAfterHash
		}
	}
	return checkText(filter)
}

func checkText(text string) error {
	switch {
	case text == "":
		return errEmpty
	case len(text) > MaxBytes:
		return errTooLong
	case strings.IndexByte(text, 0) >= 0 || !utf8.ValidString(text):
		return errNotText
	}
	return nil
}

// ValidName reports whether CheckName accepts name.
func ValidName(name string) bool { return CheckName(name) == nil }

// ValidFilter reports whether CheckFilter accepts filter.
func ValidFilter(filter string) bool { return CheckFilter(filter) == nil }

// HasWildcard reports whether text has a "+" or a "#".
func HasWildcard(text string) bool {
	return strings.IndexByte(text, '+') >= 0 || strings.IndexByte(text, '#') >= 0
}

// Match reports whether a valid filter matches a name. The name is not checked:
// any text up to MaxBytes is levels, and a "+" or "#" in it is an ordinary character.
func Match(filter, name string) bool {
	if len(name) > MaxBytes || startsWithWildcard(filter) && strings.HasPrefix(name, "$") {
		return false
	}
	at := 0
	for i := range len(filter) {
		switch c := filter[i]; {
		case c == '#':
			return true
		case c == '+':
			at = levelEnd(name, at)
		case at == len(name):
			return filter[i:] == "/#"
		case c != name[at]:
			return false
		default:
			at++
		}
	}
	return at == len(name)
}

// Covers reports whether the filter wide matches every name that the filter narrow does.
func Covers(wide, narrow string) bool {
	stem, open := strings.CutSuffix(narrow, "#")
	switch {
	case !open: // to Match, a "+" in narrow is a level that only a wildcard fits
		return Match(wide, narrow)
	case stem == "":
		return wide == "#" || wide == "+/#"
	}
	return strings.HasSuffix(wide, "#") && Match(wide, stem[:len(stem)-1])
}

// Stem returns the text with which every name starts that a valid filter matches.
func Stem(filter string) string {
	stem, _, _ := strings.Cut(filter, "+")
	if before, open := strings.CutSuffix(stem, "#"); open {
		return strings.TrimSuffix(before, "/")
	}
	return stem
}

func startsWithWildcard(filter string) bool {
	return filter != "" && (filter[0] == '+' || filter[0] == '#')
}

// levelEnd returns the offset of the next "/" from an offset on, or the length of name.
func levelEnd(name string, from int) int {
	if n := strings.IndexByte(name[from:], '/'); n >= 0 {
		return from + n
	}
	return len(name)
}
