package input

import (
	"bytes"
	"encoding/json"
	"errors"
	"regexp"
	"slices"

	"github.com/tidings/tidings/internal/publication"
)

// appendJSON is publication.AppendJSON, with a slow second try if that is allowed.
func (o *Options) appendJSON(dst, text []byte, line int) ([]byte, error) {
	data, err := publication.AppendJSON(dst, text)
	if err == nil {
		return data, nil
	}
	syntax, ok := errors.AsType[*publication.SyntaxError](err)
	if !ok || !mayRepair.Match(text[syntax.Offset:]) {
		return data, err
	}
	if !o.Lenient {
		if _, still := (&Options{Lenient: true}).appendJSON(nil, text, line); still == nil && o.StrictJSON {
			syntax.Message += " (--lenient mends this)"
		}
		return data, err
	}
	var (
		r       repair
		compact bytes.Buffer
	)
	if other := json.Compact(&compact, r.withNulls(text)); other != nil {
		if r.number == "" {
			return dst, err
		}
		return dst, &publication.SyntaxError{Message: other.Error()}
	}
	if data, err = publication.AppendJSON(dst, r.appendLastKeys(nil, compact.Bytes(), 1)); err != nil {
		if later, ok := errors.AsType[*publication.SyntaxError](err); ok {
			later.Offset = 0 // it is one in the repaired text
		}
		return dst, err
	}
	r.report(o, line)
	return data, nil
}

var (
	// mayRepair finds the text at which the validator stops for a key or a number that is none.
	mayRepair = regexp.MustCompile(`^("|[-+]?(?i:nan|inf))`)
	nonNumber = regexp.MustCompile(`^[-+]?(NaN|nan|Infinity|Inf|inf)\b`)
)

// A repair mends what programs write as JSON, and remembers the first of each fault.
type repair struct {
	number, key string
	repeated    bool
}

func (r *repair) report(o *Options, line int) {
	if r.number != "" && o.first(notedNonNumber) {
		o.note("line %d: %s is not JSON; NaN and Infinity are read as null, here and from here on", line, r.number)
	}
	if r.repeated && o.first(notedRepeat) {
		o.note("line %d: the key %.80q appears twice; the last of a repeated key is kept, here and from here on", line, r.key)
	}
}

func (r *repair) withNulls(text []byte) []byte {
	out, inString := make([]byte, 0, len(text)+8), false
	for i := 0; i < len(text); i++ {
		switch b := text[i]; {
		case inString && b == '\\' && i+1 < len(text):
			out, i = append(out, b), i+1
		case b == '"':
			inString = !inString
		case !inString && (b|0x20 == 'n' || b|0x20 == 'i' || b == '-' || b == '+'):
			if word := nonNumber.Find(text[i:min(i+len("-Infinity "), len(text))]); word != nil {
				if out, i = append(out, "null"...), i+len(word)-1; r.number == "" {
					r.number = string(word)
				}
				continue
			}
		}
		out = append(out, text[i])
	}
	return out
}

// appendLastKeys copies compact JSON without the members that a later one replaces.
func (r *repair) appendLastKeys(dst, value []byte, depth int) []byte {
	if depth > publication.MaxDepth || len(value) == 2 || value[0] != '{' && value[0] != '[' {
		return append(dst, value...)
	}
	mark := value[0]
	if mark == '[' {
		for element := range publication.Elements(value) {
			dst, mark = r.appendLastKeys(append(dst, mark), element, depth+1), ','
		}
		return append(dst, ']')
	}
	members := slices.Collect(publication.Members(value))
	names, last := make([]string, len(members)), make(map[string]int, len(members))
	for i, m := range members {
		if names[i] = view(m.Key); m.Escaped {
			// Unlike ours, this decoder takes half a surrogate pair, which the validator has yet to refuse.
			_ = json.Unmarshal([]byte(`"`+names[i]+`"`), &names[i])
		}
		last[names[i]] = i
	}
	for i, m := range members {
		if last[names[i]] == i {
			dst = append(append(append(dst, mark, '"'), m.Key...), '"', ':')
			dst, mark = r.appendLastKeys(dst, m.Value, depth+1), ','
		} else if !r.repeated {
			r.repeated, r.key = true, string(m.Key)
		}
	}
	return append(dst, '}')
}
