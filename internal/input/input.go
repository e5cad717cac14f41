// Package input reads publications from files and request bodies: JSON, JSON
// Lines, CSV, bracket text and logs, however a person or a program saved them.
//
// Bytes pass through three stages: unpacking and decoding to UTF-8, a source
// that buffers them and counts lines, and the parser of one format.
package input

import (
	"errors"
	"fmt"
	"io"

	"github.com/tidings/tidings/internal/publication"
)

// An Error says where the input is wrong, or could not be read.
type Error struct {
	// Line and Record count from 1. Record is the publication being read.
	Line, Record int
	Err          error
}

func (e *Error) Error() string {
	return fmt.Sprintf("line %d, record %d: %s", e.Line, e.Record, describe(e.Err))
}

func describe(err error) string {
	if syntax, ok := errors.AsType[*publication.SyntaxError](err); ok {
		return syntax.Message // its offset is within the record, and would mislead
	}
	return err.Error()
}

func (e *Error) Unwrap() error { return e.Err }

// A parser appends the next publication to dst, and gives the line on which it
// began. It consumes only what it has finished with, so it can be called again
// after errWouldWait.
type parser interface {
	next(dst []byte) (data []byte, line int, err error)
}

// A Reader streams publications in bounded memory.
type Reader struct {
	source  source
	options Options
	parser  parser

	// Buffered reads one publication ahead, so two take turns with the memory.
	current, ahead record
	hasAhead       bool
	count          int
	spare          []byte // for a publication whose times are respelt
}

type record struct {
	data []byte
	err  error
}

// NewReader returns a Reader of r. It reads nothing until the first Next.
func NewReader(r io.Reader, o Options) *Reader {
	return &Reader{source: source{r: r, line: 1}, options: o}
}

// Next returns one publication as validated, compact JSON, which is valid until
// the next call. The error is io.EOF at the end and otherwise an *Error, and
// every later call repeats it.
func (r *Reader) Next() ([]byte, error) {
	switch {
	case r.current.err != nil:
	case r.hasAhead:
		r.current, r.ahead, r.hasAhead = r.ahead, r.current, false
	default:
		r.read(&r.current)
	}
	if r.current.err != nil {
		return nil, r.current.err
	}
	return r.current.data, nil
}

// Buffered reports whether Next can answer without waiting for the source.
func (r *Reader) Buffered() bool {
	if r.hasAhead || r.current.err != nil {
		return true
	}
	if r.parser == nil {
		return false
	}
	r.source.noWaiting = true
	r.read(&r.ahead)
	r.source.noWaiting = false
	r.hasAhead = r.ahead.err == nil || !errors.Is(r.ahead.err, errWouldWait)
	return r.hasAhead
}

func (r *Reader) read(into *record) {
	if r.parser == nil {
		if r.parser, into.err = open(&r.source, &r.options); into.err != nil {
			into.err = r.locate(into.err)
			return
		}
	}
	data, err := r.parse(into.data[:0])
	if err != nil {
		if into.err = r.locate(err); !errors.Is(err, errWouldWait) {
			r.options.noteEnd(ended(err) && r.count > 0)
		}
		return
	}
	r.count++
	*into = record{data: data}
}

// parse returns the parser's next publication, with its dates and times respelt.
func (r *Reader) parse(dst []byte) ([]byte, error) {
	o := &r.options
	if o.Dates == "" && o.Zone == nil {
		data, _, err := r.parser.next(dst)
		return data, err
	}
	for {
		r.source.taken = nil
		data, line, err := r.parser.next(r.spare[:0])
		if err != nil {
			return nil, err
		}
		r.spare = data
		respelled, err := o.appendRespelled(dst, data)
		if err == nil {
			return respelled, nil
		}
		if r.source.taken != nil {
			o.countWaste(len(data), len(r.source.taken))
			data = r.source.taken
		}
		if err := o.reject(line, data, err); err != nil {
			return nil, err
		}
	}
}

func (r *Reader) locate(err error) error {
	if ended(err) || errors.Is(err, errWouldWait) {
		return err
	}
	located, ok := err.(*Error) //nolint:errorlint // only a parser's own, not one inside the source's error
	if !ok {
		located = &Error{Line: r.source.line, Err: err}
	}
	located.Record = r.count + 1
	return located
}

func atLine(line int, err error) error { return &Error{Line: line, Err: err} }

// Each calls yield with every publication in body, which it reads in place. It
// returns an *Error, or yield's own error unchanged.
func Each(body []byte, o Options, yield func(data []byte) error) error {
	r := &Reader{source: source{buffer: body, err: io.EOF, line: 1}, options: o}
	r.current.data = make([]byte, 0, min(len(body), 4<<10))
	for {
		data, err := r.Next()
		if ended(err) {
			return nil
		}
		if err == nil {
			err = yield(data)
		}
		if err != nil {
			return err
		}
	}
}
