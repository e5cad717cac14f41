package input

import (
	"strings"

	"github.com/tidings/tidings/internal/publication"
)

// structuredData reads RFC 5424's [id name="value"] as the attribute
// "data": {"id": {"name": "value"}}. A name may repeat, and then has an array.
type structuredData struct {
	ids        []string
	parameters []dataParameter
	value      []byte
}

type dataParameter struct {
	name, value string
	written     bool
}

// maxDataItems bounds the search for repeats. Beyond it the data stays in the message.
const maxDataItems = 128

func (d *structuredData) appendAll(dst []byte, text string) (data []byte, rest string, ok bool) {
	dst, d.ids = append(dst, `,"data":`...), d.ids[:0]
	start := len(dst)
	for strings.HasPrefix(text, "[") {
		end := strings.IndexAny(text, " ]")
		if end < 2 || len(d.ids) == maxDataItems {
			return nil, "", false
		}
		id := text[1:end]
		for _, earlier := range d.ids {
			if earlier == id {
				return nil, "", false
			}
		}
		if text, ok = d.readParameters(text[end:]); !ok {
			return nil, "", false
		}
		dst, d.ids = d.appendParameters(appendKey(dst, id)), append(d.ids, id)
	}
	if len(d.ids) == 0 {
		return nil, "", false
	}
	dst[start] = '{'
	return append(dst, '}'), text, true
}

// readParameters reads up to the end of an element.
func (d *structuredData) readParameters(text string) (rest string, ok bool) {
	for d.parameters = d.parameters[:0]; len(d.parameters) <= maxDataItems; {
		if text = strings.TrimLeft(text, " "); strings.HasPrefix(text, "]") {
			return text[1:], true
		}
		var p dataParameter
		p.name, text, _ = strings.Cut(text, "=")
		if p.value, text, ok = cutQuoted(text); !ok || strings.ContainsAny(p.name, ` ]"`) {
			break
		}
		d.parameters = append(d.parameters, p)
	}
	return "", false
}

func (d *structuredData) appendParameters(dst []byte) []byte {
	if len(d.parameters) == 0 {
		return append(dst, "{}"...)
	}
	start := len(dst)
	for i, p := range d.parameters {
		if p.written {
			continue
		}
		dst = appendKey(dst, p.name)
		first, repeated := len(dst), false
		dst = d.appendValue(dst, p.value)
		for j := i + 1; j < len(d.parameters); j++ {
			if later := &d.parameters[j]; later.name == p.name {
				dst, later.written, repeated = d.appendValue(append(dst, ','), later.value), true, true
			}
		}
		if repeated {
			dst = append(dst, 0, ']')
			copy(dst[first+1:], dst[first:len(dst)-2])
			dst[first] = '['
		}
	}
	dst[start] = '{'
	return append(dst, '}')
}

// appendValue types a value like a cell, since the format quotes numbers too.
func (d *structuredData) appendValue(dst []byte, value string) []byte {
	d.value = d.value[:0]
	for i := 0; i < len(value); i++ {
		if value[i] == '\\' && i+1 < len(value) && strings.IndexByte(`"\]`, value[i+1]) >= 0 {
			i++
		}
		d.value = append(d.value, value[i])
	}
	return publication.AppendCell(dst, view(d.value))
}
