package rulefile

import (
	"encoding/json"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/limit"
	"github.com/tidings/tidings/internal/subscription"
	"github.com/tidings/tidings/internal/template"
)

// A rule's fields are found in the client's types, so the file gains what the API gains.

func fieldNames(wire reflect.Type) (names []string) {
	for f := range wire.Fields() {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		names = append(names, name)
	}
	return names
}

// field sets the field of a struct that a member names. parent is the path to it, with its dot.
func (r *reader) field(in reflect.Value, m member, parent string) {
	known := fieldNames(in.Type())
	if i := slices.Index(known, m.name); i < 0 {
		r.unknown(m, parent, known)
	} else if !isNull(m.value) {
		r.value(in.Field(i), m.value, parent+m.name)
	}
}

func (r *reader) value(into reflect.Value, n *yaml.Node, path string) {
	what, expand := strconv.Quote(path), asWritten
	if strings.HasPrefix(path, "consumer.") {
		expand = r.expand
	}
	switch target := into.Addr().Interface().(type) {
	case *client.Labels:
		*target = r.labels(n)
	case *client.Headers:
		*target = r.headers(n)
	case *client.Template:
		*target = client.Template(r.appendJSON(nil, n, expand))
		// It is checked as written, so that no error repeats a value from the environment.
		if _, err := template.Parse(string(r.appendJSON(nil, n, withoutVariables))); err != nil {
			r.fail(n, "consumer.%v", err)
		}
	case *float64:
		var err error
		if *target, err = strconv.ParseFloat(expand(n), 64); err != nil || *target < 0 || math.IsNaN(*target) || math.IsInf(*target, 0) {
			r.fail(n, "%s must be a number, 0 or more", what)
		}
	case *client.Level:
		_, err := subscription.ParseLevel(r.text(n, what))
		r.check(n, err)
		*target = client.Level(n.Value)
	case *string:
		// To the client, an empty one would be one that is left out.
		if r.text(n, what) == "" && path != "description" {
			r.fail(n, "%s must not be empty", what)
		}
		*target = expand(n)
	case *int:
		var err error
		if *target, err = strconv.Atoi(expand(n)); err != nil || *target < 0 {
			r.fail(n, "%s must be a whole number, 0 or more", what)
		}
	case *int64:
		var err error
		if *target, err = limit.ParseBytes(expand(n)); err != nil {
			r.fail(n, "%s must be a number of bytes, or a size such as 64MiB", what)
		}
	default:
		if _, decodes := target.(json.Unmarshaler); into.Kind() == reflect.Struct && !decodes {
			for _, m := range r.members(n, what) {
				r.field(into, m, path+".")
			}
		} else if json.Unmarshal(r.appendJSON(nil, n, expand), target) != nil {
			r.fail(n, "%s has the wrong kind of value", what)
		}
	}
}

func (r *reader) labels(n *yaml.Node) client.Labels {
	values := map[string]string{}
	for _, m := range r.members(n, `"labels"`) {
		if isOmitted(m.value) {
			r.fail(m.key, `the label %.80q has no value; put a space after a colon, text with a comma in quotes, or write ""`, m.name)
		}
		values[m.name] = r.text(m.value, "a label's value")
		r.check(m.key, subscription.CheckLabel(m.name, values[m.name]))
	}
	_, err := subscription.NewLabels(values)
	r.check(n, err)
	return client.NewLabels(values)
}

// headers takes each value as text, whatever it looks like.
func (r *reader) headers(n *yaml.Node) client.Headers {
	values := map[string]string{}
	for _, m := range r.members(n, `"consumer.headers"`) {
		if isNull(m.value) { // its name is not repeated: in {Key:secret}, that is all of it
			r.fail(m.key, `a header has no value; put a space after a colon, text with a comma in quotes, or write ""`)
		}
		r.text(m.value, "a header's value")
		values[m.name] = r.expand(m.value)
	}
	return client.NewHeaders(values)
}

var reference = regexp.MustCompile(`\$\{\{|\$\$\{|\$\{([A-Za-z_]\w*\})?`)

// withoutVariables puts as many x's in the place of each ${NAME}.
func withoutVariables(n *yaml.Node) string {
	return reference.ReplaceAllStringFunc(n.Value, func(found string) string {
		if strings.HasSuffix(found, "}") {
			return strings.Repeat("x", len(found))
		}
		return found
	})
}

// expand replaces each ${NAME} in a scalar. That comes after parsing, so a value
// cannot change the file's structure, and is not itself expanded.
func (r *reader) expand(n *yaml.Node) string {
	return reference.ReplaceAllStringFunc(n.Value, func(found string) string {
		switch found {
		case "${{": // a dollar sign, and then a template's placeholder
			return found
		case "$${":
			return "${"
		case "${":
			r.fail(n, "write a variable as ${NAME}, with letters, digits and _, or write $${ for the text ${")
			return ""
		}
		name := found[len("${") : len(found)-len("}")]
		value, set := r.options.LookupEnv(name)
		if !set {
			r.fail(n, "the environment variable %s is not set", name)
		} else if value == "" { // as CI leaves a secret that it lacks
			r.fail(n, "the environment variable %s is empty", name)
		}
		return value
	})
}
