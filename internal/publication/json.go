package publication

import (
	"encoding/binary"
	"math/bits"
	"sync"
	"unicode/utf16"
	"unicode/utf8"
)

// AppendJSON validates one JSON object and appends it without the white space
// between its tokens. It refuses invalid UTF-8, half a surrogate pair, a key
// that appears twice in one object, and anything past the limits. The error is
// ErrTooLarge or a *SyntaxError, and dst then comes back at its old length.
func AppendJSON(dst, src []byte) ([]byte, error) {
	c := compactors.Get().(*compactor)
	out, rest, err := c.compact(dst, src, hasVectors)
	compactors.Put(c)
	if err != nil {
		return dst, err
	}
	return append(out, rest...), nil
}

var compactors = sync.Pool{New: func() any { return new(compactor) }}

// A Validator is AppendJSON for a caller that reads each result once. The zero value is ready.
type Validator struct {
	compactor compactor
	buffer    []byte
}

// Compact returns what AppendJSON would append, which may be a part of src, and an
// outline of it or nil. Both last until the next call.
func (v *Validator) Compact(src []byte) ([]byte, *Outline, error) {
	c := &v.compactor
	out, rest, err := c.compact(v.buffer[:0], src, hasVectors)
	if err != nil {
		return nil, nil, err
	}
	data := rest
	if len(out) > 0 {
		v.buffer = append(out, rest...)
		data = v.buffer
	}
	// The outline's offsets are into src, so they hold if nothing was dropped before the last brace.
	if c.acceptedEnd == len(data) {
		return data, &c.Outline, nil
	}
	return data, nil, nil
}

// compact appends the start of the result to dst. The rest of it is the end of src.
func (c *compactor) compact(dst, src []byte, vectors bool) (out, rest []byte, err error) {
	c.src, c.out, c.base, c.copied, c.err = src, dst, len(dst), 0, nil
	if !vectors || !c.acceptQuickly() {
		c.out, c.copied, c.err = dst, 0, nil
		c.keys.reset()
		c.document()
	}
	if err = c.err; err == nil {
		out, rest = c.out, src[c.copied:]
	}
	c.src, c.out = nil, nil
	return out, rest, err
}

// A compactor copies lazily, when it meets white space or the end, so input
// that is already compact costs one copy. Its methods take the offset of a
// token and return the offset after it, or failed with err set.
type compactor struct {
	src, out []byte
	base     int // the length of out before this publication
	copied   int // src before this offset has been dealt with
	keys     keySet
	err      error
	quickMemory
}

const failed = -1

func (c *compactor) fail(err error) int {
	c.err = err
	return failed
}

func (c *compactor) expected(i int, what string) int { return c.fail(expected(view(c.src), i, what)) }

func (c *compactor) document() {
	i, first := c.token(0)
	if first != '{' {
		c.expected(i, `"{", since a publication is a JSON object`)
		return
	}
	if i = c.object(i, 1); i == failed {
		return
	}
	switch i, _ = c.token(i); {
	case c.tooLarge(i):
		c.err = ErrTooLarge
	case i < len(c.src):
		c.expected(i, "nothing after the object")
	}
}

func (c *compactor) tooLarge(i int) bool { return len(c.out)-c.base+i-c.copied > MaxBytes }

// token returns the offset and first byte of the next token; 0 at the end.
func (c *compactor) token(i int) (int, byte) {
	if i < len(c.src) && c.src[i] > ' ' {
		return i, c.src[i]
	}
	return c.dropSpace(i)
}

func (c *compactor) dropSpace(i int) (int, byte) {
	src := c.src
	c.out = append(c.out, src[c.copied:i]...)
	for ; i < len(src); i++ {
		if b := src[i]; b != ' ' && b != '\n' && b != '\t' && b != '\r' {
			c.copied = i
			return i, b
		}
	}
	c.copied = i
	return i, 0
}

func (c *compactor) value(i, depth int) int {
	if i > MaxBytes && c.tooLarge(i) {
		return c.fail(ErrTooLarge)
	}
	i, first := c.token(i)
	switch first {
	case '"':
		end, _ := c.text(i)
		return end
	case '-', '0', '1', '2', '3', '4', '5', '6', '7', '8', '9':
		return c.number(i)
	case '{', '[':
		if depth == MaxDepth {
			return c.fail(syntaxError(i, "the publication is nested deeper than the limit of %d levels", MaxDepth))
		}
		if first == '{' {
			return c.object(i, depth+1)
		}
		return c.array(i, depth+1)
	}
	switch rest := c.src[i:]; {
	case len(rest) >= 4 && (string(rest[:4]) == "true" || string(rest[:4]) == "null"):
		return i + 4
	case len(rest) >= 5 && string(rest[:5]) == "false":
		return i + 5
	}
	return c.expected(i, "a JSON value")
}

func (c *compactor) object(i, depth int) int {
	i, next := c.token(i + 1)
	if next == '}' {
		return i + 1
	}
	scope := c.keys.open()
	for {
		if next != '"' {
			return c.expected(i, "a key in double quotes")
		}
		end, escaped := c.text(i)
		if end == failed {
			return failed
		}
		if !c.keys.add(&scope, c.src, i+1, end-1, escaped) {
			return c.fail(repeated(i, string(DecodeString(c.src[i:end], nil))))
		}
		if i, next = c.token(end); next != ':' {
			return c.expected(i, `":" after the key`)
		}
		if i = c.value(i+1, depth); i == failed {
			return failed
		}
		switch i, next = c.token(i); next {
		case ',':
			i, next = c.token(i + 1)
		case '}':
			c.keys.close(&scope)
			return i + 1
		default:
			return c.expected(i, `"," or "}"`)
		}
	}
}

func (c *compactor) array(i, depth int) int {
	i, next := c.token(i + 1)
	if next == ']' {
		return i + 1
	}
	for ; ; i++ {
		if i = c.value(i, depth); i == failed {
			return failed
		}
		if i, next = c.token(i); next == ']' {
			return i + 1
		}
		if next != ',' {
			return c.expected(i, `"," or "]"`)
		}
	}
}

func (c *compactor) number(i int) int {
	src := view(c.src)
	if src[i] == '-' {
		i++
	}
	start := i
	if i = skipDigits(src, start); i-start > 1 && src[start] == '0' {
		return c.fail(syntaxError(start, "a JSON number cannot start with an extra 0; put it in quotes to make it text"))
	}
	if i > start && i < len(src) && src[i] == '.' {
		start = i + 1
		i = skipDigits(src, start)
	}
	if i > start && i < len(src) && src[i]|0x20 == 'e' {
		start = skipSign(src, i+1)
		i = skipDigits(src, start)
	}
	if i == start {
		return c.expected(i, "a digit")
	}
	return i
}

// text checks a string, passing over plain ASCII eight bytes at a time.
func (c *compactor) text(start int) (end int, escaped bool) {
	src := c.src
	for i := start + 1; i < len(src); {
		if i+8 <= len(src) {
			word := binary.LittleEndian.Uint64(src[i:])
			// Subtracting a space from each byte marks the control characters.
			marks := bytesEqual(word, '"') | bytesEqual(word, '\\') | (word|(word-lowBits*' '))&highBits
			if marks == 0 {
				i += 8
				continue
			}
			i += bits.TrailingZeros64(marks) >> 3
		}
		switch b := src[i]; {
		case b == '"':
			return i + 1, escaped
		case b == '\\':
			i, escaped = c.escape(i), true
		case b >= utf8.RuneSelf:
			i = c.multibyte(i)
		case b < ' ':
			i = c.fail(syntaxError(i, "the control character %q must be escaped in a JSON string", b))
		default:
			i++
		}
		if i == failed {
			return failed, false
		}
	}
	return c.fail(syntaxError(start, "the string is never closed")), false
}

// multibyte checks a run of characters outside ASCII.
func (c *compactor) multibyte(i int) int {
	for src := c.src; i < len(src) && src[i] >= utf8.RuneSelf; {
		_, size := utf8.DecodeRune(src[i:])
		if size == 1 {
			return c.fail(syntaxError(i, "the text is not valid UTF-8"))
		}
		i += size
	}
	return i
}

func (c *compactor) escape(i int) int {
	rest := c.src[i:]
	switch {
	case len(rest) > 1 && shortEscapes[rest[1]] != 0:
		return i + 2
	case len(rest) < 2 || rest[1] != 'u':
		return c.expected(i+1, `one of " \ / b f n r t u after a backslash`)
	}
	switch r := hex4(rest[2:]); {
	case r < 0:
		return c.fail(syntaxError(i, `expected four hexadecimal digits after \u`))
	case !utf16.IsSurrogate(r):
		return i + 6
	case len(rest) >= 12 && string(rest[6:8]) == `\u` && utf16.DecodeRune(r, hex4(rest[8:])) != utf8.RuneError:
		return i + 12
	}
	return c.fail(syntaxError(i, "%s is half of a surrogate pair, and so no character", rest[:6]))
}
