package index

import "github.com/tidings/tidings/internal/publication"

// Keyword searches are tests of * or lower(*), which go through all of every publication. So
// those two readings are computed as the scan reads strings, and not by package publication.

func readsEverything(path publication.Path) bool {
	if path.Reading.Kind == publication.ReadLower {
		path = path.Reading.Of
	}
	return path.Reading != nil && path.Reading.Kind == publication.ReadEverything
}

// computeEverything is compute for such a reading, where no key stands in for it.
func (e *event) computeEverything(r *reading) {
	data, first, lowers := e.padded, len(e.values), r.path.Reading.Kind == publication.ReadLower
	e.marks[r.mark].seen, e.backslash = e.number, 0
	for i := 1; i < len(e.data); {
		switch data[i] {
		case '{', '}', '[', ']', ',':
			i++
			continue
		case 'n':
			i += len("null")
			continue
		case '"':
			if data[i-1] == ':' {
				break
			}
			if end := e.skip(i); data[end] == ':' {
				i = end + 1
				continue
			}
		}
		switch {
		case !lowers:
			e.feedPresence(r)
			i = e.value(&r.output, i)
		case data[i] == '"':
			i = e.lowerString(r, e.data, i)
		default:
			end := publication.SkipValue(e.data, i)
			e.feedLowered(r, data[i:end])
			i = end
		}
	}
	if e.scattered {
		e.group(first)
	}
}
