package journal

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
)

// An archive is a backup of several spaces: a line that names its format, then
// frames, each of which begins with its kind.
//
//	(space data…)… end
//
// A space's data, joined, is its own backup. So the writer can pass one on from
// another member, without knowing its length. A failure may stand in for the rest.
const archiveMagic = "tidings backup 2\n"

const (
	spaceFrame   = 'S'
	dataFrame    = 'D'
	failureFrame = 'F'
	endFrame     = 'E'

	maxDataFrameBytes = 64 << 10
)

// An ArchiveWriter writes nothing before its first space.
type ArchiveWriter struct {
	out   *bufio.Writer
	frame []byte
	begun bool
}

// NewArchiveWriter returns a writer that must be ended, with End or Fail.
func NewArchiveWriter(w io.Writer) *ArchiveWriter {
	return &ArchiveWriter{out: bufio.NewWriterSize(w, 1<<16)}
}

func (a *ArchiveWriter) put(kind byte, content []byte) error {
	if !a.begun {
		a.begun = true
		_, _ = a.out.WriteString(archiveMagic) // errors stick
	}
	a.frame = append(append(a.frame[:0], kind), content...)
	return writeFrame(a.out, a.frame)
}

// Begin starts a space, whose backup is then given to Write.
func (a *ArchiveWriter) Begin(space string) error { return a.put(spaceFrame, []byte(space)) }

func (a *ArchiveWriter) Write(p []byte) (written int, err error) {
	for written < len(p) {
		piece := p[written:min(len(p), written+maxDataFrameBytes)]
		if err := a.put(dataFrame, piece); err != nil {
			return written, err
		}
		written += len(piece)
	}
	return written, nil
}

// End marks the archive as whole.
func (a *ArchiveWriter) End() error { return errors.Join(a.put(endFrame, nil), a.out.Flush()) }

// Fail tells the archive's reader why it is not whole.
func (a *ArchiveWriter) Fail(reason error) error {
	return errors.Join(a.put(failureFrame, []byte(reason.Error())), a.out.Flush())
}

// ReadBackups calls use with each space of an archive, or once with no name for
// the backup of one space. It checks the frames of what use leaves unread.
func ReadBackups(r io.Reader, use func(space string, backup *Backup) error) error {
	in := bufio.NewReaderSize(r, 1<<16)
	if magic, _ := in.Peek(len(archiveMagic)); string(magic) != archiveMagic {
		backup, err := OpenBackup(in)
		if err != nil {
			return err
		}
		return use("", backup)
	}
	_, _ = in.Discard(len(archiveMagic)) // it is buffered
	a := &archiveReader{in: in}
	for a.advance(); a.err == nil && a.kind == spaceFrame; {
		space := string(a.unread)
		if err := CheckSpaceName(space); err != nil {
			return fmt.Errorf("the backup: %w", err)
		}
		if err := a.readSpace(space, use); a.kind == failureFrame {
			return a.err
		} else if err != nil {
			return fmt.Errorf("the space %s: %w", space, err)
		}
	}
	if a.err != nil {
		return a.err
	}
	if _, err := in.ReadByte(); a.kind != endFrame || !errors.Is(err, io.EOF) {
		return errors.New("the backup does not end after its last space")
	}
	return nil
}

// An archiveReader is an io.Reader of the data frames up to the next of another kind.
type archiveReader struct {
	in     *bufio.Reader
	kind   byte
	unread []byte
	err    error
}

func (a *archiveReader) readSpace(space string, use func(string, *Backup) error) error {
	a.advance()
	backup, err := OpenBackup(a)
	if err == nil {
		err = use(space, backup)
	}
	if err == nil {
		_, err = io.Copy(io.Discard, a)
	}
	return cmp.Or(a.err, err)
}

func (a *archiveReader) advance() {
	frame, err := readFrame(a.in)
	switch {
	case err != nil:
		a.err = err
	case len(frame) == 0:
		a.err = errChecksum
	default:
		if a.kind, a.unread = frame[0], frame[1:]; a.kind == failureFrame {
			a.err = fmt.Errorf("the broker gave up: %.1000s", a.unread)
		}
	}
}

func (a *archiveReader) Read(p []byte) (int, error) {
	for a.err == nil && a.kind == dataFrame && len(a.unread) == 0 {
		a.advance()
	}
	if a.err != nil {
		return 0, a.err
	} else if a.kind != dataFrame {
		return 0, io.EOF
	}
	n := copy(p, a.unread)
	a.unread = a.unread[n:]
	return n, nil
}
