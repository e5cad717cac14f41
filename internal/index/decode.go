package index

import (
	"unicode"
	"unicode/utf8"

	"github.com/tidings/tidings/internal/bytescan"
	"github.com/tidings/tidings/internal/publication"
)

// decode frames the string at an offset in a part of the publication. It returns where the frame
// starts, and the offset after the string. That is 0 if the string goes on beyond the part.
func (e *event) decode(part []byte, i int, c bytescan.Case) (frame, end int) {
	frame = len(e.text)
	if end = bytescan.Frame(&e.text, part, i, c); end < 0 {
		end = e.finishFrame(frame, part, -end, c)
	}
	return frame, end
}

// finishFrame takes the characters that bytescan stops at, and leaves it the text between them.
func (e *event) finishFrame(frame int, part []byte, i int, c bytescan.Case) (end int) {
	// A character may reach beyond the part, but not beyond the publication.
	json := part[:cap(part)]
	for i < len(part) {
		var r rune
		var size int
		switch {
		case json[i] == '\\':
			r, size = publication.DecodeEscape(json[i:])
		case json[i] >= utf8.RuneSelf:
			r, size = utf8.DecodeRune(json[i:])
		default:
			if end = bytescan.Resume(&e.text, part, i, c); end > 0 {
				return end
			}
			if i = -end; end == 0 {
				i = len(part)
			}
			continue
		}
		switch c {
		case bytescan.ToLower:
			r = unicode.ToLower(r)
		case bytescan.ToUpper:
			r = leastCase(r)
		}
		e.text, i = utf8.AppendRune(e.text, r), i+size
	}
	e.text = e.text[:frame]
	return 0
}

// unmetered returns as much of the publication as a string at an offset may take, if it is to be lowered for nothing.
func (e *event) unmetered(i int) []byte { return e.data[:min(len(e.data), i+minMeteredTextBytes-1)] }

// escapedString reads a string that may have escapes.
func (e *event) escapedString(i int) (text string, end int) {
	frame, end := e.decode(e.data, i, bytescan.AsItIs)
	return e.unframed(frame), end
}
