package input

import (
	"regexp"
	"strings"

	"github.com/tidings/tidings/internal/publication"
)

var (
	// levelStart finds INFO, [warn] and ERROR:root:, but not a column's name such as "Error code".
	levelStart = regexp.MustCompile(`^(?:\[[^,\]]*\] *|\W{0,2})(` + levels + `)\b[^,;]|^(?i:\[(` + levels + `) *\]|(` + levels + `): )|^\[ *\d+\.\d+\]|^\x1b\[`)
	levelWord  = regexp.MustCompile(`^(?i:` + levels + `)$`)
	clockTime  = regexp.MustCompile(`\d:\d\d?:\d|\d{4}[-/]\d\d[-/]\d\d[ T]\d\d:\d\d|^\d{10}(\.\d+|\d{3})? |^\d{6,8}[ T-]\d{6}\b`)
	timeStart  = regexp.MustCompile(`^\[?(\d[\d/.-]+[ T])?\d\d?:\d\d:\d\d([.,]\d|\]|Z| |[+-]\d\d)|^\[?\d[\d/.-]+[ T]\d\d?:\d\d:\d\d`)
	// commaMillis finds the comma of Python and log4j, which splits every line evenly.
	commaMillis = regexp.MustCompile(`^\[?[\d-]{10} \d\d:\d\d:\d\d,\d{3}\]? +\S`)
	// damagedStart finds JSON or bracket text that has lost its first character.
	damagedStart = regexp.MustCompile(`^\s*("[^"]*"\s*:.*[,}]|[^[\],;]*,[^[\],]*\]([\s,]*\[.*\])*;?)\s*$`)
	jsonStart    = regexp.MustCompile(`^\s*(\[?\{\s*("|$)|\[\s*\{)`)
)

const levels = `TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERR|ERROR|SEVERE|CRIT|CRITICAL|FATAL|PANIC|DBG|INF|WRN`

func isLevel(word string) bool {
	// Most hosts are ruled out by their first and last letters, without the expression.
	return len(word) >= 3 && strings.IndexByte("tdinwescfp", word[0]|0x20) >= 0 && strings.IndexByte("egonrtlcf", word[len(word)-1]|0x20) >= 0 &&
		levelWord.MatchString(word)
}

func head(line string) string { return line[:min(len(line), 96)] }

func hasClock(line string) bool       { return clockTime.MatchString(head(line)) }
func startsWithTime(line string) bool { return timeStart.MatchString(head(line)) }

func isLogLine(line string) bool {
	return hasClock(line) || levelStart.MatchString(head(line)) || logFormatOf(line) != Lines
}

// isBracketedLog tells a line such as "[09:00:01] [main] up" from bracket text,
// which has nothing outside its brackets even when it has a typo inside.
func isBracketedLog(line string) bool {
	line = strings.TrimSpace(line)
	if isPairs(line) {
		return false
	}
	first, rest, closed := strings.Cut(line[1:], "]")
	name, _, hasValue := strings.Cut(first, ",")
	switch {
	case !closed:
		return false
	case startsWithTime(line) || levelStart.MatchString(head(line)) && !hasValue && !isPairs(rest) || logFormatOf(line) == Access:
		return true
	case hasValue && !hasClock(name) && (!hasClock(first) || !monthFollows.MatchString(first)):
		return false
	}
	for closed && strings.HasPrefix(strings.TrimLeft(rest, " \t,"), "[") {
		_, rest, closed = strings.Cut(rest, "]")
	}
	rest = strings.TrimSpace(rest)
	return rest != "" && rest[0] != ';' && rest != "," && (hasClock(first) || strings.Count(rest, "]") <= strings.Count(rest, "["))
}

// monthFollows finds a date with a comma in it: "Mon, 02 Mar 2026".
var monthFollows = regexp.MustCompile(`^(Mon|Tue|Wed|Thu|Fri|Sat|Sun), \d|^` + monthName + ` \d\d?, \d{4}`)

func isPairs(line string) bool {
	_, _, err := publication.ParsePairs(nil, line)
	return err == nil
}
