package language

import "github.com/tidings/tidings/internal/publication"

// BindAlone returns the "variables" and "values" that a match would have if it were made
// of one publication, whether or not that is enough for one. Each is a JSON object, or nil.
// Only the terms that the publication passes bind, and the later of two prevails.
func (p *Pattern) BindAlone(data []byte) (variables, values []byte) {
	if len(p.Variables) == 0 && p.Having == nil {
		return nil, nil
	}
	// Raw JSON keeps a boolean's type and a long number's digits, which a Value loses.
	raw, passed := make([][]byte, len(p.Variables)), false
	for _, f := range p.Filters {
		if !f.Matches(data) {
			continue
		}
		passed = true
		for i := range f.Predicates {
			if q := &f.Predicates[i]; q.Binds() {
				if _, ok := q.Bind(data); ok {
					raw[q.Variable.Index] = q.Path.Single(data)
				}
			}
		}
	}
	for i, name := range p.Variables {
		if raw[i] != nil {
			variables = addMember(variables, name, raw[i])
		}
	}
	if passed && p.Having != nil {
		values = p.measuresAlone(data)
	}
	return variables, values
}

func (p *Pattern) measuresAlone(data []byte) (values []byte) {
	alone := Operands{Variables: make([]publication.Value, len(p.Variables))}
	p.Filters[0].bind(data, alone.Variables)
	for _, m := range p.Having.Measures {
		text := []byte("null")
		if _, one := m.ofNoneAndOne(&alone); one.Kind() != publication.Missing {
			text = one.AppendJSON(nil)
		}
		values = addMember(values, m.String(), text)
	}
	return values
}

// addMember extends a JSON object, or starts one. The name needs no escapes.
func addMember(object []byte, name string, value []byte) []byte {
	if object == nil {
		object = []byte{'{'}
	} else {
		object[len(object)-1] = ','
	}
	return append(append(append(append(append(object, '"'), name...), `":`...), value...), '}')
}
