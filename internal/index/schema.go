package index

// A view is one way to look at an attribute. Views reduce many operators to a few:
// eq-ignore-case is equality on folded text, cidr is a prefix of an address,
// and "after" is a threshold on instants.
type view uint8

const (
	textView view = iota
	numberView
	presentView // has a value if the attribute is there and not null
	nullView    // has a value for each null
	foldedView
	addressView
	literalView // the numbers of the literals that are in the text
	foldedLiteralView
	instantView      // Unix nanoseconds, as numbers
	firstInstantView // likewise, for a filter that reads publication.FirstInstants
	scalarView       // text and numbers alike, as the text of Value.AppendKey
	viewCount
)

// A source says where an attribute's values are. The name a.b has two places:
// stepwise, in {"a": {"b": 1}}, and literal, in {"a.b": 1}. If a publication has
// both, only the literal one counts.
type source struct{ stepwise, literal *name }

// An attribute is a path that filters test, with a column for each view in use.
type attribute struct {
	source
	reading *reading          // nil unless the name is one
	columns [viewCount]uint32 // zero where not in use
	views   uint16            // a bit for each that is in use
	// literals and foldedLiterals are the dictionaries of those two views.
	literals, foldedLiterals *dictionary
	mark                     uint32 // where a publication's two places are noted
	// unequalBytes is a length from which on no text equals an operand. It never falls.
	unequalBytes int
}

// orderOf spares hashing, and sorting, the text that no equality could want.
func (a *attribute) orderOf(text string) uint64 {
	if len(text) >= a.unequalBytes {
		return 0
	}
	return textOrder(text)
}

// expect is told of each text that a test compares whole values with.
func (a *attribute) expect(operand string) { a.unequalBytes = max(a.unequalBytes, len(operand)+1) }

// dictionaryIn returns the field for a view's dictionary, or nil if the view has none.
func (a *attribute) dictionaryIn(v view) **dictionary {
	switch v {
	case literalView:
		return &a.literals
	case foldedLiteralView:
		return &a.foldedLiterals
	}
	return nil
}

// refresh tells the names that lead to an attribute that its views have changed.
func (a *attribute) refresh() {
	if a.stepwise.refresh(); a.reading != nil && a.reading.stepwise != nil {
		a.reading.stepwise.refresh()
	}
}

// A columnUse records who needs a column.
type columnUse struct {
	attribute *attribute
	view      view
	tests     uint32
}

// The schema numbers the columns that filters test, and frees each with its last test.
type schema struct {
	root       *name
	attributes map[source]*attribute
	readings   map[readingKey]*reading
	columns    []columnUse
	vacant     []uint32
	literals   *literalStore // nil until it is needed
	// marks counts the numbers given out for notes on a publication: see mark.
	marks       uint32
	vacantMarks []uint32
}

func (s *schema) newMark() uint32 {
	if len(s.vacantMarks) > 0 {
		return pop(&s.vacantMarks)
	}
	s.marks++
	return s.marks - 1
}

func (s *schema) freeMark(mark uint32) { s.vacantMarks = append(s.vacantMarks, mark) }

func (s *schema) dictionaryOf(column uint32) *dictionary {
	use := &s.columns[column]
	return *use.attribute.dictionaryIn(use.view)
}

func (s *schema) newDictionary(column uint32) *dictionary {
	if s.literals == nil {
		s.literals = new(literalStore)
	}
	return &dictionary{literalStore: s.literals, column: column}
}

// noColumn is a column that is never filled, for prefilters and tests that need none.
const noColumn = 0

func newSchema() schema {
	return schema{root: new(name), attributes: map[source]*attribute{}, columns: make([]columnUse, noColumn+1)}
}

// A location is a path before it is interned. literal is nil unless it is dotted.
type location struct {
	stepwise, literal []string
	reading           *reading // stands in for both
}

// acquire returns a column for one more test.
func (s *schema) acquire(at location, v view) uint32 {
	a := s.attribute(at)
	if a.columns[v] == 0 {
		if len(s.vacant) == 0 {
			s.vacant = append(s.vacant, uint32(len(s.columns)))
			s.columns = append(s.columns, columnUse{})
		}
		a.columns[v] = pop(&s.vacant)
		a.views |= 1 << v
		s.columns[a.columns[v]] = columnUse{attribute: a, view: v}
		if d := a.dictionaryIn(v); d != nil {
			*d = s.newDictionary(a.columns[v])
		}
		a.refresh()
	}
	s.columns[a.columns[v]].tests++
	return a.columns[v]
}

// retain is acquire for a column that is in use.
func (s *schema) retain(column uint32) { s.columns[column].tests++ }

func (s *schema) attribute(at location) *attribute {
	from := source{stepwise: s.root.descend(at.stepwise)}
	if at.reading != nil {
		from.stepwise = &at.reading.output
	}
	if at.literal != nil {
		from.literal = s.root.descend(at.literal)
	}
	a := s.attributes[from]
	if a == nil {
		a = &attribute{source: from, reading: at.reading, mark: s.newMark()}
		s.attributes[from] = a
		from.stepwise.feeds = append(from.stepwise.feeds, a)
		if from.literal != nil {
			from.literal.feeds = append(from.literal.feeds, a)
			from.literal.refresh()
		}
	}
	return a
}

func (s *schema) release(column uint32) {
	use := &s.columns[column]
	if use.tests--; use.tests > 0 {
		return
	}
	a := use.attribute
	a.columns[use.view] = 0
	a.views &^= 1 << use.view
	if d := a.dictionaryIn(use.view); d != nil {
		*d = nil
	}
	*use = columnUse{}
	s.vacant = append(s.vacant, column)
	a.refresh()
	if a.views == 0 {
		delete(s.attributes, a.source)
		s.freeMark(a.mark)
		a.stepwise.stopFeeding(a)
		if a.reading != nil {
			delete(s.readings, keyOf(a.reading.path))
			s.freeMark(a.reading.mark)
			s.detach(a.reading)
		}
		if a.literal != nil {
			a.literal.stopFeeding(a)
		}
	}
}
