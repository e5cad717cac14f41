package index

import (
	"strings"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/regex"
)

// About what each thing takes in an index, besides its text.
const (
	filterBytes, predicateBytes, itemBytes, rowBytes = 96, 48, 96, 192
	nameBytes, attributeBytes, readingBytes          = 256, 320, 768
	literalBytes, operandBytes                       = 160, 320
	// An expression has a literal for every few bytes at worst.
	expressionBytesPerByte = 32
)

// A Sizer estimates the memory that filters would take in an index, which can be a hundred times their
// text. It counts once what they share. A nil one counts each filter as if it were alone.
// The excess of a costly regular expression is left out, since parsing has taken that already.
type Sizer struct{ seen map[string]struct{} }

// Bytes returns what a pattern's filters add to those that the Sizer has had.
func (z *Sizer) Bytes(p *language.Pattern) (bytes int) {
	for _, f := range p.Filters {
		bytes += filterBytes + z.row(f.Predicates)
	}
	return bytes
}

func (z *Sizer) row(predicates []language.Predicate) (bytes int) {
	for i := range predicates {
		switch p := &predicates[i]; p.Op {
		case language.OpGroup:
			for _, row := range p.Branches() {
				bytes += rowBytes + z.row(row)
			}
		case language.OpHas:
			// It is kept as parsed, and what it implies is indexed under names that z cannot tell apart.
			bytes += z.path(p.Path) + operandBytes + keptBytes(p.Nested()) + (*Sizer)(nil).row(p.Nested())
		default:
			bytes += predicateBytes + z.path(p.Path) + z.operand(p)
		}
	}
	return bytes
}

func (z *Sizer) operand(p *language.Predicate) (bytes int) {
	if choices := p.Choices(); choices != nil {
		for i := range choices {
			bytes += itemBytes + z.operand(&choices[i])
		}
		return bytes
	}
	text := textOf(p.Operand)
	switch {
	case p.Variable != nil:
		return 0
	case p.Op == language.OpIn:
		each := entryBytes
		if p.Negated { // its items have no entries in the tree
			each = predicateBytes
		}
		for _, item := range p.List() {
			bytes += each + len(textOf(item))
		}
		return bytes
	case p.Op == language.OpMatches || p.Op == language.OpLike:
		if z.isNew(text) {
			return operandBytes + expressionBytesPerByte*len(text)
		}
		return literalBytes
	case p.Op == language.OpContains || p.Op == language.OpPrefix || p.Op == language.OpSuffix:
		return literalBytes + 2*len(text)
	case p.Op == language.OpTopic:
		return literalBytes*strings.Count(text, "/") + 2*len(text)
	}
	return len(text)
}

func textOf(v publication.Value) string {
	if v.Kind() != publication.Text {
		return ""
	}
	return v.Text()
}

func (z *Sizer) path(p publication.Path) (bytes int) {
	if r := p.Reading; r != nil {
		if !z.isNew(r.Text) {
			return 0
		}
		if bytes = readingBytes + nameBytes + attributeBytes + z.path(r.Of); r.Inside != nil {
			bytes += (*Sizer)(nil).path(*r.Inside)
		}
		if r.Expression != nil {
			bytes += regex.OrdinaryBytes(r.Expression.String())
		}
		return bytes
	}
	whole := p.Literal
	if whole == "" {
		whole = strings.Join(p.Steps, "'.'")
	}
	if !z.isNew(whole) {
		return 0
	}
	names := len(p.Steps)
	if p.Literal != "" {
		names++
	}
	return attributeBytes + names*nameBytes + 2*len(whole)
}

// keptBytes is for predicates that an index keeps in their parsed form.
func keptBytes(predicates []language.Predicate) (bytes int) {
	for i := range predicates {
		switch p := &predicates[i]; {
		case p.Op == language.OpGroup:
			for _, row := range p.Branches() {
				bytes += keptBytes(row)
			}
		case p.Op == language.OpHas:
			bytes += keptBytes(p.Nested())
		case p.Choices() != nil:
			bytes += keptBytes(p.Choices())
		case p.Op == language.OpMatches && p.Variable == nil:
			bytes += regex.OrdinaryBytes(p.Regexp().String())
		default:
			bytes += (*Sizer)(nil).operand(p)
		}
		if bytes += operandBytes; predicates[i].Path.Reading != nil {
			bytes += (*Sizer)(nil).path(predicates[i].Path)
		}
	}
	return bytes
}

func (z *Sizer) isNew(text string) bool {
	if z == nil {
		return true
	}
	if _, seen := z.seen[text]; seen {
		return false
	}
	if z.seen == nil {
		z.seen = map[string]struct{}{}
	}
	z.seen[text] = struct{}{}
	return true
}
