package xmltree

import (
	"encoding/xml"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

const whiteSpace = " \t\r\n"

// nameStarts holds the ranges beyond ASCII that may start a name in XML 1.0.
var nameStarts = [][2]rune{
	{0xC0, 0xD6}, {0xD8, 0xF6}, {0xF8, 0x2FF}, {0x370, 0x37D}, {0x37F, 0x1FFF}, {0x200C, 0x200D},
	{0x2070, 0x218F}, {0x2C00, 0x2FEF}, {0x3001, 0xD7FF}, {0xF900, 0xFDCF}, {0xFDF0, 0xFFFD}, {0x10000, 0xEFFFF},
}

func inName(r rune, first bool) bool {
	if r < utf8.RuneSelf {
		return r|0x20 >= 'a' && r|0x20 <= 'z' || r == '_' || !first && (r >= '0' && r <= '9' || r == '-' || r == '.')
	}
	for _, span := range nameStarts {
		if span[0] <= r && r <= span[1] {
			return true
		}
	}
	return !first && (r == 0xB7 || r >= 0x300 && r <= 0x36F || r == 0x203F || r == 0x2040)
}

func isChar(r rune) bool {
	return r >= 0x20 && r <= 0xD7FF || r == '\n' || r == '\t' || r == '\r' || r >= 0xE000 && r <= 0xFFFD || r >= 0x10000 && r <= unicode.MaxRune
}

// NameLength returns the length of the name, without a colon, that text starts with.
func NameLength(text string) int {
	for i, r := range text {
		if !inName(r, i == 0) {
			return i
		}
	}
	return len(text)
}

// IsName reports whether text is a name without a colon.
func IsName(text string) bool { return text != "" && NameLength(text) == len(text) }

// SplitQName splits a name that may have a prefix.
func SplitQName(text string) (prefix, local string, ok bool) {
	prefix, local, prefixed := strings.Cut(text, ":")
	if !prefixed {
		return "", text, IsName(text)
	}
	return prefix, local, IsName(prefix) && IsName(local)
}

// EscapeName makes a name of any text, writing what cannot stand in one as
// _x0020_. It keeps to the fourth edition of XML 1.0, as Java and Expat do.
func EscapeName(text string) string {
	if text == "" {
		return "_x_"
	}
	var name strings.Builder
	for i, r := range text {
		if inName(r, i == 0) && (r < utf8.RuneSelf || inOldName(r, i == 0)) {
			name.WriteRune(r)
		} else {
			fmt.Fprintf(&name, "_x%04X_", r)
		}
	}
	return name.String()
}

// inOldName asks encoding/xml, which has the fourth edition's tables.
func inOldName(r rune, first bool) bool {
	tag := "<a" + string(r) + "/>"
	if first {
		tag = "<" + string(r) + "/>"
	}
	_, err := xml.NewDecoder(strings.NewReader(tag)).RawToken()
	return err == nil
}
