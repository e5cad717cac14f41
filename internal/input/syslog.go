package input

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/publication"
)

// syslogFormat reads RFC 5424, and RFC 3164 as daemons and journalctl write it:
//
//	<PRI>1 time host app pid msgid [data] message
//	[<PRI>]time [host] app[pid]: message
type syslogFormat struct {
	options *Options
	years   yearGuesser
	data    structuredData

	// header holds the last line's attributes, if it was good, but for its message.
	header       []byte
	messageBytes int
	// certain says that the last line had more of syslog than a time and some words.
	certain bool
}

// maxRepeatedHeaderBytes keeps short lines from costing much.
const maxRepeatedHeaderBytes = 1 << 10

func (f *syslogFormat) appendLine(dst []byte, line string, number int) ([]byte, error) {
	if isJournalRemark(line) {
		if f.options.first(notedRemark) {
			f.options.note("line %d: journalctl's own remarks, such as %.40q, are passed over", number, line)
		}
		return nil, errNoRecord
	}
	message := strings.TrimLeft(line, " \t")
	header, rest, ok := f.scan(dst, message)
	switch {
	case ok:
		dst, message, f.header = header, rest, append(f.header[:0], header...)
	case len(message) < len(line) && len(f.header) > 0 && len(f.header) <= maxRepeatedHeaderBytes:
		if dst = append(dst, f.header...); f.options.first(notedContinuation) {
			f.options.note("line %d: an indented line is read as another message with the time, host and app of the one above", number)
		}
	default:
		f.header = f.header[:0]
		return nil, fmt.Errorf("expected a line of syslog, found %.40q", line)
	}
	if f.messageBytes = len(message); message == "" {
		return dst, nil
	}
	return publication.AppendString(append(dst, `,"message":`...), message), nil
}

// isJournalRemark finds lines such as "-- Boot 3f2a --" and "-- No entries --".
func isJournalRemark(line string) bool {
	return strings.HasPrefix(line, "-- ") && strings.HasSuffix(strings.TrimSpace(line), " --")
}

// scan appends all but the message.
func (f *syslogFormat) scan(dst []byte, line string) (header []byte, message string, ok bool) {
	priority, rest := cutPriority(line)
	if f.certain = priority >= 0; f.certain && strings.HasPrefix(rest, "1 ") {
		dst, message, ok = f.scan5424(dst, rest[2:])
	} else {
		dst, message, ok = f.scan3164(dst, rest)
	}
	if ok && priority >= 0 {
		dst = strconv.AppendInt(append(dst, `,"facility":`...), int64(priority/8), 10)
		dst = strconv.AppendInt(append(dst, `,"severity":`...), int64(priority%8), 10)
	}
	return dst, message, ok
}

// cutPriority takes <PRI>, and the length that precedes it over TCP. It gives -1 if there is none.
func cutPriority(line string) (priority int, rest string) {
	const highest = 23*8 + 7
	if n := leadingDigits(line); n > 0 && strings.HasPrefix(line[n:], " <") {
		rest = line[n+1:]
	} else {
		rest = line
	}
	if rest, ok := strings.CutPrefix(rest, "<"); ok {
		if n := leadingDigits(rest); n >= 1 && n <= 3 && strings.HasPrefix(rest[n:], ">") && wholeNumber(rest[:n]) <= highest {
			return wholeNumber(rest[:n]), strings.TrimPrefix(rest[n+1:], " ")
		}
	}
	return -1, line
}

func (f *syslogFormat) scan5424(dst []byte, text string) (header []byte, message string, ok bool) {
	var words [5]string
	for i := range words {
		if words[i], text = cutWord(text); words[i] == "" {
			return nil, "", false
		}
	}
	if words[0] != "-" && !isInstant(words[0]) {
		return nil, "", false
	}
	dst = appendText(appendText(dst, `,"time":`, words[0]), `,"host":`, words[1])
	dst = appendTyped(appendText(dst, `,"app":`, words[2]), `,"pid":`, words[3])
	dst = appendText(dst, `,"msgid":`, words[4])
	if text == "-" || strings.HasPrefix(text, "- ") {
		text = text[1:]
	} else if withData, rest, ok := f.data.appendAll(dst, text); ok {
		dst, text = withData, rest
	} // Otherwise it is all message: some senders, such as Heroku, leave the data out.
	return dst, strings.TrimPrefix(strings.TrimPrefix(text, " "), utf8Mark), true
}

func (f *syslogFormat) scan3164(dst []byte, text string) (header []byte, message string, ok bool) {
	if dst, text, ok = f.appendTime(dst, text); !ok {
		return nil, "", false
	}
	host, rest := cutWord(strings.TrimLeft(text, " "))
	if strings.HasSuffix(host, ":") && !strings.HasSuffix(host, "::") || host == "---" { // a local sender names no host
		host, rest = "", text
	} else if !isHost(host) || host[0] == '[' || !f.certain && (rest == "" || host[0] < 'a' && isLevel(host)) {
		return nil, "", false // cut short, or another program's line that begins with a time
	}
	rest = strings.TrimLeft(rest, " ")
	app, pid, message := cutTag(rest)
	f.certain = f.certain || !isLevel(host) && (pid != "" || host != "" && (app != "" || strings.HasPrefix(rest, "last message repeated")))
	return appendTyped(appendText(appendText(dst, `,"host":`, host), `,"app":`, app), `,"pid":`, pid), message, true
}

// cutTag takes "app[pid]: " or "app: ". Without either, all is message.
func cutTag(text string) (app, pid, message string) {
	const longestTag = 128
	for i := range min(len(text), longestTag) {
		switch text[i] {
		case ':':
			if i > 0 && (i+1 == len(text) || text[i+1] == ' ') && strings.IndexByte(text[:i], ' ') < 0 {
				return text[:i], "", strings.TrimPrefix(text[i+1:], " ")
			}
		case '[':
			pid, rest, closed := strings.Cut(text[i+1:], "]")
			// Only a number shows that several words, as in "Google Chrome[7]:", are one name.
			several, numbered := strings.IndexByte(text[:i], ' ') >= 0, pid != "" && leadingDigits(pid) == len(pid)
			switch {
			case !closed || i == 0 || text[i-1] == ' ':
			case strings.HasPrefix(rest, ":") && (numbered || !several):
				return text[:i], pid, strings.TrimPrefix(rest[1:], " ")
			case numbered && !several && strings.HasPrefix(rest, " "):
				return text[:i], pid, rest[1:]
			}
			return "", "", text
		}
	}
	return "", "", text
}

// appendTime takes RFC 3339, or "Mar  2 09:00:01" with a year before or after the clock, or none.
func (f *syslogFormat) appendTime(dst []byte, text string) (header []byte, rest string, ok bool) {
	if hasShape(text, "0000-00-00T") {
		stamp, rest := cutWord(text)
		return appendText(dst, `,"time":`, stamp), rest, isInstant(stamp)
	}
	month := monthNamed(text)
	if month == 0 || !strings.HasPrefix(text[3:], " ") {
		return nil, "", false
	}
	digits, text := cutWord(strings.TrimLeft(text[3:], " "))
	if len(digits) > 2 || leadingDigits(digits) < len(digits) {
		return nil, "", false
	}
	year, day := 0, wholeNumber(digits)
	if hasShape(text, "0000 ") {
		year, text = wholeNumber(text[:4]), text[5:]
	}
	clock, text, ok := cutClock(text)
	if text = strings.TrimPrefix(text, ":"); !ok || !strings.HasPrefix(text, " ") {
		return nil, "", false
	}
	if year == 0 && hasShape(text, " 2000 ") {
		year, text = wholeNumber(text[1:5]), text[5:]
	}
	if year == 0 {
		year = f.years.guess(f.options, month, day, clock)
	}
	if year == 0 || !dayExists(year, month, day) {
		return nil, "", false
	}
	return append(appendDateTime(append(dst, `,"time":"`...), year, month, day, clock), '"'), text[1:], true
}

var errNoClock = errors.New("syslog's dates have no year, and the present time is not known")

// A yearGuesser gives a date the latest year in which it is not in the future.
// It remembers its last answer, since a log has many lines in an hour.
type yearGuesser struct {
	month           time.Month
	day, hour, year int
}

func (g *yearGuesser) guess(o *Options, month time.Month, day int, clock string) int {
	hour := wholeNumber(clock[:2])
	if g.month == month && g.day == day && g.hour == hour {
		return g.year
	}
	// The writer's clock may be a little fast, and in an unknown zone up to 14 hours ahead.
	zone, ahead := o.Zone, time.Hour
	if zone == nil {
		zone, ahead = time.UTC, 14*time.Hour
	}
	now := time.Unix(0, 0) // enough to recognise the format
	if o.Now != nil {
		now = o.Now()
	}
	*g = yearGuesser{month: month, day: day, hour: hour}
	const longestLeapGap = 8
	for year := now.Year() + 1; year >= now.Year()-longestLeapGap; year-- {
		begun := !time.Date(year, month, day, 0, 0, 0, 0, zone).After(now)
		if dayExists(year, month, day) && (begun || !time.Date(year, month, day, hour, 0, 0, 0, zone).After(now.Add(ahead))) {
			g.year = year
			break
		}
	}
	return g.year
}
