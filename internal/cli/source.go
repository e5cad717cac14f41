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

// inputFlags say how to read publications.
type inputFlags struct {
	options input.Options
	rejects string
}

func addInputFlags(command *cobra.Command, f *inputFlags) {
	flags, o := command.Flags(), &f.options
	flags.StringVar(&o.Records, "records", "", "take the objects of the array at `PATH` inside the JSON")
	flags.Var(parsed(&o.Format, input.ParseFormat), "format", "the input's `FORMAT`: "+strings.Join(input.FormatNames(), ", ")+" (default: detected)")
	flags.Var(parsed(&o.Extract, input.ParseExtractor), "extract", "logs: add the named groups of `REGEX`, such as (?P<level>\\w+), as attributes")
	flags.Var(parsed(&o.Zone, input.ParseZone), "zone", "the `ZONE` of times that have none, such as Europe/Paris or +05:30 (default: UTC)")
	flags.BoolVar(&o.SkipBad, "skip-bad", false, "go on past bad lines, and report how many there were")
	flags.StringVar(&f.rejects, "rejects", "", "as --skip-bad, and write the bad lines to `FILE`")
	flags.Var(parsed(&o.Encoding, parseEncoding), "encoding", "the input's `ENCODING`, such as windows-1251 (default: detected)")
	flags.Var(parsed(&o.Delimiter, input.ParseDelimiter), "delimiter", "CSV: the `MARK` between cells: comma, semicolon, tab, pipe or any one")
	flags.Var(parsed(&o.Decimal, input.ParseDecimal), "decimal", "CSV: the decimal `MARK`: point or comma")
	flags.Var(parsed(&o.Dates, input.ParseDateOrder), "dates", "read dates like 01/02/2026 in this `ORDER`: day-first or month-first")
	flags.Var(parsed(&o.HeaderLine, parseCount), "header-line", "CSV: the header is on line `N`")
	flags.BoolVar(&o.ShortRows, "short-rows", false, "CSV: rows may leave out their last cells")
	suggest(command, "format", input.FormatNames()...)
	suggest(command, "encoding", "utf-8", "utf-16le", "windows-1252", "windows-1251", "macintosh", "shift_jis", "gbk", "euc-kr")
	suggest(command, "delimiter", "comma", "semicolon", "tab", "pipe")
	suggest(command, "decimal", "point", "comma")
	suggest(command, "dates", string(input.DayFirst), string(input.MonthFirst))
}

func parseEncoding(name string) (string, error) { return name, input.CheckEncoding(name) }

// linger is the longest that output waits for more input to share a write.
const linger = 100 * time.Millisecond

// samplePatience is how long a pipe has to show more of its first lines, when
// those that have come leave the format in doubt.
const samplePatience = 750 * time.Millisecond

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

	// pending is a read of the pipe that is under way, and arrived is what the
	// last one gave that has not been passed on.
	pending chan arrival
	arrived arrival
	buffer  []byte
	// patience is closed when the format must be judged from what has come.
	patience chan struct{}

	rejects *os.File
}

type arrival struct {
	data []byte
	err  error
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
	if s.rejects != nil {
		_ = s.rejects.Close() // each write was checked
	}
}

// publications returns a reader of the source that warns of what it assumes.
func (a *app) publications(s *source, f inputFlags) *input.Reader {
	o := f.options
	o.Lenient, o.Now, o.ExpectMore, o.NoLoneLine = true, time.Now, s.expectMore, s.name == argumentName
	if f.rejects != "" {
		if err := s.createRejects(f.rejects); err != nil {
			return input.NewReader(failingReader{interruption{err}}, o)
		}
		o.SkipBad, o.Reject = true, s.reject
	}
	o.Note = func(message string) { a.warn("%s: %s", s.name, message) }
	// Only the name tells CSV with one column from text that is not data.
	extension := filepath.Ext(strings.TrimSuffix(strings.ToLower(s.name), ".gz"))
	o.NamedCSV = extension == ".csv" || extension == ".tsv"
	return input.NewReader(s, o)
}

type failingReader struct{ err error }

func (f failingReader) Read([]byte) (int, error) { return 0, f.err }

// createRejects empties the file, since a resumed import meets every bad line again.
func (s *source) createRejects(path string) (err error) {
	if path == "-" {
		return mistake("--rejects needs the name of a file")
	}
	if file, ok := s.reader.(*os.File); ok {
		read, _ := file.Stat() // nil is the same as no file
		if written, err := os.Stat(path); err == nil && written.Mode().IsRegular() && os.SameFile(read, written) {
			return mistake("--rejects names the input itself, which it would overwrite")
		}
	}
	if s.rejects, err = os.Create(path); err != nil {
		return fmt.Errorf("--rejects: %w", err)
	}
	return nil
}

// reject writes at once, since a pipe may never end.
func (s *source) reject(_ int, text []byte) error {
	if _, err := fmt.Fprintf(s.rejects, "%s\n", text); err != nil {
		return fmt.Errorf("--rejects: %w", err)
	}
	return nil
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

// startRead reads from the pipe, unless there is something to pass on. If it is
// given up, the read is left behind for the process's end to stop.
func (s *source) startRead() (waiting bool) {
	if len(s.arrived.data) > 0 || s.arrived.err != nil {
		return false
	}
	if s.buffer == nil {
		s.buffer = make([]byte, 256<<10)
	}
	if s.pending == nil {
		done := make(chan arrival, 1)
		s.pending = done
		go func() {
			n, err := s.reader.Read(s.buffer)
			done <- arrival{s.buffer[:n], err}
		}()
	}
	return true
}

// expectMore reports whether the source gives more before patience runs out.
func (s *source) expectMore() bool {
	if s.size >= 0 || !s.startRead() {
		return true
	}
	if s.patience == nil {
		over := make(chan struct{})
		s.patience = over
		time.AfterFunc(samplePatience, func() { close(over) })
	}
	select {
	case s.arrived = <-s.pending:
		s.pending = nil
		return true
	case <-s.patience:
	case <-s.ctx.Done():
	}
	return false
}

// await reads from a pipe.
func (s *source) await(p []byte) (int, error) {
	for s.startRead() {
		select {
		case s.arrived = <-s.pending:
			s.pending = nil
		case <-s.due:
			s.due = nil
			if err := s.onLinger(); err != nil {
				return 0, interruption{err}
			}
		case <-s.ctx.Done():
			return 0, s.ctx.Err()
		}
	}
	if s.due == nil && s.onLinger != nil {
		s.due = time.After(linger)
	}
	n := copy(p, s.arrived.data)
	if s.arrived.data = s.arrived.data[n:]; len(s.arrived.data) > 0 {
		return n, nil
	}
	return n, s.arrived.err
}

// An interruption is an error that is not the input's, on its way out through the reader.
type interruption struct{ error }

// blame names the source in an error from reading it, unless it is not at fault.
func (s *source) blame(err error) error {
	if other, ok := errors.AsType[interruption](err); ok {
		return other.error
	}
	return fmt.Errorf("%s: %w", s.name, err)
}
