package bytescan

// AfterKey returns the offset after a needle such as "id": in a compact JSON object,
// which needs no padding. It looks at about maxBytes at most, and returns 0 if it meets an
// escape or an inner object first, since the needle might then not be the object's own key.
func AfterKey(object []byte, needle string, maxBytes int) int {
	const blockBytes = 32
	// last is the last offset from which a block of needles can be read.
	last := min(len(object)-len(needle)-blockBytes+1, maxBytes)
	if !hasVectors || last < 1 {
		return afterKeyPlainly(object, needle, maxBytes)
	}
	for from := 1; ; from++ {
		if from = nextLikelyKey(&object[0], from, last, needle); from == 0 {
			return 0
		}
		if string(object[from:from+len(needle)]) == needle {
			return from + len(needle)
		}
	}
}

func afterKeyPlainly(object []byte, needle string, maxBytes int) int {
	for at := 1; at <= min(len(object)-len(needle), maxBytes) && object[at] != '{' && object[at] != '\\'; at++ {
		if object[at+1] == needle[1] && string(object[at:at+len(needle)]) == needle {
			return at + len(needle)
		}
	}
	return 0
}
