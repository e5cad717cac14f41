package bytescan

import "encoding/binary"

const (
	// MaxItems is the length of the longest list.
	MaxItems = 32

	// Longer text is likely to hold the samples anyway.
	maxSampledText = 256

	narrowFactor, wideFactor = 0x9e37, 0x6b85
)

// A sample stands for one of these numbers of bytes.
const (
	NarrowBytes = 4
	WideBytes   = 8
)

// A Sample is a hash of a part of a literal. It is short, so that one instruction compares
// it at 16 offsets. Those of one list must all have the same width.
type Sample struct {
	hash         uint16
	wide, always bool
}

// SampleOf returns the sample of the start of some text. If that is too short, the sample is taken to be everywhere.
func SampleOf(text []byte, width int) Sample {
	narrow := func(text []byte) uint16 {
		return binary.LittleEndian.Uint16(text)*narrowFactor + binary.LittleEndian.Uint16(text[2:])
	}
	s := Sample{wide: width == WideBytes, always: len(text) < width}
	if !s.always {
		if s.hash = narrow(text); s.wide {
			s.hash = s.hash*wideFactor + narrow(text[NarrowBytes:])
		}
	}
	return s
}

// An Item stands for a literal, which its owner knows by a number.
type Item struct {
	Sample Sample
	Number uint32
}

// Sampled returns a bit for each of some items whose sample is in text[from:to], where text is padded.
// Samples in the next Padding bytes may count too. Where it would save little, it sets every bit.
func Sampled(text []byte, from, to int, items []Item) uint32 {
	if !hasVectors || to-from > maxSampledText {
		return 1<<len(items) - 1
	}
	return sampled(&text[:to+Padding][from], to-from, &items[0], len(items))
}
