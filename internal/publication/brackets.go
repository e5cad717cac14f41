package publication

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// A Pair is one [name, value] of bracket text.
type Pair struct {
	Name, Value string
	// Quoted says that Value is text, whatever it looks like.
	Quoted bool
	// Offset is that of the opening bracket.
	Offset int
}

// ParsePairs appends the pairs on one line of bracket text, of which there
// must be at least one, and reports whether a ";" ended them. The pairs share
// the memory of line.
func ParsePairs(dst []Pair, line string) (pairs []Pair, ended bool, err error) {
	for i := skipBlank(line, 0); ; {
		pair, end, err := readPair(line, i)
		if err != nil {
			return dst, false, err
		}
		if !utf8.ValidString(line[i:end]) {
			return dst, false, syntaxError(i, "the pair is not valid UTF-8")
		}
		dst = append(dst, pair)
		if i = skipBlank(line, end); i < len(line) && line[i] == ',' {
			i = skipBlank(line, i+1)
		}
		if i == len(line) || line[i] == ';' {
			return dst, i < len(line), nil
		}
	}
}

func readPair(source string, start int) (Pair, int, error) {
	if !strings.HasPrefix(source[start:], "[") {
		return Pair{}, 0, expected(source, start, `"[" to open a pair like [city, Toronto]`)
	}
	name, quoted, i, err := readItem(source, start+1)
	switch {
	case err != nil:
		return Pair{}, 0, err
	case name == "" && !quoted:
		return Pair{}, 0, expected(source, i, "the name of an attribute")
	case !strings.HasPrefix(source[i:], ","):
		return Pair{}, 0, expected(source, i, `"," and a value after the name`)
	}
	value, quoted, i, err := readItem(source, i+1)
	switch {
	case err != nil:
		return Pair{}, 0, err
	case strings.HasPrefix(source[i:], ","):
		return Pair{}, 0, syntaxError(i, `expected "]": a pair is [name, value], and a value with a comma needs quotes`)
	case !strings.HasPrefix(source[i:], "]"):
		return Pair{}, 0, expected(source, i, `"]" after the value`)
	}
	return Pair{Name: name, Value: value, Quoted: quoted, Offset: start}, i + 1, nil
}

// readItem reads a name or a value, and the white space around it.
func readItem(source string, i int) (text string, quoted bool, end int, err error) {
	if i = skipBlank(source, i); i < len(source) && (source[i] == '\'' || source[i] == '"') {
		if text, end = ReadQuoted(source, i); end < 0 {
			return "", false, 0, syntaxError(i, "the quote is never closed")
		}
		return text, true, skipBlank(source, end), nil
	}
	for end = i; end < len(source) && source[end] != ',' && source[end] != ']'; {
		end++
	}
	return strings.TrimSpace(source[i:end]), false, end, nil
}

func skipBlank(source string, i int) int {
	return len(source) - len(strings.TrimLeftFunc(source[i:], unicode.IsSpace))
}

// AppendPairs appends parsed pairs as validated, compact JSON. It refuses a
// repeated name, and a publication that is too large.
func AppendPairs(dst []byte, pairs []Pair) ([]byte, error) {
	out := append(dst, '{')
	for i, pair := range pairs {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(AppendString(out, pair.Name), ':')
		if pair.Quoted {
			out = AppendString(out, pair.Value)
		} else {
			out = AppendUnquoted(out, pair.Value)
		}
		if len(out)-len(dst) >= MaxBytes {
			return dst, ErrTooLarge
		}
	}
	if i := firstRepeat(pairs); i >= 0 {
		return dst, repeated(pairs[i].Offset, pairs[i].Name)
	}
	return append(out, '}'), nil
}

// firstRepeat returns the index of the first pair with an earlier one's name, or -1.
func firstRepeat(pairs []Pair) int {
	const fewPairs = 16
	if len(pairs) <= fewPairs {
		for i := range pairs {
			for j := range i {
				if pairs[i].Name == pairs[j].Name {
					return i
				}
			}
		}
		return -1
	}
	seen := make(map[string]bool, len(pairs))
	for i, pair := range pairs {
		if seen[pair.Name] {
			return i
		}
		seen[pair.Name] = true
	}
	return -1
}
