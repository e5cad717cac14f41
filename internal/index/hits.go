package index

import (
	"math"
	"slices"

	"github.com/tidings/tidings/internal/bytescan"
)

const (
	// sureHit is the At of a hit whose literal has been compared whole.
	sureHit = math.MaxUint32
	// maxSureBytes is the longest that can be, and is what one vector holds.
	maxSureBytes = 32
)

// keepLikely drops most of the hits that have no literal, and puts the number of the
// first anchor in place of the key of the others.
func (e *event) keepLikely(hits []bytescan.Hit) []bytescan.Hit {
	s := e.schema.literals
	if !bytescan.HasVectors() || len(hits) == 0 {
		return s.keepLikelyPlainly(hits, e.text)
	}
	e.homes = slices.Grow(e.homes[:0], len(hits))
	return hits[:keepLikely(hits, &s.tiers[0], &s.cells.chunks[0], e.text, &e.homes[:1][0])]
}

func (s *literalStore) keepLikelyPlainly(hits []bytescan.Hit, text []byte) []bytescan.Hit {
	kept := hits[:0]
	for _, hit := range hits {
		number := s.tables.find(&s.tiers[hit.Tag].anchors, twist(hit.Key))
		if number == 0 {
			continue
		}
		if l := s.at(number); l.sameWindow == 0 && l.anchor != 0 {
			start, compared := int(hit.At)-int(l.offset), min(int(l.length), maxSureBytes)
			if start < 0 || start+int(l.length) > len(text) || asText(text[start:start+compared]) != l.text()[:compared] {
				continue
			}
			if compared == int(l.length) {
				hit.At = sureHit
			}
		}
		hit.Key = uint32(number)
		kept = append(kept, hit)
	}
	return kept
}
