package language

import (
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/tidings/tidings/internal/publication"
)

// String returns text that parses to the same pattern.
func (p *Pattern) String() string {
	w := printer{pattern: p}
	if p.Root.Kind == NodeFilter {
		w.filter(p.Filters[0])
	} else {
		w.node(p.Root)
	}
	w.options()
	if w.tooDeep || w.brackets > MaxPredicates || w.text.Len() > MaxTextBytes {
		// What printing adds, such as spaces and braces, would break a limit.
		return p.source
	}
	return w.text.String()
}

// String returns the filter as it is written.
func (f *Filter) String() string {
	var w printer
	w.filter(f)
	return w.text.String()
}

// String returns the predicate as it is written.
func (p *Predicate) String() string {
	var w printer
	w.predicate(p)
	return w.text.String()
}

type printer struct {
	pattern  *Pattern
	text     strings.Builder
	depth    int
	brackets int
	tooDeep  bool
	counted  bool // a count has been printed, and implies "once"
}

func (w *printer) write(parts ...string) {
	for _, part := range parts {
		w.text.WriteString(part)
	}
}

func (w *printer) braced(inner func()) {
	w.depth++
	w.tooDeep = w.tooDeep || w.depth > MaxBraceDepth
	w.write("{")
	inner()
	w.write("}")
	w.depth--
}

var joiners = [...]string{NodeOr: " || ", NodeAnd: " && ", NodeSequence: " -> "}

func (w *printer) node(n *Node) {
	switch n.Kind {
	case NodeFilter:
		w.filter(w.pattern.Filters[n.Term])
	case NodeNot:
		w.write("!")
		w.term(n.Children[0])
	case NodeRepeat:
		w.term(n.Children[0])
		w.write(" * ", strconv.Itoa(n.Count))
		w.counted = true
	default:
		for i, child := range n.Children {
			if i > 0 {
				w.write(joiners[n.Kind])
			}
			if child.Kind == NodeNot || child.Kind == NodeRepeat {
				w.node(child)
			} else {
				w.term(child)
			}
		}
	}
}

// term writes a node in braces, unless it is one group and so has its own.
func (w *printer) term(n *Node) {
	if n.Kind == NodeFilter {
		if f := w.pattern.Filters[n.Term]; isChoice(f.Predicates) && !f.hasRange() {
			w.filter(f)
			return
		}
	}
	w.braced(func() { w.node(n) })
}

func (w *printer) filter(f *Filter) {
	w.predicates(f.Predicates)
	w.bound("_start_time", f.Start)
	w.bound("_end_time", f.End)
}

func (w *printer) bound(name string, b Bound) {
	var value string
	switch b.Kind {
	case BoundUnset:
		return
	case BoundEarliest:
		value = "earliest"
	case BoundInstant:
		value = time.Unix(0, b.Nanos).UTC().Format(time.RFC3339Nano)
	case BoundRelative:
		value = publication.FormatDuration(time.Duration(b.Nanos))
	}
	w.write("[", name, ", eq, ", value, "]")
	w.brackets++
}

func (w *printer) predicates(list []Predicate) {
	for i := range list {
		w.predicate(&list[i])
	}
}

func (w *printer) group(p *Predicate) {
	if p.Negated {
		if text := w.text.String(); strings.HasSuffix(text, "]") || strings.HasSuffix(text, "}") {
			w.write(" ")
		}
		w.write("not ")
	}
	w.braced(func() {
		for i, row := range p.Branches() {
			if i > 0 {
				w.write(" || ")
			}
			w.predicates(row)
		}
	})
}

func (w *printer) predicate(p *Predicate) {
	if p.Op == OpGroup {
		w.group(p)
		return
	}
	w.brackets++
	w.write("[", p.Path.String(), ", ")
	switch {
	case p.Negated && p.Op == OpEq:
		w.write("neq")
	case p.Negated:
		w.write("not ", p.Op.String())
	default:
		w.write(p.Op.String())
	}
	if p.Op != OpPresent && p.Op != OpAbsent {
		w.write(", ")
		w.operand(p)
	}
	w.write("]")
}

func (w *printer) operand(p *Predicate) {
	switch {
	case p.Expression != nil && p.Expression.Kind == ExprVariable:
		w.write("(", p.Variable.String(), ")") // alone, it would bind
	case p.Expression != nil:
		w.write(p.Expression.String())
	case p.Choices() != nil:
		separator := "("
		for _, item := range p.Choices() {
			w.write(separator, constantText(item.Operand))
			separator = ", "
		}
		if len(p.Choices()) == 1 {
			w.write(",")
		}
		w.write(")")
	case p.Variable != nil:
		w.write(p.Variable.String())
	case p.Op == OpHas:
		w.braced(func() { w.predicates(p.Nested()) })
	case p.Op == OpIn:
		separator := "("
		for _, item := range p.List() {
			w.write(separator, constantText(item))
			separator = ", "
		}
		w.write(")")
	default:
		w.write(constantText(p.Operand))
	}
}

// constantText writes a value, in quotes unless it is plainly a word.
func constantText(v publication.Value) string {
	if v.Kind() != publication.Text {
		return v.String()
	}
	text := v.Text()
	unusual := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-.:/@", r)
	}
	if text == "" || strings.ContainsFunc(text, unusual) || publication.Unquoted(text) != v {
		return publication.Quote(text)
	}
	return text
}

func (w *printer) options() {
	p := w.pattern
	if p.Having != nil {
		w.write(" having ", p.Having.Condition.String())
		w.per(p.Having.Per)
	}
	if p.Within > 0 {
		w.write(" within ", publication.FormatDuration(p.Within))
	}
	if p.Once && !w.counted {
		w.write(" once")
	}
	if p.Quiet > 0 {
		w.write(" quiet ", publication.FormatDuration(p.Quiet))
	}
	w.per(p.Per)
	if p.By == nil {
		return
	}
	w.write(" ")
	w.clock()
	if p.By.Late != DefaultLate {
		w.write(" late ", publication.FormatDuration(p.By.Late))
	}
	if p.By.Idle == Never {
		w.write(" idle never")
	} else if p.By.Idle != DefaultIdle {
		w.write(" idle ", publication.FormatDuration(p.By.Idle))
	}
}

func (w *printer) clock() {
	w.write("by ", w.pattern.By.Path.String())
	w.per(w.pattern.By.Per)
}

// ByWithLate returns the "by" option of a pattern that has one, with another "late".
func (p *Pattern) ByWithLate(late time.Duration) string {
	w := printer{pattern: p}
	w.clock()
	w.write(" late ", publication.FormatDuration(late))
	return w.text.String()
}

func (w *printer) per(variables []int) {
	separator := " per $"
	for _, variable := range variables {
		w.write(separator, w.pattern.Variables[variable])
		separator = ", $"
	}
}
