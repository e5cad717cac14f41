package access

import (
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/publication"
)

// A trail leads from the top of a publication to all that a name could mean,
// however it is spelt. That of lower(json(a.b).c) is: a.b, json, c, lower.
type trail []stage

// A stage is a dotted name, or else a reading of the one key readingInput.
type stage struct {
	name    string
	reading *publication.Reading
}

const readingInput = "v"

// then returns a longer trail, and leaves t as it is.
func (t trail) then(path publication.Path) trail {
	r := path.Reading
	switch {
	case r == nil:
		name := strings.Join(path.Steps, ".")
		if last := len(t) - 1; last >= 0 && t[last].reading == nil {
			t, name = t[:last], t[last].name+"."+name
		}
		return append(slices.Clip(t), stage{name: name})
	case r.Kind == publication.ReadEverything:
		return append(slices.Clip(t), stage{reading: r})
	case r.Kind == publication.ReadFirst:
		// Other filters see the values after the first, so those must pass too.
		return t.then(r.Of)
	}
	alone := *r
	alone.Of, alone.Inside = publication.Path{Steps: []string{readingInput}}, nil
	if t = append(t.then(r.Of), stage{reading: &alone}); r.Inside != nil {
		return t.then(*r.Inside)
	}
	return t
}

// every tests each attribute at the end of the trail, which may be an array.
// For a value that a reading on the way cannot read, it tests nil.
func (t trail) every(raw []byte, passes func(attribute []byte) bool) bool {
	if len(t) == 0 || raw == nil {
		return passes(raw)
	}
	next := func(raw []byte) bool { return t[1:].every(raw, passes) }
	switch r := t[0].reading; {
	case r == nil:
		return everyAttribute(raw, t[0].name, len(t) > 1 && t[1].readsEverything(), next)
	case r.Kind == publication.ReadEverything:
		passed := true
		publication.Path{Reading: r}.Values(raw, func(raw []byte) bool {
			passed = next(raw)
			return passed
		})
		return passed
	case r.Kind == publication.ReadLength: // it does not open an array
		return next(read(r, raw))
	default:
		return everyValue(raw, func(raw []byte) bool { return next(read(r, raw)) })
	}
}

func (s stage) readsEverything() bool {
	return s.reading != nil && s.reading.Kind == publication.ReadEverything
}

// read returns what a stage's reading makes of one value, or nil.
func read(r *publication.Reading, raw []byte) (result []byte) {
	object := slices.Concat([]byte(`{"`+readingInput+`":`), raw, []byte("}"))
	publication.Path{Reading: r}.Attributes(object, func(raw []byte) bool {
		result = raw
		return false
	})
	return result
}

// everyValue opens arrays at any depth.
func everyValue(raw []byte, passes func([]byte) bool) bool {
	if raw[0] != '[' {
		return passes(raw)
	}
	for element := range publication.Elements(raw) {
		if !everyValue(element, passes) {
			return false
		}
	}
	return true
}

// everyAttribute tests whatever any filter could reach under a dotted name.
// With quotes and "has", a.b.c can be read as {"a": {"b.c": …}}, as
// {"a.b": {"c": …}} and so on, so each dot is tried both as a step and as part of a key.
// With below, so are the keys that go on past the name, such as "a.b.c.d".
func everyAttribute(raw []byte, name string, below bool, passes func([]byte) bool) bool {
	switch raw[0] {
	case '[':
		for element := range publication.Elements(raw) {
			if !everyAttribute(element, name, below, passes) {
				return false
			}
		}
	case '{':
		for m := range publication.Members(raw) {
			key := m.Key
			if m.Escaped {
				key = publication.AppendDecoded(nil, key)
			}
			if below && len(key) > len(name) && key[len(name)] == '.' && string(key[:len(name)]) == name && !passes(m.Value) {
				return false
			}
			if len(key) > len(name) || string(key) != name[:len(key)] {
				continue
			}
			rest := name[len(key):]
			if rest == "" && !passes(m.Value) || rest != "" && rest[0] == '.' && !everyAttribute(m.Value, rest[1:], below, passes) {
				return false
			}
		}
	}
	return true
}
