package index

import "math"

// frequencies counts the windows of sampled publications, by a hash of column and window.
// Collisions only add, so a literal is in no more samples than its rarest window.
type frequencies struct {
	counts  [1 << frequencyBits]uint16
	samples int
}

const (
	frequencyBits = 16
	// Fewer samples say nothing. At the most, all counts are halved, so old ones fade.
	minSamples, maxSamples = 64, 2048
	// A literal's measured share is kept in these parts of one.
	shareUnits = math.MaxUint16 - 1
)

func (f *frequencies) of(column, key uint32) *uint16 {
	return &f.counts[(key+column*0x85ebca6b)*0x9e3779b1>>(32-frequencyBits)]
}

// add counts a publication's haystacks, and returns how many windows they have.
func (f *frequencies) add(e *event) (windows int) {
	if f.samples++; f.samples > maxSamples {
		f.samples /= 2
		for i := range f.counts {
			f.counts[i] /= 2
		}
	}
	for _, column := range e.searchedColumns {
		for h := &e.literalColumns[column].last; h != nil; h = e.before(h) {
			windows += f.addWindows(column, e.text[h.start:h.end])
		}
	}
	return windows
}

func (f *frequencies) addWindows(column uint32, framed []byte) (windows int) {
	for which := range windowWidths {
		for at, width := 0, widthOf(which); at+width <= len(framed); at++ {
			if count := f.of(column, windowKey(framed, at, width)); *count < math.MaxUint16 {
				*count++
			}
			windows++
		}
	}
	return windows
}

// measure notes in a literal what share of the samples may have it.
func (f *frequencies) measure(column uint32, l *literal) {
	least := f.samples
	l.eachWindow(func(_ int, key uint32) { least = min(least, int(*f.of(column, key))) })
	l.measured = uint16(1 + least*shareUnits/f.samples)
}

// sampledShare is for a literal that has been measured.
func (l *literal) sampledShare() float32 { return float32(l.measured-1) / shareUnits }
