package state

import (
	"strconv"
	"strings"
)

func (s *State) idOf(sub *sub) string { return (&idMaker{space: s.options.Space}).of(sub) }

// An idMaker makes ids, several to one allocation. An id is unique even among
// brokers, as it has the time of creation, and among copies of a space, as it
// starts with the name of any but default.
type idMaker struct {
	space string
	text  strings.Builder
	// Subscriptions made in bulk share a time, which is slow to format.
	created int64
	prefix  string
}

func (m *idMaker) of(sub *sub) string {
	const longestPlain, mostShared = 27, 4096
	longest := longestPlain
	if m.space != "" {
		longest += len(m.space) + 1
	}
	if m.text.Cap()-m.text.Len() < longest {
		size := min(4*m.text.Cap()+longest, mostShared)
		m.text.Reset()
		m.text.Grow(size)
	}
	if sub.created.Time != m.created || m.prefix == "" {
		m.created, m.prefix = sub.created.Time, strconv.FormatInt(sub.created.Time, 36)
	}
	var buffer [longestPlain]byte
	start := m.text.Len()
	if m.space != "" {
		m.text.WriteString(m.space)
		m.text.WriteByte('-')
	}
	m.text.Write(appendBase36(append(append(buffer[:0], m.prefix...), '-'), sub.number))
	return m.text.String()[start:]
}

// appendBase36 is strconv.AppendUint, but divides by a constant, which is many times faster.
func appendBase36(dst []byte, number uint64) []byte {
	const digits = "0123456789abcdefghijklmnopqrstuvwxyz"
	if number >= 36 {
		dst = appendBase36(dst, number/36)
	}
	return append(dst, digits[number%36])
}
