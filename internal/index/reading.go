package index

import (
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/publication"
)

// A reading is a name such as lower(x), which all the filters that spell it alike
// share. It is computed at most once for a publication, into columns of its own:
// early, before the search, if some filter is to be found by its values, and
// otherwise late, when a filter that is being verified gets as far as needing it.
type reading struct {
	path publication.Path
	// output is in no tree of names. It only leads to the reading's attribute.
	output name
	// costly says that it runs an expression or parses JSON.
	costly      bool
	workPerByte int
	computed    uint64 // the number of the last publication for which it was

	// keys are the top-level names that it starts from, while it has readers.
	keys []*name
	// readers are the records that need it early, and places says where each is among them.
	readers []ref
	places  map[ref]int
}

// A readingKey tells apart the readings for which no key may stand in.
type readingKey struct{ text, literal string }

func keyOf(path publication.Path) readingKey { return readingKey{path.Reading.Text, path.Literal} }

// An argument is a top-level key that early readings start from. They give
// nothing for a publication that has none of their keys, and cost it nothing.
type argument struct {
	readings []*reading
	raw      []byte // its value in the last publication that had it
	seen     uint64 // the number of that publication
}

// A draftReading is one that the filter being compiled uses.
type draftReading struct {
	*reading
	early bool
}

const (
	// maxFilterReadings bounds the copies of a publication that one filter can make
	// the index hold. Its further readings are left to the evaluator.
	maxFilterReadings = 32
	// readingWork is the cost of a reading, besides that of its bytes.
	readingWork = 100
)

func (r *reading) work(size int) int { return readingWork + size*r.workPerByte }

// reading returns the reading for a path. A new one must be given a column.
func (s *schema) reading(path publication.Path) *reading {
	r := s.readings[keyOf(path)]
	if r != nil {
		return r
	}
	r = &reading{path: path, workPerByte: language.ReadingWorkPerByte(path)}
	for inner := path.Reading; inner != nil; inner = inner.Of.Reading {
		r.costly = r.costly || inner.Kind == publication.ReadExtract || inner.Kind == publication.ReadJSON
	}
	if s.readings == nil {
		s.readings = map[readingKey]*reading{}
	}
	s.readings[keyOf(path)] = r
	return r
}

func (s *schema) readingOf(column uint32) *reading { return s.columns[column].attribute.reading }

func (x *core) hasDrafted(path publication.Path) bool {
	r := x.schema.readings[keyOf(path)]
	return slices.ContainsFunc(x.draftReadings, func(d draftReading) bool { return d.reading == r })
}

func (x *core) noteDrafted(r *reading, early bool) {
	if i := slices.IndexFunc(x.draftReadings, func(d draftReading) bool { return d.reading == r }); i < 0 {
		x.draftReadings = append(x.draftReadings, draftReading{r, early})
	} else if early {
		x.draftReadings[i].early = true
	}
}

// startReadingEarly makes a record a reader of the early ones among x.draftReadings.
func (x *core) startReadingEarly(record ref) {
	for _, d := range x.draftReadings {
		if !d.early {
			continue
		}
		if len(d.readers) == 0 {
			d.attach(x.schema.root)
		}
		d.places[record], d.readers = len(d.readers), append(d.readers, record)
		if x.earlyReadings == nil {
			x.earlyReadings = map[ref][]*reading{}
		}
		x.earlyReadings[record] = append(x.earlyReadings[record], d.reading)
	}
	clear(x.draftReadings)
	x.draftReadings = x.draftReadings[:0]
}

func (x *core) stopReadingEarly(record ref) {
	for _, r := range x.earlyReadings[record] {
		place, last := r.places[record], r.readers[len(r.readers)-1]
		r.readers[place], r.places[last] = last, place
		pop(&r.readers)
		delete(r.places, record)
		if len(r.readers) == 0 {
			r.detach()
		}
	}
	delete(x.earlyReadings, record)
}

// attach has the scan look for every key that the reading could start from.
func (r *reading) attach(root *name) {
	r.places = map[ref]int{}
	for path := r.path; ; path = path.Reading.Of {
		if path.Literal != "" {
			r.attachTo(root.descend([]string{path.Literal}))
		}
		switch {
		case path.Reading == nil:
			r.attachTo(root.descend(path.Steps[:1]))
			return
		case path.Reading.Kind == publication.ReadEverything:
			r.attachTo(root)
			return
		}
	}
}

func (r *reading) attachTo(key *name) {
	if slices.Contains(r.keys, key) {
		return
	}
	if key.argument == nil {
		key.argument = new(argument)
		key.refresh()
	}
	key.argument.readings, r.keys = append(key.argument.readings, r), append(r.keys, key)
}

func (r *reading) detach() {
	for _, key := range r.keys {
		a := key.argument
		i := slices.Index(a.readings, r)
		if a.readings = slices.Delete(a.readings, i, i+1); len(a.readings) == 0 {
			key.argument = nil
			key.prune()
		}
	}
	r.keys, r.readers, r.places = nil, nil, nil
}

func (e *event) foundArgument(a *argument, raw []byte) {
	a.raw, a.seen, e.arguments = raw, e.number, append(e.arguments, a)
}

// matchWithReadings is the rest of Match, once the publication has been scanned.
func (x *core) matchWithReadings(dst []uint64) []uint64 {
	e := &x.event
	if everything := x.schema.root.argument; everything != nil {
		e.foundArgument(everything, e.data)
	}
	x.refused = x.refused[:0]
	for _, a := range e.arguments {
		for _, r := range a.readings {
			if r.computed != e.number && x.someReaderPays(r) {
				e.compute(r, e.excerptFor(r))
			}
		}
	}
	x.search()
	start := len(dst)
	if dst = x.verify(dst); len(x.refused) == 0 {
		return dst
	}
	slices.Sort(x.refused)
	kept := slices.DeleteFunc(dst[start:], func(tag uint64) bool {
		_, refused := slices.BinarySearch(x.refused, tag)
		return refused
	})
	return dst[:start+len(kept)]
}

// someReaderPays charges an early reading to its readers in turn, one for each
// publication. If that one cannot pay, the next is asked.
func (x *core) someReaderPays(r *reading) bool {
	if x.meter == nil {
		return true
	}
	size := 0
	for _, key := range r.keys {
		if key.argument.seen == x.event.number {
			size += len(key.argument.raw)
		}
	}
	turn := int(x.event.number % uint64(len(r.readers)))
	for i := range r.readers {
		tag := x.header(r.readers[(turn+i)%len(r.readers)]).tag
		if x.meter.Allow(tag, r.work(size)) {
			return true
		}
		x.refused = append(x.refused, tag)
	}
	return false
}

func (x *core) readLate(r *reading) {
	if r.computed != x.event.number {
		x.event.compute(r, x.event.data)
	}
}

// excerptFor returns as much of the publication as an early reading looks at, so
// that it need not find its keys among all the others.
func (e *event) excerptFor(r *reading) []byte {
	excerpt := e.excerpt[:0]
	for _, key := range r.keys {
		if key.parent == nil {
			return e.data
		}
		if key.argument.seen == e.number {
			excerpt = append(publication.AppendString(append(excerpt, ','), key.key), ':')
			excerpt = append(excerpt, key.argument.raw...)
		}
	}
	excerpt[0] = '{'
	e.excerpt = append(excerpt, '}')
	return e.excerpt
}

// compute fills a reading's columns from an object, which it keeps no part of.
func (e *event) compute(r *reading, object []byte) {
	r.computed = e.number
	first, path := len(e.values), r.path
	// Lowering is the commonest reading by far, and done here it allocates nothing.
	if path.Reading.Kind == publication.ReadLower && (path.Literal == "" || publication.Field(object, path.Literal) == nil) {
		path.Reading.Of.Values(object, func(raw []byte) bool {
			if text, ok := e.keepText(raw); ok {
				e.feedPresence(r)
				e.feedText(&r.output, e.lower(text))
			}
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
	if e.multivalued {
		e.group(first)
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

// lower is strings.ToLower, into e.text.
func (e *event) lower(text string) string {
	lowered := e.text
	for _, r := range text {
		switch {
		case r >= utf8.RuneSelf:
			lowered = utf8.AppendRune(lowered, unicode.ToLower(r))
		case r >= 'A' && r <= 'Z':
			lowered = append(lowered, byte(r)+'a'-'A')
		default:
			lowered = append(lowered, byte(r))
		}
	}
	return e.keep(lowered)
}
