package correlate

import (
	"strings"

	"github.com/tidings/tidings/internal/bytescan"
	"github.com/tidings/tidings/internal/publication"
)

// Most variables are read from a plain name near the start of a publication.
// Searching for its text is several times quicker than passing member by member.

// searchedBytes is how far into a publication a name is searched for.
const searchedBytes = 256

// needleFor returns the text of a path's key in compact JSON, or "" if the path is not a plain name.
func needleFor(p publication.Path) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	if p.Reading != nil || p.Literal != "" || len(p.Steps) != 1 || p.Steps[0] == "" || strings.Trim(p.Steps[0], plain) != "" {
		return ""
	}
	return `"` + p.Steps[0] + `":`
}

// afterKey returns the offset of the use's value, or 0 if that is not quick to tell.
func (u *use) afterKey(data []byte) int {
	if u.needle == "" {
		return 0
	}
	return bytescan.AfterKey(data, u.needle, searchedBytes)
}

// single returns the value of Path.Single, which is missing for nil.
func (u *use) single(data []byte) publication.Value {
	if at := u.afterKey(data); at > 0 && data[at] != '[' {
		return publication.ValueAt(data, at)
	}
	if raw := u.Path.Single(data); raw != nil {
		return publication.ValueOf(raw)
	}
	return publication.Value{}
}
