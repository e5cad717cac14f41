package correlate

import (
	"bytes"
	"strings"

	"github.com/tidings/tidings/internal/publication"
)

// Most variables are read from a plain name near the start of a publication.
// Searching for its text is several times quicker than passing member by member.

// searchedBytes is how far into a publication a name is searched for.
const searchedBytes = 256

// needleFor returns the text that ends a path's key in compact JSON, or nil if the path is not a plain name.
func needleFor(p publication.Path) []byte {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	if p.Reading != nil || p.Literal != "" || len(p.Steps) != 1 || p.Steps[0] == "" || strings.Trim(p.Steps[0], plain) != "" {
		return nil
	}
	return []byte(p.Steps[0] + `":`)
}

// single is Path.Single.
func (u *use) single(data []byte) []byte {
	if u.needle != nil {
		// With no escape and no inner object before it, "name": can only be the publication's own key.
		at := bytes.Index(data[:min(len(data), searchedBytes)], u.needle)
		if at > 1 && data[at-1] == '"' && bytes.IndexByte(data[1:at], '{') < 0 && bytes.IndexByte(data[:at], '\\') < 0 {
			if at += len(u.needle); data[at] == '[' {
				return nil
			}
			return data[at:publication.SkipValue(data, at)]
		}
	}
	return u.Path.Single(data)
}
