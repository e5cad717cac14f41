package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"strings"

	"golang.org/x/term"

	"github.com/tidings/tidings/internal/prose"
)

// A screen is standard output or standard error, which may be a terminal.
type screen struct {
	file     *os.File
	terminal bool
	colour   bool
	// progress is the bar that a message must first clear away, if any.
	progress *progress
}

func newScreen(file *os.File) *screen {
	s := &screen{file: file, terminal: isTerminal(file)}
	// The old console of Windows shows escape sequences as text.
	capable := os.Getenv("TERM") != "dumb" && (runtime.GOOS != "windows" || os.Getenv("WT_SESSION") != "")
	s.colour = s.terminal && capable && os.Getenv("NO_COLOR") == ""
	return s
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

func (s *screen) Write(p []byte) (int, error) {
	n, err := s.file.Write(p)
	return n, outputError(err)
}

// printf is for messages, whose loss could be reported nowhere.
func (s *screen) printf(format string, args ...any) {
	s.progress.clear()
	_, _ = fmt.Fprintf(s, format, args...)
}

// A style is a parameter of the terminal's "select graphic rendition". These
// are readable on light and dark backgrounds alike.
type style string

const (
	bold   style = "1"
	faint  style = "2"
	red    style = "1;31"
	green  style = "32"
	yellow style = "33"
	cyan   style = "36"
)

func (s *screen) paint(how style, text string) string {
	if !s.colour || text == "" {
		return text
	}
	return "\x1b[" + string(how) + "m" + text + "\x1b[0m"
}

// note tells the user something on standard error.
func (a *app) note(format string, args ...any) {
	a.stderr.printf("%s\n", harmless(fmt.Sprintf(format, args...)))
}

func (a *app) warn(format string, args ...any) {
	a.stderr.printf("%s %s\n", a.stderr.paint(yellow, "warning:"), harmless(fmt.Sprintf(format, args...)))
}

// result prints a sentence for a person, or else a value as one line of JSON.
func (a *app) result(value any, format string, args ...any) error {
	if !a.stdout.terminal {
		return a.printJSON(value)
	}
	_, err := fmt.Fprintln(a.stdout, harmless(fmt.Sprintf(format, args...)))
	return err
}

func (a *app) printJSON(value any) error {
	encoder := json.NewEncoder(a.stdout)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// harmless makes a user's text safe on a terminal.
func harmless(text string) string { return prose.Harmless(text) }

// harmlessLines is harmless for a message that is laid out in lines.
func harmlessLines(text string) string {
	lines := strings.Split(strings.ReplaceAll(text, "\t", " "), "\n")
	for i, line := range lines {
		lines[i] = harmless(line)
	}
	return strings.Join(lines, "\n")
}

func counted[N int | uint64](n N, noun string) string { return prose.Counted(n, noun) }
