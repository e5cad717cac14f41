package bytescan

const (
	// SampleBytes is the length of a sample: a part of a literal that stands for it in a list.
	SampleBytes = 4
	// ItemBytes is the length of an item in such a list. It begins with the sample.
	ItemBytes = 8
	// MaxItems is the length of the longest list.
	MaxItems = 32

	// Longer text is likely to hold the samples anyway.
	maxSampledText = 256
)

// Sampled returns a bit for each item of a list whose sample is in padded text, or is all
// zeros. Samples in the padding may count too. Where it would save little, it sets every bit.
func Sampled(text, items []byte) uint32 {
	count := len(items) / ItemBytes
	if !hasVectors || len(text) > maxSampledText {
		return 1<<count - 1
	}
	return sampled(&text[:len(text)+Padding][0], len(text)-SampleBytes, &items[0], count)
}
