package diagnose

import (
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/tidings/tidings/internal/prose"
	"github.com/tidings/tidings/internal/publication"
)

// canPaste reports whether a hint will reach the screen as it is. One that
// would be cut short, or have a character spelt out, is better not given.
func canPaste(hint string) bool {
	const longest = 400
	return hint != "" && len(hint) <= longest && prose.Harmless(hint) == hint
}

// literal writes a value as an operand, where a backslash escapes nothing.
func literal(v publication.Value) string {
	if v.Kind() == publication.Text {
		return `"` + strings.ReplaceAll(v.Text(), `"`, `""`) + `"`
	}
	return v.String()
}

func example(v publication.Value) string { return prose.Shorten(literal(v), 60) }

// brief quotes a part of the user's own pattern.
func brief(part interface{ String() string }) string { return prose.Shorten(part.String(), 100) }

func series(words []string) string { return english.WordSeries(words, "and") }

// positions names those of a match: all of a few, and the ends of many.
func positions(events []publication.Event) string {
	var numbers []string
	for _, e := range events {
		numbers = append(numbers, strconv.FormatUint(e.Position, 10))
	}
	switch n := len(numbers); {
	case n == 1:
		return "position " + numbers[0]
	case n > 8:
		return "positions " + strings.Join(numbers[:3], ", ") + ", ... " + numbers[n-1]
	default:
		return "positions " + series(numbers)
	}
}

// forKey says whose match it is, given pairs such as `$U = "ada"`.
func forKey(pairs []string) string {
	const most = 4
	switch {
	case len(pairs) == 0:
		return ""
	case len(pairs) > most:
		pairs = append(pairs[:most:most], "...")
	}
	return " for " + strings.Join(pairs, ", ")
}

func binding(name string, v publication.Value) string {
	return "$" + prose.Shorten(name, 40) + " = " + example(v)
}
