package correlate

import (
	"unique"

	"github.com/tidings/tidings/internal/bodies"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/publication"
)

// maxLookups bounds an Input's memory of paths, which is searched in line.
const maxLookups = 16

// An Input is one publication, shared by all the engines that it is offered
// to. It remembers the values that they looked up, and the one copy of the
// publication that they retain.
type Input struct {
	event   publication.Event
	body    []byte // the private copy of Data then Origin, once there is one
	lookups []lookup
	ownTime timeLookup
	// asked is set once an engine has taken values, timed once ownTime is this publication's, and last by MarkLast.
	asked, timed, last bool
	// variables is working memory.
	variables []publication.Value
}

type lookup struct {
	path  unique.Handle[string]
	value publication.Value
}

// Reset makes in stand for e, whose bytes must stay as they are until the last
// Offer of in has returned.
func (in *Input) Reset(e publication.Event) {
	// Field by field, as a whole struct costs far more while the collector runs.
	in.event.Position, in.event.Time, in.event.Data, in.event.Origin = e.Position, e.Time, e.Data, e.Origin
	in.body, in.lookups, in.asked, in.timed, in.last = nil, in.lookups[:0], false, false, false
}

// MarkLast says that only one more engine will be offered it.
func (in *Input) MarkLast() { in.last = true }

// resetTo makes in stand for a publication that is already retained.
func (in *Input) resetTo(x *entry) {
	in.Reset(x.event())
	in.body = x.body
}

// retain moves the publication to memory that engines may keep, along with some values that were read from it.
func (in *Input) retain(pool *bodies.Pool, values []publication.Value) []byte {
	if in.body == nil {
		borrowed := in.event.Data
		in.body = pool.Share(&in.event).Bytes
		in.event.Data, in.lookups = in.body[:len(borrowed)], in.lookups[:0]
		for i := range values {
			values[i].Move(borrowed, in.body)
		}
	}
	return in.body
}

// single returns the one value at a use's path. It is missing if there is none
// or an array is in the way.
func (in *Input) single(u *use) publication.Value {
	for i := range in.lookups {
		if in.lookups[i].path == u.path {
			return in.lookups[i].value
		}
	}
	value := u.single(in.event.Data)
	in.lookups = append(in.lookups[:min(len(in.lookups), maxLookups-1)], lookup{u.path, value})
	return value
}

// several stands for the values of a compared attribute that lie in arrays.
var several = publication.ValueOf([]byte("[]"))

// appendValues appends what a term's variable predicates need of the
// publication, or reports that they can never hold for it.
func (in *Input) appendValues(dst []publication.Value, t *term) ([]publication.Value, bool) {
	start, first := len(dst), !in.asked
	in.asked = true
	for i := range t.binds {
		var value publication.Value
		if u := &t.binds[i]; first && u.needle != "" {
			value = u.single(in.event.Data) // most go to one engine, and remembering costs as much
		} else {
			value = in.single(u)
		}
		if !t.binds[i].Variable.Type.Admits(value) {
			return dst[:start], false
		}
		dst = append(dst, value)
	}
	for _, p := range t.inner {
		if !p.HoldsWith(in.event.Data, in.innerOperand(p, t, dst[start:])) {
			return dst[:start], false
		}
	}
	for i := range t.tests {
		value := in.single(&t.tests[i])
		if value.Kind() == publication.Missing && hasValues(t.tests[i].Path, in.event.Data) {
			value = several
		} else if value.Kind() != publication.Number && value.Kind() != publication.Text {
			return dst[:start], false
		}
		dst = append(dst, value)
	}
	return dst, true
}

// innerOperand is for a predicate whose own term binds its variables.
func (in *Input) innerOperand(p *language.Predicate, t *term, values []publication.Value) publication.Value {
	if p.Expression == nil {
		return values[t.column(p.Variable.Index)]
	}
	for i, u := range t.binds {
		for len(in.variables) <= u.variable {
			in.variables = append(in.variables, publication.Value{})
		}
		in.variables[u.variable] = values[i]
	}
	return p.OperandWith(in.variables)
}

func hasValues(path publication.Path, data []byte) (found bool) {
	path.Values(data, func([]byte) bool {
		found = true
		return false
	})
	return found
}
