package input

import (
	"bytes"
	"errors"
	"io"
	"unsafe"

	"github.com/tidings/tidings/internal/publication"
)

const (
	bufferBytes = 256 << 10
	// maxRawBytes bounds one record before its white space is dropped.
	maxRawBytes = 16 * publication.MaxBytes
)

var errWouldWait = errors.New("no whole publication is buffered")

// A source is a window on a stream, or all of a body in memory. It is like a
// bufio.Reader that grows, and counts lines that end in LF, CR LF or CR.
type source struct {
	r      io.Reader
	buffer []byte
	start  int   // buffer[start:] is unread
	err    error // why nothing more will come

	line      int  // that of buffer[start]
	afterCR   bool // an LF here is the second half of a line end
	noWaiting bool

	// taken is the text of the last publication, if its parser kept it.
	taken []byte
	// inRejectedLine is set while the rest of an endless line is thrown away.
	inRejectedLine bool
}

func (s *source) unread() []byte { return s.buffer[s.start:] }

// more adds to the unread bytes, and may move them.
func (s *source) more() error {
	switch {
	case s.err != nil:
		return s.err
	case s.noWaiting:
		return errWouldWait
	case len(s.unread()) >= maxRawBytes:
		return publication.ErrTooLarge
	}
	if unread := s.unread(); len(unread) >= cap(s.buffer)/2 {
		s.buffer = append(make([]byte, 0, max(bufferBytes, 2*cap(s.buffer))), unread...)
	} else if s.start > 0 {
		s.buffer = append(s.buffer[:0], unread...)
	}
	s.start = 0
	for range 100 {
		var n int
		n, s.err = s.r.Read(s.buffer[len(s.buffer):cap(s.buffer)])
		if s.buffer = s.buffer[:len(s.buffer)+n]; n > 0 {
			return nil
		}
		if s.err != nil {
			return s.err
		}
	}
	s.err = io.ErrNoProgress
	return s.err
}

// peek returns the unread bytes, once there are n or no more can come.
func (s *source) peek(n int) []byte {
	for len(s.unread()) < n {
		if s.more() != nil {
			break
		}
	}
	return s.unread()
}

// detach returns all that is unread as a stream, for attach to bring back
// unpacked or decoded.
func (s *source) detach() io.Reader {
	rest := s.r
	if s.err != nil {
		rest = failedReader{s.err}
	}
	return io.MultiReader(bytes.NewReader(s.unread()), rest)
}

func (s *source) attach(r io.Reader) { s.r, s.buffer, s.start, s.err = r, nil, 0, nil }

type failedReader struct{ err error }

func (f failedReader) Read([]byte) (int, error) { return 0, f.err }

// consume passes over n bytes of any kind.
func (s *source) consume(n int) {
	if n == 0 {
		return
	}
	passed := s.unread()[:n]
	s.line += countLines(passed)
	if s.afterCR && passed[0] == '\n' {
		s.line--
	}
	s.start, s.afterCR = s.start+n, passed[n-1] == '\r'
}

// consumeInLine passes over n bytes, at least one, that hold no line end.
func (s *source) consumeInLine(n int) { s.start, s.afterCR = s.start+n, false }

// consumeLine is a quicker consume, for what peekLine returned.
func (s *source) consumeLine(line []byte, length int) {
	if s.start += length; length > len(line) {
		s.line++
	}
	s.afterCR = s.buffer[s.start-1] == '\r'
}

// token passes over white space, and returns the next byte, still unread.
func (s *source) token() (byte, error) {
	for {
		for ; s.start < len(s.buffer); s.start++ {
			b := s.buffer[s.start]
			if !isSpace(b) {
				return b, nil
			}
			if b == '\r' || b == '\n' && !s.afterCR {
				s.line++
			}
			s.afterCR = b == '\r'
		}
		if err := s.more(); err != nil {
			return 0, err
		}
	}
}

// peekLine returns the rest of the line without its end, and the length to
// consume, which includes it.
func (s *source) peekLine() (line []byte, length int, err error) {
	for searched := 0; ; {
		if s.afterCR && bytes.HasPrefix(s.unread(), []byte("\n")) {
			s.consume(1)
		}
		unread := s.unread()
		if n := lineEnd(unread[searched:]); n >= 0 {
			return unread[:searched+n], searched + n + 1, nil
		}
		searched = len(unread)
		if err := s.more(); err != nil {
			if ended(err) && searched > 0 {
				return s.unread(), searched, nil
			}
			return nil, 0, err
		}
	}
}

// lineEnd returns the offset of the first CR or LF, or -1. It works in steps,
// so that text with only one of them is not searched to its end for the other.
func lineEnd(text []byte) int {
	const step = 1024
	for from := 0; from < len(text); from += step {
		part := text[from:min(from+step, len(text))]
		end := bytes.IndexByte(part, '\n')
		if end >= 0 {
			part = part[:end]
		}
		if cr := bytes.IndexByte(part, '\r'); cr >= 0 {
			end = cr
		}
		if end >= 0 {
			return from + end
		}
	}
	return -1
}

func countLines(text []byte) int {
	lines := bytes.Count(text, []byte("\n"))
	if returns := bytes.Count(text, []byte("\r")); returns > 0 {
		lines += returns - bytes.Count(text, []byte("\r\n"))
	}
	return lines
}

func isSpace(b byte) bool { return b <= ' ' && (b == ' ' || b == '\n' || b == '\r' || b == '\t') }

// ended tells the end of the input from a failure to read it.
func ended(err error) bool {
	return err == io.EOF //nolint:errorlint // readers return it bare; wrapped, it is a failure
}

// view returns text that is valid until the source next reads.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
