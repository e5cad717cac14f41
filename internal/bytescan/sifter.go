package bytescan

import "unsafe"

// MaxWindows bounds the windows that a Sifter takes at once.
const MaxWindows = 2048

// groupWindows is how many windows the vector instructions take together.
const groupWindows = 8

// A Sifter passes texts through sieves. It takes many short ones together,
// which spares a call for each.
type Sifter struct {
	passes []pass
	groups int
	// The rest is working memory.
	hashed []hashedGroup
	marks  []byte // a bit for each window that is a hit
	hits   []Hit
}

type pass struct {
	sieve   *Sieve
	text    *byte
	windows int
}

//nolint:unused // The assembly uses the fields.
type hashedGroup struct {
	keys, words, bits [groupWindows]uint32
	// first is the Offset and the Pass of the first window.
	first uint32
	_     [7]uint32
}

// A Hit is a window that its sieve may have.
type Hit struct {
	Key uint32
	// Offset is from the start of the pass, and Pass counts the calls of Add from 0.
	Offset, Pass uint16
}

// Room returns how many windows the next pass may have.
func (s *Sifter) Room() int { return MaxWindows - s.groups*groupWindows }

// Add queues a pass over the first windows of padded text: at least one, and no more than there is Room for.
func (s *Sifter) Add(sieve *Sieve, text []byte, windows int) {
	s.passes = append(s.passes, pass{sieve, &text[:windows-1+sieve.width+Padding][0], windows})
	s.groups += (windows + groupWindows - 1) / groupWindows
}

// Sift makes the queued passes. Their hits are in order, and last until the next call.
func (s *Sifter) Sift() []Hit {
	const slack = 8 // see sift
	passes, groups := s.passes, s.groups
	s.passes, s.groups = passes[:0], 0
	if !hasVectors || groups == 0 {
		s.hits = siftPlainly(s.hits[:0], passes)
		return s.hits
	}
	if len(s.hashed) < groups+slack {
		room := min(2*groups, MaxWindows/groupWindows) + slack
		s.hashed, s.marks, s.hits = make([]hashedGroup, room), make([]byte, room), make([]Hit, room*groupWindows)
	}
	return s.hits[:sift(passes, &s.hashed[0], &s.marks[0], &s.hits[:1][0])]
}

func siftPlainly(hits []Hit, passes []pass) []Hit {
	for i, p := range passes {
		text := unsafe.Slice(p.text, p.windows-1+p.sieve.width+Padding)
		words, shift, width := p.sieve.words, p.sieve.shift&31, p.sieve.width
		for at := range p.windows {
			if key := Key(text, at, width); bitsOf(key)&^words[key>>shift] == 0 {
				hits = append(hits, Hit{key, uint16(at), uint16(i)})
			}
		}
	}
	return hits
}
