package publication

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

var durationSyntax = regexp.MustCompile(`^[-+]?(0|(([0-9]+\.?[0-9]*|\.[0-9]+)(ns|us|µs|ms|s|m|h|d))+)$`)

// ParseDuration reads a duration such as 500ms, 1h30m or 7d. It may have a
// sign, so a caller that needs a positive one must check.
func ParseDuration(text string) (time.Duration, error) {
	if !durationSyntax.MatchString(text) {
		return 0, fmt.Errorf("%.40q is not a duration; write one like 500ms, 90s, 1h30m or 7d", text)
	}
	var total time.Duration
	for part := range strings.SplitAfterSeq(text[skipSign(text, 0):], "d") {
		d, ok := parseUpToDays(part)
		if total += d; !ok || total < 0 {
			return 0, fmt.Errorf("the duration %.40q is longer than the limit of 292 years", text)
		}
	}
	if text[0] == '-' {
		return -total, nil
	}
	return total, nil
}

// parseUpToDays reads units that package time knows, and then perhaps days.
func parseUpToDays(text string) (time.Duration, bool) {
	var days time.Duration
	if rest, ok := strings.CutSuffix(text, "d"); ok {
		text = strings.TrimRight(rest, "0123456789.")
		hours, err := time.ParseDuration(rest[len(text):] + "h")
		if err != nil || hours > math.MaxInt64/24 {
			return 0, false
		}
		days = hours * 24
	}
	if text == "" {
		return days, true
	}
	d, err := time.ParseDuration(text)
	return days + d, err == nil && days+d >= 0
}

var durationUnits = [...]struct {
	name string
	size time.Duration
}{
	{"d", day}, {"h", time.Hour}, {"m", time.Minute}, {"s", time.Second},
	{"ms", time.Millisecond}, {"us", time.Microsecond}, {"ns", time.Nanosecond},
}

// FormatDuration writes d as ParseDuration reads it: 7d, 1h30m.
func FormatDuration(d time.Duration) string {
	if d == 0 {
		return "0s"
	}
	var text []byte
	if d < 0 {
		text = append(text, '-')
	}
	d = d.Abs()
	for _, unit := range durationUnits {
		if d >= unit.size {
			text = append(strconv.AppendInt(text, int64(d/unit.size), 10), unit.name...)
			d %= unit.size
		}
	}
	return string(text)
}
