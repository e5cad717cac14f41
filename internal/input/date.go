package input

import (
	"fmt"
	"regexp"
	"strings"
	"time"
)

// A DateOrder says what 01/02/2026 means. With none, such a cell stays text.
type DateOrder string

// The orders.
const (
	DayFirst   DateOrder = "day-first"
	MonthFirst DateOrder = "month-first"
)

// ParseDateOrder reads the name of an order. Empty text gives none.
func ParseDateOrder(text string) (DateOrder, error) {
	order := DateOrder(strings.ToLower(text))
	if order != "" && order != DayFirst && order != MonthFirst {
		return "", fmt.Errorf("%q is not an order of dates; use %s or %s", text, DayFirst, MonthFirst)
	}
	return order, nil
}

const monthName = `(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*`

// localDate finds a date as a spreadsheet writes it, and its time of day. A year
// after points has four digits, since 1.2.10 is more likely a version.
var localDate = regexp.MustCompile(`(?i)^(\d\d?/\d\d?/(?:\d\d){1,2}|\d\d?[.-]\d\d?[.-]\d{4}|` +
	`\d\d?[ -]` + monthName + `[ -](?:\d\d){1,2}|` + monthName + ` \d\d?, \d{4})` +
	`(?:,? (\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: [AP]M)?))?$`)

var (
	dateMarks    = strings.NewReplacer(", ", " ", "/", " ", ".", " ", "-", " ")
	namedLayouts = []string{"2 Jan 2006", "2 Jan 06", "2 January 2006", "2 January 06", "Jan 2 2006", "January 2 2006"}
	dateLayouts  = map[DateOrder][]string{
		DayFirst:   append([]string{"2 1 2006", "2 1 06"}, namedLayouts...),
		MonthFirst: append([]string{"1 2 2006", "1 2 06"}, namedLayouts...),
	}
	clockLayouts = []string{"15:04:05", "15:04", "3:04:05 PM", "3:04 PM"}
)

// respell returns the cell, or the date in it as the language spells instants.
func (order DateOrder) respell(cell string) (string, error) {
	if order == "" || !strings.ContainsAny(cell, "0123456789") {
		return cell, nil
	}
	parts := localDate.FindStringSubmatch(cell)
	if parts == nil {
		return cell, nil
	}
	day, isDay := parseTime(dateLayouts[order], dateMarks.Replace(parts[1]))
	clock, isClock := parseTime(clockLayouts, strings.ToUpper(parts[2]))
	switch {
	case isDay && parts[2] == "":
		return day.Format(time.DateOnly), nil
	case isDay && isClock:
		return day.Format(time.DateOnly) + clock.Format("T15:04:05.999999999"), nil
	}
	return "", fmt.Errorf("%q is no date when read with --dates %s", cell, order)
}

func parseTime(layouts []string, text string) (time.Time, bool) {
	for _, layout := range layouts {
		if t, err := time.Parse(layout, text); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}
