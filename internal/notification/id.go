package notification

import (
	"encoding/binary"
	"strconv"

	"github.com/zeebo/xxh3"
)

// A SubscriptionID is unique even among brokers, as it has the log time of creation. Its
// text is also unique among copies of a space, as it starts with the name of any but default.
type SubscriptionID struct{ Created, Number uint64 }

// Text returns the id as clients see it.
func (id SubscriptionID) Text(space string) string {
	return string(id.append(make([]byte, 0, 96), space, appendBase36(make([]byte, 0, 16), id.Created)))
}

// append takes the time of creation in base 36.
func (id SubscriptionID) append(dst []byte, space string, created []byte) []byte {
	if space != "" {
		dst = append(append(dst, space...), '-')
	}
	return appendBase36(append(append(dst, created...), '-'), id.Number)
}

// appendBase36 is strconv.AppendUint, but divides by a constant, which is many times faster.
func appendBase36(dst []byte, number uint64) []byte {
	const digits = "0123456789abcdefghijklmnopqrstuvwxyz"
	var text [16]byte
	start := len(text) - 1
	for ; number >= 36; start, number = start-1, number/36 {
		text[start&15] = digits[number%36]
	}
	text[start] = digits[number]
	return append(dst, text[start:]...)
}

// IDSuffix returns what the id of a message needs, besides a subscription's id and
// its first and last seq, to differ from that of any other notifications. It is
// empty for an unbroken run that nothing has renumbered.
func IDSuffix(notifications []Notification) string {
	usual := true
	for i := range notifications {
		n := &notifications[i]
		follows := i == 0 || n.Seq == notifications[i-1].Seq+1 || n.FirstSeq == notifications[i-1].Seq+1
		usual = usual && follows && n.Numbering == 0
	}
	if usual {
		return ""
	}
	var all []byte
	for i := range notifications {
		all = binary.AppendUvarint(binary.AppendUvarint(all, notifications[i].Seq), notifications[i].Numbering)
	}
	return "_x" + strconv.FormatUint(xxh3.Hash(all), 36)
}
