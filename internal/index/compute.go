package index

import (
	"slices"

	"github.com/tidings/tidings/internal/bytescan"
	"github.com/tidings/tidings/internal/publication"
)

func (e *event) foundArgument(a *argument, raw []byte) {
	if m := &e.marks[a.mark]; m.seen == e.scanNumber {
		m.again = e.scanNumber
	} else {
		m.raw, m.seen, e.arguments = raw, e.scanNumber, append(e.arguments, a)
	}
}

// valueOf returns the value of an argument, or nil if the publication has none.
func (e *event) valueOf(a *argument) []byte {
	if m := &e.marks[a.mark]; m.seen == e.scanNumber {
		return m.raw
	}
	return nil
}

// lowerString gives a reading the string at an offset in a part of the publication, in
// lower case. It returns the offset after the string, or 0 if that is beyond the part.
func (e *event) lowerString(r *reading, part []byte, i int) int {
	frame, end := e.decode(part, i, bytescan.ToLower)
	if end > 0 {
		a := r.output.feeds[0]
		e.marks[r.mark].seen = e.number
		e.feedPresence(r)
		e.feedFramed(a, a.views&textViews, frame)
	}
	return end
}

// loweredTooSoon reports whether a reading that the scan computed has met another of its keys,
// which may hide that string or add to it.
func (e *event) loweredTooSoon() bool {
	for _, a := range e.arguments {
		for _, r := range a.early {
			if e.marks[r.mark].seen == e.number {
				return true
			}
		}
	}
	return false
}

// awaits reports whether a reading has yet to be computed, and may give something.
func (e *event) awaits(r *reading) bool {
	return e.marks[r.mark].seen != e.number &&
		(r.keys == nil || slices.ContainsFunc(r.keys, func(key *name) bool { return e.valueOf(key.argument) != nil }))
}

// readAllEarly computes the early readings that the scan has not.
func (x *matcher) readAllEarly() {
	e := &x.event
	if everything := x.schema.root.argument; everything != nil {
		e.foundArgument(everything, e.data)
	}
	for _, a := range e.arguments {
		for i, r := range a.early {
			if e.marks[r.mark].seen != e.number {
				x.readEarly(r, i == 0)
			}
		}
	}
}

// readEarly computes a reading, if it is paid for. The first on each argument may
// lower short text for nothing, as that costs about as much as scanning it did.
func (x *matcher) readEarly(r *reading, first bool) {
	e := &x.event
	if x.lacksRoom(r) {
		x.leaveOutEarly(r)
		return
	}
	if r.embedding != nil && x.readEmbedded(r, func(size int) bool { return x.someReaderPays(r, size) }) {
		return
	}
	if !r.lowersName {
		switch {
		case !x.someReaderPays(r, e.excerptBytes(r)):
		case readsEverything(r.path) && !e.hasStandIn(r):
			e.computeEverything(r)
		default:
			e.compute(r, r.path, e.excerptFor(r))
		}
		return
	}
	switch raw := e.soleValue(r); {
	case raw == nil:
		if x.someReaderPays(r, len(e.data)) {
			e.compute(r, r.path, e.data)
		}
	case first && len(raw) < minMeteredTextBytes || x.someReaderPays(r, len(raw)):
		e.computeLowered(r, raw)
	}
}

func (e *event) computeLowered(r *reading, raw []byte) {
	first := len(e.values)
	e.marks[r.mark].seen = e.number
	if e.lowerValue(r, raw); e.scattered {
		e.group(first)
	}
}

// lowerValue takes a value that lies in the publication.
func (e *event) lowerValue(r *reading, raw []byte) {
	switch raw[0] {
	case '"':
		e.lowerString(r, raw, 0)
	case '[':
		for element := range publication.Elements(raw) {
			e.lowerValue(r, element)
		}
	default:
		e.feedLowered(r, raw)
	}
}

// soleValue returns the JSON of the one value under the NAME of lowersName, or
// nil if the publication is not so simple.
func (e *event) soleValue(r *reading) (raw []byte) {
	if !r.lowersName {
		return nil
	}
	for _, key := range r.keys {
		m := &e.marks[key.argument.mark]
		if m.seen != e.scanNumber {
			continue
		}
		if raw != nil || m.again == e.scanNumber || key.key == r.path.Literal {
			return nil
		}
		raw = m.raw
	}
	return raw
}

// hasStandIn reports whether the publication has a key that is spelt like a reading with keys, or like one inside it.
func (e *event) hasStandIn(r *reading) bool {
	return slices.ContainsFunc(r.keys[:r.standIns], func(key *name) bool { return e.valueOf(key.argument) != nil })
}

// someReaderPays charges an early reading to its readers in turn, one for each
// publication. If that one cannot pay, the next is asked.
func (x *matcher) someReaderPays(r *reading, size int) bool {
	if x.meter == nil {
		return true
	}
	turn := int(x.event.number / 2 % uint64(len(r.readers)))
	for i := range r.readers {
		tag := x.header(r.readers[(turn+i)%len(r.readers)]).tag
		if x.meter.Allow(tag, r.work(size)) {
			return true
		}
		x.refused = append(x.refused, tag)
	}
	return false
}

func (x *matcher) readLate(r *reading) {
	e := &x.event
	if !e.awaits(r) {
		return
	}
	if x.lacksRoom(r) {
		x.leaveOutLate()
		return
	}
	switch raw := e.soleValue(r); {
	case raw != nil:
		e.computeLowered(r, raw)
	case r.lowersName || !r.keepsKeys:
		e.compute(r, r.path, e.data)
	case r.embedding == nil || !x.readEmbedded(r, func(int) bool { return true }):
		e.compute(r, r.path, e.excerptFor(r))
	}
	e.findLiterals()
}

// lateBytes is how much of the publication readLate goes through.
func (e *event) lateBytes(r *reading) int {
	if raw := e.soleValue(r); raw != nil {
		return len(raw)
	}
	if r.lowersName || !r.keepsKeys {
		return len(e.data)
	}
	return e.excerptBytes(r)
}

// excerptBytes is about the size of excerptFor, which would take as long to make.
func (e *event) excerptBytes(r *reading) (size int) {
	for _, key := range r.keys {
		if key.parent == nil {
			return len(e.data)
		}
		if raw := e.valueOf(key.argument); raw != nil {
			size += len(key.key) + len(raw)
		}
	}
	return size
}

// excerptFor returns as much of the publication as a reading with keys looks at, so
// that it need not find those among all the others.
func (e *event) excerptFor(r *reading) []byte {
	excerpt := e.excerpt[:0]
	for _, key := range r.keys {
		if key.parent == nil {
			return e.data
		}
		excerpt = appendMember(excerpt, key.key, e.valueOf(key.argument))
	}
	return e.closeExcerpt(excerpt)
}

// appendMember appends nothing for a nil value.
func appendMember(excerpt []byte, key string, raw []byte) []byte {
	if raw == nil {
		return excerpt
	}
	return append(append(publication.AppendString(append(excerpt, ','), key), ':'), raw...)
}

// closeExcerpt makes an object of some members, and returns nil for none.
func (e *event) closeExcerpt(excerpt []byte) []byte {
	if len(excerpt) == 0 {
		return nil
	}
	excerpt[0] = '{'
	e.excerpt = append(excerpt, '}')
	return e.excerpt
}

// compute fills a reading's columns with what a path has in an object, which it keeps no part of.
func (e *event) compute(r *reading, path publication.Path, object []byte) {
	e.marks[r.mark].seen = e.number
	first := len(e.values)
	// Lowering allocates nothing if it is done here.
	if path.Reading != nil && path.Reading.Kind == publication.ReadLower && (path.Literal == "" || publication.Field(object, path.Literal) == nil) {
		path.Reading.Of.Values(object, func(raw []byte) bool {
			e.feedLowered(r, raw)
			return true
		})
	} else {
		path.Attributes(object, func(raw []byte) bool {
			if raw[0] != 'n' {
				e.feedPresence(r)
			}
			e.feedJSON(&r.output, raw)
			return true
		})
	}
	if e.scattered {
		e.group(first)
	}
}

func (e *event) feedLowered(r *reading, raw []byte) {
	if text, ok := e.keepText(raw); ok {
		e.feedPresence(r)
		a := r.output.feeds[0]
		e.feedFramed(a, a.views&textViews, e.frame(text, appendLowered))
	}
}

func (e *event) feedPresence(r *reading) {
	if column := r.output.feeds[0].columns[presentView]; column != 0 && e.columns[column].count == 0 {
		e.add(column, 0, 0, "")
	}
}

// feedJSON is event.value for JSON that is not part of the publication.
func (e *event) feedJSON(n *name, raw []byte) {
	switch text, isText := e.keepText(raw); {
	case isText:
		e.feedText(n, text)
	case raw[0] == '[':
		for element := range publication.Elements(raw) {
			e.feedJSON(n, element)
		}
	case raw[0] == 'n':
		e.feedNull(n)
	case raw[0] != '{':
		e.feedNumber(n, publication.ParseNumber(raw))
	}
}

// keepText returns a copy of the text of a string or a boolean.
func (e *event) keepText(raw []byte) (text string, ok bool) {
	switch raw[0] {
	case '"':
		return e.keep(publication.AppendDecoded(e.text, raw[1:len(raw)-1])), true
	case 't', 'f':
		return e.keep(append(e.text, raw...)), true
	}
	return "", false
}
