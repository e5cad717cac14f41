package bytescan

import "slices"

// A Case says which ASCII letters Frame changes: it is the first of them.
type Case byte

// The cases.
const (
	ToLower Case = 'A'
	ToUpper Case = 'a'
	AsItIs  Case = 0x80
)

const (
	// A frame is text between these two bytes, which UTF-8 never has.
	startMark, endMark = 0xff, 0xfe
	// MaxFramed is the longest JSON string that Frame takes, with its quotes.
	MaxFramed = 4<<10 - 1
)

// Frame appends the text of the valid string at an offset in padded JSON, between the bytes
// 0xff and 0xfe, and leaves dst padded. It returns the offset after the string.
//
// It is for the usual string: short, ASCII, and with no escapes but \\, \" and \/.
// For any other it returns 0, and appends nothing.
func Frame(dst *[]byte, json []byte, at int, c Case) (end int) {
	if cap(*dst)-len(*dst) < MaxFramed+Padding {
		*dst = slices.Grow(*dst, MaxFramed+Padding)
	}
	limit := min(len(json), at+MaxFramed)
	if !hasVectors {
		return framePlainly(dst, json[:limit], at, c)
	}
	return frame(dst, &json[:limit+Padding][0], at, limit, c)
}

func framePlainly(dst *[]byte, json []byte, at int, c Case) (end int) {
	const letters, caseBit = 26, 0x20
	out := append(*dst, startMark)
	for i := at + 1; i < len(json) && json[i] < 0x80; i++ {
		b := json[i]
		switch {
		case b == '"':
			*dst = append(out, endMark)
			return i + 1
		case b == '\\':
			if i++; i == len(json) || json[i] != '\\' && json[i] != '"' && json[i] != '/' {
				return 0
			}
			b = json[i]
		case b-byte(c) < letters:
			b ^= caseBit
		}
		out = append(out, b)
	}
	return 0
}

// keepBytes has, for each mask of the bytes to drop out of eight, the offsets of the others.
//
//nolint:unused // The assembly uses it.
var keepBytes = func() (table [256][8]byte) {
	for mask := range table {
		kept := table[mask][:0]
		for offset := range byte(8) {
			if mask>>offset&1 == 0 {
				kept = append(kept, offset)
			}
		}
	}
	return table
}()
