package origin

import (
	"encoding/binary"

	"github.com/tidings/tidings/internal/codec"
)

// A Source is where a forwarded publication was first stored. The zero Source is here.
type Source struct {
	Site string
	// Incarnation tells a site's journal from that of a restored or emptied one of its name.
	Incarnation uint64
	// Position and Time are the publication's own, in that journal.
	Position uint64
	Time     int64
}

// SourceOf reads the Source and the Link of the facts in an Event.Origin. It is on
// the path of every delivery, so it allocates only for a Site other than like's.
func SourceOf(stored []byte, like Source) (s Source, link uint64) {
	fields, _ := cutFacts(stored)
	for r := codec.NewReader(fields); r.More(); {
		switch field, value := r.Uint(), codec.NewReader(r.Bytes()); field {
		case fieldSource:
			s = readSource(value, like.Site)
		case fieldLink:
			link = value.Uint()
		}
	}
	return s, link
}

// append puts the position last, since all before it tends to repeat, and so compresses.
func (s Source) append(dst []byte) []byte {
	dst = append(binary.AppendUvarint(dst, uint64(len(s.Site))), s.Site...)
	return binary.AppendUvarint(binary.AppendVarint(binary.AppendUvarint(dst, s.Incarnation), s.Time), s.Position)
}

func readSource(r *codec.Reader, site string) Source {
	if name := r.Bytes(); string(name) != site {
		site = string(name)
	}
	return Source{Site: site, Incarnation: r.Uint(), Time: r.Int(), Position: r.Uint()}
}
