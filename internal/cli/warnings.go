package cli

import (
	"fmt"

	"github.com/tidings/tidings/internal/language"
)

// The commands find warnings by their own parse, so they need no broker for them.

// acceptFilter parses an argument, and prints its warnings.
func (a *app) acceptFilter(text string) (*language.Pattern, error) {
	pattern, err := parseFilter(text)
	if err != nil {
		return nil, err
	}
	for _, w := range pattern.Warnings {
		a.warnWithCaret(fmt.Sprintf("in the filter at %d:%d", w.Line, w.Column), w)
	}
	return pattern, nil
}

func (a *app) warnWithCaret(place string, w *language.Error) {
	a.stderr.printf("%s %s: %s\n%s\n", a.stderr.paint(yellow, "warning:"), harmless(place), harmless(w.Message), harmlessLines(w.Excerpt))
}

// A generated file may repeat one slip on every line.
const maxFileWarnings = 10

// fileWarnings prints the first warnings of a file of filters, and counts the rest.
type fileWarnings struct {
	*app
	name  string
	count int
}

func (f *fileWarnings) add(pattern *language.Pattern, line int) {
	for _, w := range pattern.Warnings {
		f.addOne(w, line)
	}
}

func (f *fileWarnings) addOne(w *language.Error, line int) {
	if f.count++; f.count <= maxFileWarnings {
		f.warnWithCaret(fmt.Sprintf("%s, line %d", f.name, line), w)
	}
}

func (f *fileWarnings) finish() {
	if f.count > maxFileWarnings {
		f.warn("%s has %s", f.name, counted(f.count-maxFileWarnings, "more warning"))
	}
}
