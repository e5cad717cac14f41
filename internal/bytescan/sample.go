package bytescan

import "encoding/binary"

const (
	// SampleBytes is the length of the part of a literal that stands for it in a list.
	SampleBytes = 4
	// MaxItems is the length of the longest list.
	MaxItems = 32

	// Longer text is likely to hold the samples anyway.
	maxSampledText = 256
	sampleFactor   = 0x9e37
)

// A Sample is a hash of SampleBytes bytes. It is short, so that one instruction compares it at 16 offsets.
type Sample struct{ hash, always uint16 }

// NoSample is taken to be in every text.
var NoSample = Sample{always: 1}

// SampleOf returns the sample of the start of some text.
func SampleOf(text []byte) Sample {
	return Sample{hash: binary.LittleEndian.Uint16(text)*sampleFactor + binary.LittleEndian.Uint16(text[2:])}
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
