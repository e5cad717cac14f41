package wsn

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/subscription"
	"github.com/tidings/tidings/internal/wsn/xmltree"
)

var (
	durationSyntax = regexp.MustCompile(`^(-?)P(?:(\d+)Y)?(?:(\d+)M)?(?:(\d+)D)?(?:T(?:(\d+)H)?(?:(\d+)M)?(?:(\d+\.?\d*|\.\d+)S)?)?$`)
	dateTimeSyntax = regexp.MustCompile(`^(\d{4}|[1-9]\d{4,})(-\d\d-\d\dT)(\d\d:\d\d:\d\d(?:\.\d+)?)(Z|[+-]\d\d:\d\d)?$`)

	lastTime = time.Unix(0, subscription.Latest)
)

func dateTime(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

// present is in milliseconds, the finest unit that every client can read back.
func present() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }

// expiry returns an element with a time, which is nil for never.
func expiry(element string, expires int64) markup {
	if expires == 0 {
		return tag(element, "xsi:nil", "true").With()
	}
	return tag(element).Text(dateTime(time.Unix(0, expires)))
}

// readExpiry reads a termination time, or raises the fault. It returns 0 for
// never, which is also what a time beyond the broker's calendar gets: a
// lifetime may be longer than was asked for, but not shorter.
func readExpiry(element *xmltree.Node, now time.Time, faultName string) (int64, error) {
	if element == nil || element.Nil() {
		return 0, nil
	}
	text := element.Text()
	end, ok := parseDateTime(text)
	if !ok {
		end, ok = addDuration(now, text)
	}
	switch {
	case !ok:
		return 0, unacceptableTime(faultName, now,
			`%.60q is not a time; write a duration such as PT10M, a time such as 2099-01-01T00:00:00Z, or xsi:nil="true" for never`, text)
	case !end.After(now):
		return 0, unacceptableTime(faultName, now, "%.60s is not in the future; the broker's time is %s", text, dateTime(now))
	case !end.Before(lastTime):
		return 0, nil
	}
	return end.UnixNano(), nil
}

func unacceptableTime(faultName string, now time.Time, format string, args ...any) *fault {
	f := refuse(faultName, format, args...)
	if faultName == faultSetTime {
		return f
	}
	return f.with(tag("wsnt:MinimumTime").Text(dateTime(now.Add(time.Second))))
}

// parseDateTime reads an xs:dateTime. Without a zone it is UTC.
func parseDateTime(text string) (time.Time, bool) {
	parts := dateTimeSyntax.FindStringSubmatch(text)
	if parts == nil {
		return time.Time{}, false
	}
	year, date, clock, zone := parts[1], parts[2], parts[3], parts[4]
	if len(year) > 4 {
		year = "9996" // as far beyond lastTime, and a leap year
	}
	if zone == "" {
		zone = "Z"
	}
	var days int
	if strings.TrimRight(clock, "0:.") == "24" {
		clock, days = "00:00:00", 1
	}
	t, err := time.Parse(time.RFC3339Nano, year+date+clock+zone)
	return t.AddDate(0, 0, days), err == nil
}

// addDuration adds an xs:duration to a time.
func addDuration(t time.Time, text string) (time.Time, bool) {
	parts := durationSyntax.FindStringSubmatch(text)
	if parts == nil || strings.HasSuffix(text, "P") || strings.HasSuffix(text, "T") {
		return t, false
	}
	if parts[1] == "-" {
		return t, true // any time that is not in the future will do
	}
	var n [6]float64
	for i, digits := range parts[2:] {
		n[i], _ = strconv.ParseFloat(digits, 64) // 0 if absent, infinite if huge
	}
	months, seconds := n[0]*12+n[1], ((n[2]*24+n[3])*60+n[4])*60+n[5]
	if months*28*24*3600+seconds >= lastTime.Sub(t).Seconds() {
		return lastTime, true
	}
	later := t.AddDate(0, int(months), 0)
	if later.Day() != t.Day() { // a month after January 31 is the end of February
		later = later.AddDate(0, 0, -later.Day())
	}
	whole, fraction := math.Modf(seconds)
	return later.Add(time.Duration(whole)*time.Second + time.Duration(math.Round(fraction*1e9))), true
}
