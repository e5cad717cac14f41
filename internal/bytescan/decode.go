package bytescan

import (
	"slices"
	"unicode/utf8"
)

// A Case says which ASCII letters Frame changes: it is the first of them, or zero.
type Case byte

// The cases.
const (
	ToLower Case = 'A'
	ToUpper Case = 'a'
	AsItIs  Case = 0
)

// A frame is text between these two bytes, which UTF-8 never has.
const startMark, endMark = 0xff, 0xfe

// Frame appends the text of the valid string at an offset in padded JSON, between the bytes
// 0xff and 0xfe, and leaves dst padded. It returns the offset after the string.
//
// It stops at an escape other than \\, \" and \/, and at a character that is not ASCII if it is to change the
// case. It then returns minus the offset of that. If the JSON ends first, it returns 0 and appends nothing.
func Frame(dst *[]byte, json []byte, at int, c Case) (end int) {
	if room := len(json) - at + Padding; cap(*dst)-len(*dst) < room {
		*dst = slices.Grow(*dst, room)
	}
	if !hasVectors {
		return framePlainly(dst, json, at, c)
	}
	return frame(dst, &json[:len(json)+Padding][0], at, len(json), c)
}

// Resume is Frame for the rest of a string, from an offset on, after the caller has appended what Frame stopped at.
func Resume(dst *[]byte, json []byte, from int, c Case) (end int) {
	// Frame takes the byte before for the opening quote, and writes its mark over the last of dst.
	last := len(*dst) - 1
	kept := (*dst)[last]
	*dst = (*dst)[:last]
	end = Frame(dst, json, from-1, c)
	*dst = (*dst)[:max(len(*dst), last+1)]
	(*dst)[last] = kept
	return end
}

func framePlainly(dst *[]byte, json []byte, at int, c Case) (end int) {
	const letters, caseBit = 26, 0x20
	out := append(*dst, startMark)
	for i := at + 1; i < len(json); i++ {
		b := json[i]
		switch {
		case b == '"':
			*dst = append(out, endMark)
			return i + 1
		case b == '\\':
			if i++; i == len(json) {
				return 0
			}
			if b = json[i]; b != '\\' && b != '"' && b != '/' {
				*dst = out
				return -(i - 1)
			}
		case c == AsItIs:
		case b >= utf8.RuneSelf:
			*dst = out
			return -i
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
