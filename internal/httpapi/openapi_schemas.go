package httpapi

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// A use is where a wire type travels. One type may have a schema for each, as a reply
// has fields that a request may leave out, and only a patch has null for "remove".
type use string

// Each is what ends the name of a schema whose type has an earlier use too.
const (
	inReply   use = ""
	inRequest use = "Input"
	inPatch   use = "Patch"
)

type usedType struct {
	reflect.Type
	use
}

// A describer derives schemas from the wire types, and names one for each struct.
// jsonschema.For would name none, and let every list and every pointer be null.
type describer struct {
	schemas map[string]*jsonschema.Schema
	names   map[usedType]string
}

func newDescriber(routes []route) *describer {
	d := &describer{schemas: map[string]*jsonschema.Schema{}, names: map[usedType]string{}}
	for _, r := range routes { // so that the plain names go to replies
		d.content(r.reply, inReply)
	}
	return d
}

// anyOf stands in a route for a body that is one of several wire types.
type anyOf []any

func (d *describer) schemaOf(wire any, u use) *jsonschema.Schema {
	choices, ok := wire.(anyOf)
	if !ok {
		return d.derive(reflect.TypeOf(wire), u)
	}
	schema := new(jsonschema.Schema)
	for _, choice := range choices {
		schema.OneOf = append(schema.OneOf, d.schemaOf(choice, u))
	}
	return schema
}

// derive returns a schema that the caller may change, though not its parts.
func (d *describer) derive(t reflect.Type, u use) *jsonschema.Schema {
	if schema := valueSchemas[t]; schema != nil {
		return new(*schema)
	}
	switch t.Kind() {
	case reflect.Pointer:
		return d.derive(t.Elem(), u)
	case reflect.Struct:
		return &jsonschema.Schema{Ref: "#/components/schemas/" + d.define(t, u)}
	case reflect.Slice:
		return &jsonschema.Schema{Type: "array", Items: d.derive(t.Elem(), u)}
	case reflect.Map:
		return &jsonschema.Schema{Type: "object", AdditionalProperties: d.derive(t.Elem(), u)}
	case reflect.Interface:
		return new(jsonschema.Schema)
	case reflect.String:
		return &jsonschema.Schema{Type: "string"}
	case reflect.Bool:
		return &jsonschema.Schema{Type: "boolean"}
	case reflect.Float64:
		return &jsonschema.Schema{Type: "number"}
	case reflect.Int64, reflect.Uint64, reflect.Uint32:
		return &jsonschema.Schema{Type: "integer", Format: "int64"}
	default:
		return &jsonschema.Schema{Type: "integer"}
	}
}

// define adds a struct's schema to the components, and returns its name there.
func (d *describer) define(t reflect.Type, u use) string {
	name, defined := d.names[usedType{t, u}]
	if defined {
		return name
	}
	if name = strings.ToUpper(t.Name()[:1]) + t.Name()[1:]; d.schemas[name] != nil {
		name += string(u)
	}
	d.names[usedType{t, u}], d.schemas[name] = name, new(jsonschema.Schema)
	d.schemas[name] = d.spellOut(reflect.Zero(t).Interface(), u)
	return name
}

// spellOut lists the fields of a struct. It allows others, as replies may gain some.
func (d *describer) spellOut(wire any, u use) *jsonschema.Schema {
	schema := &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{}}
	d.addFields(schema, reflect.TypeOf(wire), u)
	d.refine(schema, wire, u)
	if u == inPatch {
		allowNull(schema, slices.DeleteFunc(slices.Clone(schema.PropertyOrder), func(name string) bool {
			_, whole := wire.(subscriptionPatch)
			return whole && name == "filter" // the one field with no default
		})...)
	}
	return schema
}

// addFields requires those that Go always writes.
func (d *describer) addFields(schema *jsonschema.Schema, t reflect.Type, u use) {
	for f := range t.Fields() {
		name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		if f.Anonymous {
			d.addFields(schema, f.Type, u)
		} else if name != "-" {
			schema.Properties[name], schema.PropertyOrder = d.derive(f.Type, u), append(schema.PropertyOrder, name)
			if options == "" {
				require(schema, name)
			}
			if options == "" && f.Type.Kind() == reflect.Pointer {
				allowNull(schema, name)
			}
		}
	}
}

func require(schema *jsonschema.Schema, names ...string) {
	schema.Required = append(schema.Required, names...)
}

func omit(schema *jsonschema.Schema, names ...string) {
	omitted := func(name string) bool { return slices.Contains(names, name) }
	maps.DeleteFunc(schema.Properties, func(name string, _ *jsonschema.Schema) bool { return omitted(name) })
	schema.Required, schema.PropertyOrder = slices.DeleteFunc(schema.Required, omitted), slices.DeleteFunc(schema.PropertyOrder, omitted)
}

// allowNull lets some fields be null, and the values of those that are maps.
func allowNull(schema *jsonschema.Schema, names ...string) {
	for _, name := range names {
		schema.Properties[name] = orNull(*schema.Properties[name])
	}
}

func orNull(s jsonschema.Schema) *jsonschema.Schema {
	if s.AdditionalProperties != nil {
		s.AdditionalProperties = orNull(*s.AdditionalProperties)
	}
	if s.Enum != nil {
		s.Enum = append(slices.Clip(s.Enum), nil)
	}
	switch {
	case s.Ref != "":
		return &jsonschema.Schema{OneOf: []*jsonschema.Schema{&s, {Type: "null"}}}
	case s.Type != "":
		s.Type, s.Types = "", []string{s.Type, "null"}
	case s.Types != nil:
		s.Types = append(slices.Clip(s.Types), "null")
	}
	return &s
}

// oneOf returns the schema of a text that is one of these.
func oneOf[T ~string](values ...T) *jsonschema.Schema {
	schema := &jsonschema.Schema{Type: "string"}
	for _, value := range values {
		schema.Enum = append(schema.Enum, value)
	}
	return schema
}
