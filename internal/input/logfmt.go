package input

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/tidings/tidings/internal/publication"
)

// logfmtFormat reads key=value pairs. A value in quotes is text, any other is
// typed like a cell, and a key that stands alone is true.
type logfmtFormat struct {
	options *Options
	keys    []string
	value   []byte
	// certain says that the last line could hardly be anything else.
	certain bool
}

// fewKeys is how many keys are compared with one another, which is quicker than a map.
const fewKeys = 64

func (f *logfmtFormat) appendLine(dst []byte, line string, number int) ([]byte, error) {
	data, mayRepeat, ok := f.scan(dst, line)
	if !ok {
		return nil, fmt.Errorf("expected key=value pairs, found %.40q", line)
	}
	if !mayRepeat {
		return data, nil
	}
	var r repair
	data = r.appendLastKeys(nil, closeObject(data), 1)
	r.report(f.options, number)
	data[0] = ','
	return data[:len(data)-1], nil
}

func (f *logfmtFormat) scan(dst []byte, text string) (data []byte, mayRepeat, ok bool) {
	pairs, bare, listed, startsBare := 0, 0, 0, false
	for f.keys = f.keys[:0]; ; {
		for text != "" && isSpace(text[0]) {
			text = text[1:]
		}
		if text == "" {
			break
		}
		n := 0
		for n < len(text) && text[n] > ' ' && text[n] != '=' && text[n] != '"' {
			n++
		}
		if n == 0 || n < len(text) && text[n] == '"' {
			return nil, false, false
		}
		key := text[:n]
		if mayRepeat = mayRepeat || len(f.keys) == fewKeys || slices.Contains(f.keys, key); !mayRepeat {
			f.keys = append(f.keys, key)
		}
		if dst, text = appendKey(dst, key), text[n:]; !strings.HasPrefix(text, "=") {
			if !isLetter(key[0]) && pairs == 0 { // a time or a level before the pairs
				return nil, false, false
			}
			dst, bare, startsBare = append(dst, "true"...), bare+1, startsBare || pairs == 0
			continue
		}
		if dst, text, ok = f.appendValue(dst, text[1:]); !ok {
			return nil, false, false
		}
		if pairs++; dst[len(dst)-1] == '"' && (dst[len(dst)-2] == ',' || dst[len(dst)-2] == ';') {
			listed++
		}
	}
	// Prose has the odd equals sign too, and "a=1, b=2" is a list.
	f.certain = pairs > 1 && bare <= pairs && listed < pairs-1 && isKeyLike(f.keys[0]) && (!startsBare || !isLevel(f.keys[0]) && bare == 1)
	return dst, mayRepeat, pairs > 0 && (!startsBare || bare <= pairs)
}

func isKeyLike(key string) bool { return !strings.ContainsAny(key, ",;:|[(<{#?&") }

func (f *logfmtFormat) appendValue(dst []byte, text string) (data []byte, rest string, ok bool) {
	if strings.HasPrefix(text, `"`) {
		value, rest, ok := cutQuoted(text)
		return publication.AppendString(dst, f.unquote(value)), rest, ok && (rest == "" || isSpace(rest[0]))
	}
	if strings.HasPrefix(text, "'") { // as auditd and Python write
		if value, rest, ok := strings.Cut(text[1:], "'"); ok && (rest == "" || isSpace(rest[0])) {
			return publication.AppendString(dst, value), rest, true
		}
	}
	n := 0
	for n < len(text) && !isSpace(text[n]) {
		n++
	}
	return publication.AppendCell(dst, text[:n]), text[n:], true
}

// unquote undoes the escapes of Go and JSON. Any other backslash is text, as in C:\Users.
func (f *logfmtFormat) unquote(value string) string {
	if strings.IndexByte(value, '\\') < 0 {
		return value
	}
	for f.value = f.value[:0]; value != ""; {
		n := strings.IndexByte(value, '\\')
		if n < 0 {
			f.value = append(f.value, value...)
			break
		}
		f.value, value = append(f.value, value[:n]...), value[n:]
		r, multibyte, rest, err := strconv.UnquoteChar(value, '"')
		switch pair := surrogatePair(value); {
		case pair != utf8.RuneError:
			f.value, value = utf8.AppendRune(f.value, pair), value[len(`\ud83d\ude00`):]
		case err != nil || r >= utf8.RuneSelf && !multibyte:
			f.value, value = append(f.value, '\\'), value[1:]
		default:
			f.value, value = utf8.AppendRune(f.value, r), rest
		}
	}
	return view(f.value)
}

func surrogatePair(text string) rune {
	if len(text) < len(`\ud83d\ude00`) || text[:2] != `\u` || text[6:8] != `\u` {
		return utf8.RuneError
	}
	high, _ := strconv.ParseUint(text[2:6], 16, 16) // 0 is no surrogate
	low, _ := strconv.ParseUint(text[8:12], 16, 16)
	return utf16.DecodeRune(rune(high), rune(low))
}
