package publication

import (
	"strings"
	"unicode"
)

// A Path names values inside an object.
type Path struct {
	// Steps are the keys to follow, one object at a time. There is at least one,
	// unless there is a Reading instead.
	Steps   []string
	Reading *Reading
	// Literal is the whole name, dots included, if it has several steps and
	// none was quoted, or is a reading. Where the object has that very key, the
	// rest is ignored.
	Literal string
}

// DottedPath returns the path of a name written without quotes.
func DottedPath(name string) Path {
	if !strings.Contains(name, ".") {
		return Path{Steps: []string{name}}
	}
	return Path{Steps: strings.Split(name, "."), Literal: name}
}

// start returns where the walk begins, and the steps that are left.
func (p Path) start(object []byte) (raw []byte, steps []string) {
	if raw := p.literal(object); raw != nil {
		return raw, nil
	}
	return object, p.Steps
}

func (p Path) literal(object []byte) []byte {
	if p.Literal == "" || object[0] != '{' {
		return nil
	}
	return Field(object, p.Literal)
}

func (p Path) each(object []byte, openLast bool, yield func(raw []byte) bool) {
	if p.Reading != nil && p.literal(object) == nil {
		p.Reading.each(object, openLast, yield)
		return
	}
	raw, steps := p.start(object)
	walk(raw, steps, openLast, yield)
}

// Values calls yield with the JSON of each value at the path, until it returns
// false. Arrays are opened at any depth, on the way and at the end.
func (p Path) Values(object []byte, yield func(raw []byte) bool) { p.each(object, true, yield) }

// Attributes is like Values, but leaves an array at the end of the path whole.
func (p Path) Attributes(object []byte, yield func(raw []byte) bool) { p.each(object, false, yield) }

func walk(raw []byte, steps []string, openLast bool, yield func([]byte) bool) bool {
	for len(steps) > 0 && raw[0] == '{' {
		if raw = Field(raw, steps[0]); raw == nil {
			return true
		}
		steps = steps[1:]
	}
	if raw[0] != '[' || len(steps) == 0 && !openLast {
		return len(steps) > 0 || yield(raw)
	}
	for element := range Elements(raw) {
		if !walk(element, steps, openLast, yield) {
			return false
		}
	}
	return true
}

// Single returns the JSON of the value at the path. It returns nil if there is
// none, or if an array lies on the way or at the end.
func (p Path) Single(object []byte) []byte {
	if raw := p.whole(object); raw != nil && raw[0] != '[' {
		return raw
	}
	return nil
}

// whole is Single, but allows an array at the end.
func (p Path) whole(object []byte) []byte {
	if p.Reading != nil && p.literal(object) == nil {
		return p.Reading.whole(object)
	}
	raw, steps := p.start(object)
	for _, step := range steps {
		if raw[0] != '{' {
			return nil
		}
		if raw = Field(raw, step); raw == nil {
			return nil
		}
	}
	return raw
}

// String returns the path as a filter writes it. Two paths with the same text
// mean the same, unless they are readings and only one has a Literal.
func (p Path) String() string {
	if p.Reading != nil {
		return p.Reading.Text
	}
	if p.Literal != "" {
		return p.Literal
	}
	if len(p.Steps) == 1 && isBareStep(p.Steps[0]) {
		return p.Steps[0]
	}
	steps := make([]string, len(p.Steps))
	for i, step := range p.Steps {
		// Quoting the last step says that there is no literal key to try.
		if steps[i] = step; i == len(steps)-1 || !isBareStep(step) {
			steps[i] = Quote(step)
		}
	}
	return strings.Join(steps, ".")
}

// isBareStep is true of keys that need no quotes anywhere in a subscription.
func isBareStep(key string) bool {
	switch key {
	case "", "_start_time", "_end_time", "_query_id":
		return false
	}
	return !strings.ContainsFunc(key, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-:/@", r)
	})
}

// Quote returns text in the quotes of filters and bracket text.
func Quote(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
