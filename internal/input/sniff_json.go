package input

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

func isWholeObject(line string) bool {
	line = strings.TrimSpace(line)
	return strings.HasPrefix(line, "{") && strings.HasSuffix(line, "}") && json.Valid(new(repair).withNulls([]byte(line)))
}

// sniffJSONLines reports whether input with bad lines in it is JSON Lines.
func sniffJSONLines(s *source, o *Options) bool {
	for {
		lines, final := firstLines(s)
		if startsDocument(lines) {
			return false
		}
		if slices.ContainsFunc(lines, isWholeObject) {
			return true
		}
		if final || len(lines) > 0 && !o.expectMore() || s.more() != nil && s.err == nil {
			return len(lines) > 0 && strings.HasPrefix(strings.TrimSpace(lines[0]), "{")
		}
	}
}

var (
	arrayStart  = regexp.MustCompile(`^\s*\[\s*(\{\s*("|\}|$)|$)`)
	objectGoing = regexp.MustCompile(`^\s*("[^"]*"\s*:|[},])`)
)

// startsDocument tells JSON that is laid out freely, whose lines are no records.
func startsDocument(lines []string) bool {
	if len(lines) == 0 {
		return false
	}
	first := strings.TrimSpace(lines[0])
	if !strings.HasPrefix(first, "{") || first == "{" {
		return first == "{" || arrayStart.MatchString(first)
	}
	decoder := json.NewDecoder(strings.NewReader(first))
	if decoder.Decode(new(json.RawMessage)) == nil {
		return decoder.Decode(new(json.RawMessage)) == nil
	}
	return len(lines) > 1 && objectGoing.MatchString(lines[1])
}
