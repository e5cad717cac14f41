package notification

import (
	"encoding/binary"
	"strconv"

	"github.com/zeebo/xxh3"
)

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
