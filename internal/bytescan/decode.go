package bytescan

import "slices"

// A Case says which ASCII letters AppendString changes: it is the first of them.
type Case byte

// The cases.
const (
	ToLower Case = 'A'
	ToUpper Case = 'a'
	AsItIs  Case = 0x80
)

// AppendString appends the text of a valid JSON string, and returns how much it
// read. json is padded, and starts after the opening quote.
//
// It is for the usual string: ASCII, with no escapes but \\, \" and \/, and
// closed within json. For any other, read is 0, and nothing is appended.
// Otherwise read includes the closing quote, and out is padded.
func AppendString(dst, json []byte, c Case) (out []byte, read int) {
	dst = slices.Grow(dst, len(json)+Padding)
	if !hasVectors {
		return appendStringPlainly(dst, json, c)
	}
	padded := json[:len(json)+Padding]
	read, written := decode(&dst[:len(dst)+1][len(dst)], &padded[0], len(json), c, &keepBytes)
	if read > len(json) {
		return dst, 0
	}
	return dst[:len(dst)+written], read
}

func appendStringPlainly(dst, json []byte, c Case) (out []byte, read int) {
	const letters, caseBit = 26, 0x20
	out = dst
	for i := 0; i < len(json) && json[i] < 0x80; i++ {
		b := json[i]
		switch {
		case b == '"':
			return out, i + 1
		case b == '\\':
			if i++; i == len(json) || json[i] != '\\' && json[i] != '"' && json[i] != '/' {
				return dst, 0
			}
			b = json[i]
		case b-byte(c) < letters:
			b ^= caseBit
		}
		out = append(out, b)
	}
	return dst, 0
}

// keepBytes has, for each mask of the bytes to drop out of eight, the offsets of the others.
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
