package journal

import (
	"bufio"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
)

// A frame is one part of a backup. Its length, a varint, counts the checksum.
//
//	frame = length content checksum

var (
	errCutShort = errors.New("the file is cut short")
	errChecksum = errors.New("the checksum is wrong")
)

// writeFrame may use the spare capacity of content.
func writeFrame(out *bufio.Writer, content []byte) error {
	sealed := seal(content)
	_, _ = out.Write(binary.AppendUvarint(out.AvailableBuffer(), uint64(len(sealed)))) // errors stick
	_, err := out.Write(sealed)
	return err
}

// copyFrame is writeFrame for content that is too large to hold.
func copyFrame(out *bufio.Writer, content io.Reader, sizeBytes int64) error {
	_, _ = out.Write(binary.AppendUvarint(out.AvailableBuffer(), uint64(sizeBytes+crc32.Size))) // errors stick
	sum := crc32.New(castagnoli)
	if _, err := io.Copy(io.MultiWriter(out, sum), content); err != nil {
		return err
	}
	_, err := out.Write(binary.LittleEndian.AppendUint32(out.AvailableBuffer(), sum.Sum32()))
	return err
}

// A frameReader gives a frame's content, and io.EOF only if it is intact.
type frameReader struct {
	in          *bufio.Reader
	unreadBytes uint64
	sum         uint32
	err         error
}

func openFrame(in *bufio.Reader) (*frameReader, error) {
	length, err := binary.ReadUvarint(in)
	if err != nil {
		return nil, asCutShort(err)
	}
	if length < crc32.Size {
		return nil, errChecksum
	}
	return &frameReader{in: in, unreadBytes: length - crc32.Size}, nil
}

func (f *frameReader) Read(p []byte) (n int, err error) {
	if f.err == nil && f.unreadBytes == 0 {
		f.err = f.finish()
	}
	if f.err != nil {
		return 0, f.err
	}
	n, err = f.in.Read(p[:min(uint64(len(p)), f.unreadBytes)])
	f.unreadBytes, f.sum, f.err = f.unreadBytes-uint64(n), crc32.Update(f.sum, castagnoli, p[:n]), asCutShort(err)
	return n, f.err
}

func (f *frameReader) finish() error {
	var sum [crc32.Size]byte
	if _, err := io.ReadFull(f.in, sum[:]); err != nil {
		return asCutShort(err)
	}
	if binary.LittleEndian.Uint32(sum[:]) != f.sum {
		return errChecksum
	}
	return io.EOF
}

// readFrame takes memory as the content proves to be there, not as its length claims.
func readFrame(in *bufio.Reader) ([]byte, error) {
	frame, err := openFrame(in)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(frame)
}

func asCutShort(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errCutShort
	}
	return err
}
