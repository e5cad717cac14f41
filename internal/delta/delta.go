// Package delta shortens texts that resemble each other, such as filters made from
// one template, by replacing parts of them with references to a shared sample.
//
//	packed    = { byte | reference }
//	reference = 0xff, then 16 bits: an offset in the sample (10), and a length less minCopy (6)
package delta

import (
	"encoding/binary"
	"strings"
)

const (
	// marker is in no UTF-8.
	marker         = 0xff
	referenceBytes = 3
	lengthBits     = 6
	minCopy        = 4
	maxCopy        = minCopy + 1<<lengthBits - 1
	maxSampleBytes = 1 << (16 - lengthBits)
	// maxTextBytes bounds what a text can grow by, when it is packed again among others.
	maxTextBytes = 256
	// maxSamples bounds how often the sample grows, as its users keep each version.
	maxSamples = 8
)

// A Packer learns its sample from the first texts that it is given. The zero Packer is ready.
type Packer struct {
	sample  string
	samples int
	// offsets has, by the hash of minCopy bytes, their first place in the sample, plus one.
	offsets [1024]uint16
	// texts counts those since the sample grew.
	texts int
}

func hash(text string) uint32 {
	return (uint32(text[0]) | uint32(text[1])<<8 | uint32(text[2])<<16 | uint32(text[3])<<24) * 0x9e3779b1 >> 22
}

// Append appends a text, packed, and returns the sample that Unpack will need.
func (p *Packer) Append(dst []byte, text string) (_ []byte, sample string) {
	if len(text) > maxTextBytes || strings.IndexByte(text, marker) >= 0 {
		return append(dst, text...), ""
	}
	packed, sample := p.pack(dst, text), p.sample
	// A lone text is not worth a copy, and later ones must be enough to pay for theirs.
	if p.texts++; p.texts > 1<<p.samples && 5*(len(packed)-len(dst)) > 2*len(text) {
		p.learn(text)
	}
	return packed, sample
}

func (p *Packer) learn(text string) {
	if p.samples == maxSamples || len(p.sample)+len(text) > maxSampleBytes {
		return
	}
	from := len(p.sample)
	p.sample, p.samples, p.texts = p.sample+strings.Clone(text), p.samples+1, 0
	for at := from; at+minCopy <= len(p.sample); at++ {
		if offset := &p.offsets[hash(p.sample[at:])]; *offset == 0 {
			*offset = uint16(at + 1)
		}
	}
}

func (p *Packer) pack(dst []byte, text string) []byte {
	for len(text) >= minCopy && p.sample != "" {
		length, offset := 0, int(p.offsets[hash(text)])-1
		if offset >= 0 {
			for rest := p.sample[offset:min(offset+maxCopy, offset+len(text), len(p.sample))]; length < len(rest) && rest[length] == text[length]; {
				length++
			}
		}
		if length < minCopy {
			dst, text = append(dst, text[0]), text[1:]
			continue
		}
		dst, text = binary.BigEndian.AppendUint16(append(dst, marker), uint16(offset<<lengthBits|(length-minCopy))), text[length:]
	}
	return append(dst, text...)
}

// Unpack returns the text that was packed with a sample.
func Unpack(packed, sample string) string {
	if sample == "" {
		return packed
	}
	var room [maxTextBytes]byte
	return string(AppendUnpacked(room[:0], packed, sample))
}

// AppendUnpacked appends what Unpack returns.
func AppendUnpacked(dst []byte, packed, sample string) []byte {
	for {
		at := strings.IndexByte(packed, marker)
		if at < 0 || sample == "" {
			return append(dst, packed...)
		}
		reference := int(packed[at+1])<<8 | int(packed[at+2])
		dst = append(append(dst, packed[:at]...), sample[reference>>lengthBits:][:minCopy+reference%(1<<lengthBits)]...)
		packed = packed[at+referenceBytes:]
	}
}
