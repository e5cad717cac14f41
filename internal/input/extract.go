package input

import (
	"errors"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/publication"
)

// An Extractor makes attributes of the named groups of a regular expression.
type Extractor struct {
	expression *regexp.Regexp
	cost       int
}

// ParseExtractor reads an expression in RE2's syntax.
func ParseExtractor(text string) (*Extractor, error) {
	expression, err := regexp.Compile(text)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(expression.SubexpNames(), func(name string) bool { return name != "" }) {
		return nil, errors.New(`the expression has no named group; write one as (?P<level>\w+)`)
	}
	tree, err := syntax.Parse(text, syntax.Perl)
	if err != nil {
		return nil, err
	}
	program, err := syntax.Compile(tree.Simplify())
	if err != nil {
		return nil, err
	}
	// At worst every instruction is live at every byte, with its own copy of the groups.
	return &Extractor{expression, len(program.Inst) * (1 + expression.NumSubexp()/16)}, nil
}

// Cost estimates the most steps that one byte of input takes.
func (e *Extractor) Cost() int { return e.cost }

// find matches the message, which is line[from:]. Failing that it takes a match
// that begins in the header before it and runs on into the message.
func (e *Extractor) find(line string, from int) (text string, groups []int) {
	if groups = e.expression.FindStringSubmatchIndex(line[from:]); groups != nil || from == 0 {
		return line[from:], groups
	}
	if groups = e.expression.FindStringSubmatchIndex(line); groups == nil || groups[1] < from-len(": ") {
		return "", nil
	}
	return line, groups
}

// extract adds the groups to an object. One that has an attribute's name replaces it.
func (o *Options) extract(object []byte, line string, from, number int) []byte {
	text, groups := o.Extract.find(line, from)
	if groups == nil {
		if o.tally.unmatched++; o.tally.unmatched == 1 {
			o.tally.firstUnmatched = number
		}
		return object
	}
	o.tally.matched++
	repeats := false
	for i, name := range o.Extract.expression.SubexpNames() {
		if name == "" || groups[2*i] < 0 || len(object) > publication.MaxBytes {
			continue
		}
		cell := strings.TrimSpace(text[groups[2*i]:groups[2*i+1]])
		if cell == "" {
			continue
		}
		repeats = repeats || publication.Field(object, name) != nil
		if object = object[:len(object)-1]; len(object) > 1 {
			object = append(object, ',')
		}
		object = append(publication.AppendCell(append(publication.AppendString(object, name), ':'), cell), '}')
	}
	if repeats {
		return new(repair).appendLastKeys(nil, object, 1)
	}
	return object
}
