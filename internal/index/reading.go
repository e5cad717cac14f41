package index

import (
	"slices"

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
	mark        uint32 // where it is noted as computed

	// lowersName says that it is lower(NAME). That is the commonest by far, and has a short cut.
	lowersName bool
	// stepwise is then where NAME's steps lead.
	stepwise *name
	// embedding is set if it reads a name inside json(NAME).
	embedding *embedding

	// keys are the names that it starts from, while it has readers or keepsKeys. They are at
	// the top level, except that with lowersName NAME is at its own depth.
	keys []*name
	// keepsKeys lets a late reading be charged for its own members, and not for the whole publication.
	keepsKeys bool
	// standIns counts the first keys, which would be read instead of it, or of a reading inside it.
	standIns int
	// readers are the records that need it early, and places says where each is among them.
	readers []ref
	places  map[ref]int
}

// A readingKey tells apart the readings for which no key may stand in.
type readingKey struct{ text, literal string }

func keyOf(path publication.Path) readingKey { return readingKey{path.Reading.Text, path.Literal} }

// An argument is a key that readings start from. They give nothing for a
// publication that has none of their keys, and cost it nothing.
type argument struct {
	readings int
	early    []*reading // those that have readers
	mark     uint32     // where its value is noted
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
	r = &reading{path: path, workPerByte: language.ReadingWorkPerByte(path), mark: s.newMark(), embedding: embeddingOf(path)}
	r.lowersName = path.Reading.Kind == publication.ReadLower && path.Reading.Of.Reading == nil
	for inner := path.Reading; inner != nil; inner = inner.Of.Reading {
		r.costly = r.costly || inner.Kind == publication.ReadExtract || inner.Kind == publication.ReadJSON
		r.keepsKeys = r.lowersName || r.costly && inner.Kind != publication.ReadEverything
	}
	if s.readings == nil {
		s.readings = map[readingKey]*reading{}
	}
	if s.readings[keyOf(path)] = r; r.keepsKeys {
		s.attach(r)
	}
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
			x.schema.makeEarly(d.reading)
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
			x.schema.makeLate(r)
		}
	}
	delete(x.earlyReadings, record)
}

func (s *schema) makeEarly(r *reading) {
	if r.places = map[ref]int{}; !r.keepsKeys {
		s.attach(r)
	}
	for _, key := range r.keys {
		key.argument.early = append(key.argument.early, r)
		key.refresh()
	}
}

func (s *schema) makeLate(r *reading) {
	for _, key := range r.keys {
		i := slices.Index(key.argument.early, r)
		key.argument.early = slices.Delete(key.argument.early, i, i+1)
		key.refresh()
	}
	if r.readers, r.places = nil, nil; !r.keepsKeys {
		s.detach(r)
	}
}

// attach has the scan look for every key that the reading could start from.
func (s *schema) attach(r *reading) {
	for path := r.path; ; path = path.Reading.Of {
		if path.Literal != "" {
			s.attachTo(r, s.root.descend([]string{path.Literal}))
		}
		if path.Reading != nil {
			r.standIns = len(r.keys)
		}
		switch {
		case path.Reading == nil && r.lowersName:
			r.stepwise = s.root.descend(path.Steps)
			s.attachTo(r, r.stepwise)
			return
		case path.Reading == nil:
			s.attachTo(r, s.root.descend(path.Steps[:1]))
			return
		case path.Reading.Kind == publication.ReadEverything:
			s.attachTo(r, s.root)
			return
		}
	}
}

func (s *schema) attachTo(r *reading, key *name) {
	if slices.Contains(r.keys, key) {
		return
	}
	if key.argument == nil {
		key.argument = &argument{mark: s.newMark()}
	}
	key.argument.readings, r.keys = key.argument.readings+1, append(r.keys, key)
	key.refresh()
}

func (s *schema) detach(r *reading) {
	for _, key := range r.keys {
		a := key.argument
		if a.readings--; a.readings == 0 {
			s.freeMark(a.mark)
			key.argument = nil
		}
		key.prune()
	}
	r.keys = nil
}
