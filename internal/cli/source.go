package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidings/tidings/internal/input"
)

// addInputFlags adds the flags that say how to read publications.
func addInputFlags(command *cobra.Command, o *input.Options) {
	flags := command.Flags()
	flags.StringVar(&o.Records, "records", "", "take the objects of the array at `PATH` inside the JSON")
	flags.Var(parsed(&o.Format, input.ParseFormat), "format", "the input's `FORMAT`: json, jsonl, csv or brackets (default: detected)")
	flags.Var(parsed(&o.Encoding, parseEncoding), "encoding", "the input's `ENCODING`, such as windows-1251 (default: detected)")
	flags.Var(parsed(&o.Delimiter, input.ParseDelimiter), "delimiter", "CSV: the `MARK` between cells: comma, semicolon, tab, pipe or any one")
	flags.Var(parsed(&o.Decimal, input.ParseDecimal), "decimal", "CSV: the decimal `MARK`: point or comma")
	flags.Var(parsed(&o.Dates, input.ParseDateOrder), "dates", "CSV: read dates like 01/02/2026 in this `ORDER`: day-first or month-first")
	flags.Var(parsed(&o.HeaderLine, parseCount), "header-line", "CSV: the header is on line `N`")
	flags.BoolVar(&o.ShortRows, "short-rows", false, "CSV: rows may leave out their last cells")
	suggest(command, "format", "json", "jsonl", "csv", "brackets")
	suggest(command, "encoding", "utf-8", "utf-16le", "windows-1252", "windows-1251", "macintosh", "shift_jis", "gbk", "euc-kr")
	suggest(command, "delimiter", "comma", "semicolon", "tab", "pipe")
	suggest(command, "decimal", "point", "comma")
	suggest(command, "dates", string(input.DayFirst), string(input.MonthFirst))
}

func parseEncoding(name string) (string, error) { return name, input.CheckEncoding(name) }

// linger is the longest that output waits for more input to share a write.
const linger = 100 * time.Millisecond

// A source is a file, a pipe or an argument to read from. It stops when its
// context ends, even in the middle of a wait.
type source struct {
	ctx    context.Context
	name   string
	reader io.Reader
	closer io.Closer
	// size is -1 for a pipe or a terminal, which may keep a reader waiting.
	size, done int64

	// onLinger is called while a pipe is waited for, if what it gave has been
	// in hand for a while, and onRead after each read.
	onLinger func() error
	onRead   func()
	due      <-chan time.Time
}

// openSource opens a file. The paths "" and "-" are standard input.
func (a *app) openSource(ctx context.Context, path string) (*source, error) {
	s, file := &source{ctx: ctx, name: "standard input", size: -1}, a.stdin
	if path != "" && path != "-" {
		var err error
		if file, err = os.Open(path); err != nil {
			return nil, err
		}
		s.name, s.closer = path, file
	}
	s.reader = file
	switch info, err := file.Stat(); {
	case err == nil && info.IsDir():
		s.close()
		return nil, fmt.Errorf("%s is a directory", s.name)
	case err == nil && info.Mode().IsRegular():
		s.size = info.Size()
	case isTerminal(file):
		a.note("Reading from the keyboard; Ctrl-D ends.")
	}
	return s, nil
}

const argumentName = "the argument"

func argumentSource(ctx context.Context, text string) *source {
	return &source{ctx: ctx, name: argumentName, reader: strings.NewReader(text), size: int64(len(text))}
}

func (s *source) close() {
	if s.closer != nil {
		_ = s.closer.Close() // it was only read
	}
}

// publications returns a reader of the source that warns of what it assumes.
func (a *app) publications(s *source, o input.Options) *input.Reader {
	o.Note = func(message string) { a.warn("%s: %s", s.name, message) }
	// Only the name tells CSV with one column from text that is not data.
	extension := filepath.Ext(strings.TrimSuffix(strings.ToLower(s.name), ".gz"))
	o.NamedCSV = extension == ".csv" || extension == ".tsv"
	return input.NewReader(s, o)
}

func (s *source) Read(p []byte) (n int, err error) {
	if err := s.ctx.Err(); err != nil {
		return 0, err
	}
	if s.size >= 0 {
		n, err = s.reader.Read(p)
	} else {
		n, err = s.await(p)
	}
	if s.done += int64(n); s.onRead != nil {
		s.onRead()
	}
	return n, err
}

// await reads from a pipe. If it gives up, the read is left behind for the
// process's end to stop.
func (s *source) await(p []byte) (int, error) {
	type outcome struct {
		n   int
		err error
	}
	read := make(chan outcome, 1)
	go func() {
		n, err := s.reader.Read(p)
		read <- outcome{n, err}
	}()
	for {
		select {
		case got := <-read:
			if s.due == nil && s.onLinger != nil {
				s.due = time.After(linger)
			}
			return got.n, got.err
		case <-s.due:
			s.due = nil
			if err := s.onLinger(); err != nil {
				return 0, interruption{err}
			}
		case <-s.ctx.Done():
			return 0, s.ctx.Err()
		}
	}
}

// An interruption is an error from onLinger, on its way out through the reader.
type interruption struct{ error }

// blame names the source in an error from reading it, unless it is not at fault.
func (s *source) blame(err error) error {
	if other, ok := errors.AsType[interruption](err); ok {
		return other.error
	}
	return fmt.Errorf("%s: %w", s.name, err)
}
