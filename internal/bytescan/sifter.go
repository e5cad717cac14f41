package bytescan

const (
	// groupWindows is how many windows the vector instructions take together.
	groupWindows = 8
	// A Sifter's memory has room for a number of groups between these.
	minGroups, maxGroups = 32, 256
	// sift writes up to this many groups' marks and hits beyond the last.
	slackGroups = 8

	widths   = 3
	maxWidth = 8
	// maxPassBytes fit into maxGroups at every width. A longer pass is made in pieces.
	maxPassBytes = (maxGroups/widths - 1) * groupWindows
)

// A Sifter passes parts of a text through sieves. It takes many short ones together,
// which spares a call for each. The zero Sifter is ready for use.
type Sifter struct {
	hashed []hashedGroup
	marks  []byte // a bit for each window that is a hit
	hits   []Hit
}

// A Pass takes the windows of text[From:To] through a chain of sieves, which may be nil.
type Pass struct {
	Sieve    *Sieve
	From, To uint32
}

//nolint:unused // The assembly uses the fields.
type hashedGroup struct {
	keys [groupWindows]uint32
	// These are as in the first window's Hit.
	at, tag uint32
	// These are the sieve's.
	words uintptr
	shift uint8
	// mask has a bit for each window that is within the pass.
	mask uint8
	_    [14]byte // up to a cache line
}

// A Hit is a window that a sieve may have.
type Hit struct {
	// At is the window's offset in the text, and Tag and Key are those of the sieve and the window.
	At, Tag, Key uint32
}

// Sift makes the first of some passes over padded text, of which none ends after the last, and
// returns those that are left. It may make only a piece of one, which it then shortens; a window
// where pieces meet can be hit twice. The hits last until the next call.
func (s *Sifter) Sift(text []byte, passes []Pass) (hits []Hit, left []Pass) {
	text = text[:passes[len(passes)-1].To+Padding]
	long := &passes[0]
	if long.To-long.From <= maxPassBytes {
		hits, made := s.siftSome(text, passes)
		return hits, passes[made:]
	}
	piece := Pass{long.Sieve, long.From, long.From + maxPassBytes}
	long.From = piece.To - (maxWidth - 1)
	hits, _ = s.siftSome(text, []Pass{piece})
	return hits, passes
}

// siftSome makes at least the first pass, which is not too long.
func (s *Sifter) siftSome(text []byte, passes []Pass) (hits []Hit, made int) {
	if !hasVectors {
		s.hits = siftPlainly(s.hits[:0], text, passes[0])
		return s.hits, 1
	}
	for room := len(s.hashed) - slackGroups; ; s.makeRoom(room) {
		if room > 0 {
			found, made := sift(&text[0], passes, s.hashed[:room], &s.marks[0], &s.hits[:1][0])
			if made == len(passes) || room == maxGroups {
				return s.hits[:found], made
			}
		}
		room = max(2*room, minGroups)
	}
}

func (s *Sifter) makeRoom(groups int) {
	groups += slackGroups
	s.hashed, s.marks, s.hits = make([]hashedGroup, groups), make([]byte, groups), make([]Hit, groups*groupWindows)
}

func siftPlainly(hits []Hit, text []byte, p Pass) []Hit {
	for s := p.Sieve; s != nil; s = s.Next {
		words, shift, width := s.words, s.shift&31, s.width
		for at := int(p.From); at+width <= int(p.To); at++ {
			if key := Key(text, at, width); bitsOf(key)&^words[key>>shift] == 0 {
				hits = append(hits, Hit{uint32(at), s.Tag, key})
			}
		}
	}
	return hits
}
