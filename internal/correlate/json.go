package correlate

import (
	"slices"

	"github.com/tidings/tidings/internal/publication"
)

// This file writes the variables of a match.

// appendName begins the next member of a JSON object that is not yet closed.
func appendName(object []byte, name string) []byte {
	if len(object) > 1 {
		object = append(object, ',')
	}
	return append(publication.AppendString(object, name), ':')
}

// variables returns m's variables as a JSON object, or nil.
func (m *match) variables(pl *plan) []byte {
	var buffer [128]byte
	object := buffer[:0]
	for variable, name := range pl.variables {
		if x, number := m.binder(pl, variable); x != nil {
			t := &pl.terms[number]
			values, _ := x.valuesFor(pl, number)
			column := t.column(variable)
			object = appendVariable(appendPlainName(object, name), values[column], &t.binds[column], x.data())
		}
	}
	return slices.Clone(closeObject(object))
}

// appendPlainName begins a member whose name needs no escapes, in an object that closeObject will finish.
func appendPlainName(object []byte, name string) []byte {
	return append(append(append(object, `,"`...), name...), `":`...)
}

// closeObject returns nil for one with no members.
func closeObject(object []byte) []byte {
	if len(object) == 0 {
		return nil
	}
	object[0] = '{'
	return append(object, '}')
}

// appendVariable goes back to the publication where a value has lost something:
// a boolean its type, or a number that is no int64 some of its digits.
func appendVariable(dst []byte, v publication.Value, u *use, data []byte) []byte {
	if _, exact := v.Int(); exact || v.Kind() == publication.Text && v.Text() != "true" && v.Text() != "false" {
		return v.AppendJSON(dst)
	}
	return append(dst, u.Path.Single(data)...)
}
