package publication

import (
	"bytes"
	"encoding/binary"
)

// A keySet finds repeated keys in the objects that are open. Their keys form
// one stack. Each key has a cheap fingerprint that picks a bit in its object's
// filter, and the stack is searched only if that bit is already set. An object
// with many keys moves to a map, whose hash no input can defeat.
type keySet struct {
	stack   []key
	decoded []byte // the text of the keys that have escapes
}

// A key holds offsets, not slices, so that pushing one needs no write barrier.
type key struct {
	fingerprint uint64
	start, end  int
	escaped     bool // the offsets are into decoded, not the source
}

// A keyScope is one open object.
type keyScope struct {
	first  int // its first key on the stack
	filter [4]uint64
	many   map[string]struct{}
}

const maxStackedKeys = 128

func (s *keySet) reset() { s.stack, s.decoded = s.stack[:0], s.decoded[:0] }

func (s *keySet) open() keyScope { return keyScope{first: len(s.stack)} }

func (s *keySet) close(scope *keyScope) { s.stack = s.stack[:scope.first] }

// add records the key src[start:end], and reports whether it is new.
func (s *keySet) add(scope *keyScope, src []byte, start, end int, escaped bool) bool {
	text := src[start:end]
	if escaped {
		start = len(s.decoded)
		s.decoded = AppendDecoded(s.decoded, text)
		text, end = s.decoded[start:], len(s.decoded)
	}
	if len(s.stack)-scope.first == maxStackedKeys {
		return s.addToMap(scope, src, text)
	}
	mark := fingerprint(text)
	word, bit := &scope.filter[mark>>62], uint64(1)<<(mark>>56&63)
	if *word&bit != 0 {
		for _, k := range s.stack[scope.first:] {
			if k.fingerprint == mark && bytes.Equal(s.text(k, src), text) {
				return false
			}
		}
	}
	*word |= bit
	s.stack = append(s.stack, key{mark, start, end, escaped})
	return true
}

func (s *keySet) addToMap(scope *keyScope, src, text []byte) bool {
	if scope.many == nil {
		scope.many = make(map[string]struct{}, 2*maxStackedKeys)
		for _, k := range s.stack[scope.first:] {
			scope.many[view(s.text(k, src))] = struct{}{}
		}
	}
	before := len(scope.many)
	scope.many[view(text)] = struct{}{}
	return len(scope.many) > before
}

func (s *keySet) text(k key, src []byte) []byte {
	if k.escaped {
		src = s.decoded
	}
	return src[k.start:k.end]
}

const golden = 0x9e3779b97f4a7c15

// fingerprint mixes a key's length with its first and last bytes.
func fingerprint(text []byte) uint64 {
	var ends uint64
	switch n := len(text); {
	case n >= 8:
		ends = binary.LittleEndian.Uint64(text)*golden ^ binary.LittleEndian.Uint64(text[n-8:])
	case n >= 4:
		ends = uint64(binary.LittleEndian.Uint32(text))<<32 | uint64(binary.LittleEndian.Uint32(text[n-4:]))
	case n > 0:
		ends = uint64(text[0])<<24 | uint64(text[n/2])<<16 | uint64(text[n-1])<<8
	}
	return (ends + uint64(len(text))) * golden
}
