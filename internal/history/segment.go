package history

import (
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"github.com/zeebo/xxh3"
)

// Summaries are appended to segment files, since making a file for each would
// slow the journal's fsyncs down:
//
//	segment = { key length checksum content }
const (
	summaryFormat       = 1
	positionsPerSegment = 1 << 20
	frameHeaderBytes    = 24
)

// summaries holds derived data. One that is missing or damaged costs a read of
// its block, and is built again at a later start.
type summaries struct {
	dir string

	mu       sync.Mutex
	segments map[uint64]*segment
}

// A segment says where a file's summaries are, by key.
type segment struct {
	frames map[uint64]frame
	size   int64
}

type frame struct{ offset, length int64 }

func newSummaries(dir string) *summaries {
	return &summaries{dir: dir, segments: map[uint64]*segment{}}
}

// keyOf ties a summary to its format, and to its block in this very journal.
func keyOf(b Block) uint64 { return mix(mix(b.First, summaryFormat)+b.Last, uint64(b.LastTime)) }

func (s *summaries) path(b Block) string {
	return filepath.Join(s.dir, strconv.FormatUint(b.Last/positionsPerSegment, 10))
}

// segmentOf reads a file's headers on first use, up to any that a crash tore.
// The caller holds s.mu.
func (s *summaries) segmentOf(b Block) *segment {
	if known := s.segments[b.Last/positionsPerSegment]; known != nil {
		return known
	}
	found := &segment{frames: map[uint64]frame{}}
	s.segments[b.Last/positionsPerSegment] = found
	file, err := os.Open(s.path(b))
	if err != nil {
		return found
	}
	defer file.Close()
	info, err := file.Stat()
	for header := make([]byte, frameHeaderBytes); err == nil; {
		_, err = file.ReadAt(header, found.size)
		length := int64(binary.LittleEndian.Uint64(header[8:]))
		if err != nil || length <= 0 || length > info.Size()-found.size-frameHeaderBytes {
			break
		}
		found.add(binary.LittleEndian.Uint64(header), frameHeaderBytes+length)
	}
	return found
}

func (g *segment) add(key uint64, length int64) {
	g.frames[key] = frame{g.size, length}
	g.size += length
}

func (s *summaries) find(b Block) (frame, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f, found := s.segmentOf(b).frames[keyOf(b)]
	return f, found
}

func (s *summaries) read(b Block) (summary, bool) {
	f, found := s.find(b)
	if !found {
		return summary{}, false
	}
	file, err := os.Open(s.path(b))
	if err != nil {
		return summary{}, false
	}
	defer file.Close()
	data := make([]byte, f.length)
	if _, err := file.ReadAt(data, f.offset); err != nil ||
		binary.LittleEndian.Uint64(data[16:]) != xxh3.HashSeed(data[frameHeaderBytes:], keyOf(b)) {
		return summary{}, false
	}
	return parseSummary(data[frameHeaderBytes:])
}

func (s *summaries) write(b Block, content []byte) error {
	data := make([]byte, 0, frameHeaderBytes+len(content))
	for _, word := range [...]uint64{keyOf(b), uint64(len(content)), xxh3.HashSeed(content, keyOf(b))} {
		data = binary.LittleEndian.AppendUint64(data, word)
	}
	data = append(data, content...)

	s.mu.Lock()
	defer s.mu.Unlock()
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	target := s.segmentOf(b)
	file, err := os.OpenFile(s.path(b), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(data, target.size)
	if err = errors.Join(err, file.Close()); err == nil {
		target.add(keyOf(b), int64(len(data)))
	}
	return err
}

// dropThrough ignores errors: what it leaves, it meets again at the next trim.
func (s *summaries) dropThrough(position uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	files, _ := os.ReadDir(s.dir)
	for _, file := range files {
		if number, err := strconv.ParseUint(file.Name(), 10, 64); err == nil && number < position/positionsPerSegment {
			_ = os.Remove(filepath.Join(s.dir, file.Name()))
			delete(s.segments, number)
		}
	}
}
