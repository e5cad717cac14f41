package packet

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"github.com/tidings/tidings/internal/topic"
)

// Printable reports whether text is free of control characters and of Unicode's non-characters.
// A client may close its connection over one, as Mosquitto's do. So a message that has one in its
// topic or properties is refused, or its publisher could keep subscribers from ever getting past it.
func Printable(text string) bool { return !strings.ContainsFunc(text, unprintable) }

func unprintable(r rune) bool {
	return r < ' ' || r >= 0x7F && (r <= 0x9F || 0xFDD0 <= r && r <= 0xFDEF || r&0xFFFE == 0xFFFE)
}

func (d *decoder) text() string {
	b := d.binary()
	if !utf8.Valid(b) || bytes.IndexByte(b, 0) >= 0 {
		d.fail(MalformedPacket, "has a string that is not UTF-8, or has NUL in it")
		return ""
	}
	return string(b)
}

func (d *decoder) printable(text string) string {
	if !Printable(text) {
		d.fail(MalformedPacket, "has a control character or a non-character in its topic or properties")
	}
	return text
}

// topicName reads a topic, which may be empty.
func (d *decoder) topicName(ifWildcard Code) string {
	name := d.printable(d.text())
	if topic.HasWildcard(name) {
		d.fail(ifWildcard, "has a wildcard in a topic name")
	}
	return name
}
