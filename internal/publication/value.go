// Package publication reads publications: it validates JSON and bracket text,
// and finds, types and compares the values inside them.
package publication

import (
	"cmp"
	"encoding/binary"
	"math"
	"strconv"
	"strings"
	"unsafe"
)

// A Kind is the type of a value. Booleans are text.
type Kind uint8

// The kinds of value. Missing is that of the zero Value.
const (
	Missing Kind = iota
	Null
	Number
	Text
	Object
	Array
)

// A Value is a JSON value in canonical form, so == is the language's equality
// and a Value is a map key: 5 is 5.0, and true is "true".
//
// A Value read from a publication may share its memory. Clone one to keep it.
type Value struct {
	text  string // decoded text, or the JSON of an object or array
	bits  uint64 // an int64, or a float64 that no int64 equals
	kind  Kind
	float bool
}

// twoTo63 is the least float64 above every int64.
const twoTo63 = 1 << 63

// NullValue returns JSON's null.
func NullValue() Value { return Value{kind: Null} }

// TextValue returns text as a value.
func TextValue(text string) Value { return Value{kind: Text, text: text} }

// IntValue returns an integer as a value.
func IntValue(n int64) Value { return Value{kind: Number, bits: uint64(n)} }

// FloatValue returns a number, which must not be NaN, as a value.
func FloatValue(f float64) Value {
	if f >= -twoTo63 && f < twoTo63 && f == float64(int64(f)) {
		return IntValue(int64(f))
	}
	return Value{kind: Number, float: true, bits: math.Float64bits(f)}
}

// ValueOf reads one value of validated, compact JSON. It allocates only for
// text with escapes.
func ValueOf(raw []byte) Value {
	switch raw[0] {
	case '"':
		return TextValue(view(DecodeString(raw, nil)))
	case 't':
		return TextValue("true")
	case 'f':
		return TextValue("false")
	case 'n':
		return NullValue()
	case '{':
		return Value{kind: Object, text: view(raw)}
	case '[':
		return Value{kind: Array, text: view(raw)}
	}
	return ParseNumber(raw)
}

// ValueAt is ValueOf for the value that starts at an offset in an object or an array.
func ValueAt(data []byte, i int) Value {
	if data[i] == '"' {
		if end, escaped := SkipString(data, i); !escaped {
			return TextValue(view(data[i+1 : end-1]))
		}
	} else if f, end := ShortNumber(data, i); end > 0 {
		return FloatValue(f)
	}
	return ValueOf(data[i:SkipValue(data, i)])
}

// Kind returns the type of v.
func (v Value) Kind() Kind { return v.kind }

// Text returns the decoded text of a Text value.
func (v Value) Text() string { return v.text }

// JSON returns an Object or an Array as compact JSON, which is read-only.
func (v Value) JSON() []byte { return unsafe.Slice(unsafe.StringData(v.text), len(v.text)) }

// Int returns the int64 that v equals, if there is one.
func (v Value) Int() (int64, bool) { return int64(v.bits), v.kind == Number && !v.float }

// Float returns the float64 nearest to a Number.
func (v Value) Float() float64 {
	if v.float {
		return math.Float64frombits(v.bits)
	}
	return float64(int64(v.bits))
}

// Whole reports whether v is a number with no fraction.
func (v Value) Whole() bool {
	return v.kind == Number && (!v.float || math.Abs(v.Float()) >= twoTo63)
}

// Clone returns a value that shares no memory with v.
func (v Value) Clone() Value {
	v.text = strings.Clone(v.text)
	return v
}

// Move makes v share the memory of a copy, if it shared that of the original.
func (v *Value) Move(original, copied []byte) {
	offset := uintptr(unsafe.Pointer(unsafe.StringData(v.text))) - uintptr(unsafe.Pointer(unsafe.SliceData(original)))
	if offset < uintptr(len(original)) {
		v.text = view(copied[offset:][:len(v.text)])
	}
}

// Compare orders values: numbers exactly, text by code point, and different
// kinds by Kind. It returns -1, 0 or 1.
func Compare(a, b Value) int {
	switch {
	case a.kind != b.kind:
		return cmp.Compare(a.kind, b.kind)
	case a.kind != Number:
		return strings.Compare(a.text, b.text)
	case !a.float && !b.float:
		return cmp.Compare(int64(a.bits), int64(b.bits))
	case !a.float && b.Float() >= twoTo63:
		return -1
	case !b.float && a.Float() >= twoTo63:
		return 1
	case !a.float && b.Float() < -twoTo63:
		return 1
	case !b.float && a.Float() < -twoTo63:
		return -1
	}
	// A float left here has a fraction, so it is below 2^52, and rounding an
	// integer cannot carry that integer past it.
	return cmp.Compare(a.Float(), b.Float())
}

// AppendKey appends bytes that are the same exactly for equal values. Keys
// delimit themselves, so several may be joined into one.
func (v Value) AppendKey(dst []byte) []byte {
	switch {
	case v.float:
		return binary.BigEndian.AppendUint64(append(dst, 'f'), v.bits)
	case v.kind == Number:
		return binary.AppendVarint(append(dst, 'i'), int64(v.bits))
	}
	dst = binary.AppendUvarint(append(dst, byte(v.kind)), uint64(len(v.text)))
	return append(dst, v.text...)
}

// AppendJSON appends v as JSON. A missing value is written as null.
func (v Value) AppendJSON(dst []byte) []byte {
	switch v.kind {
	case Text:
		return AppendString(dst, v.text)
	case Object, Array:
		return append(dst, v.text...)
	case Number:
		return v.appendNumber(dst)
	}
	return append(dst, "null"...)
}

func (v Value) appendNumber(dst []byte) []byte {
	switch f := v.Float(); {
	case !v.float:
		return strconv.AppendInt(dst, int64(v.bits), 10)
	case math.IsInf(f, 1):
		return append(dst, "1e999"...)
	case math.IsInf(f, -1):
		return append(dst, "-1e999"...)
	case math.Abs(f) < 1e-6 || v.Whole():
		return strconv.AppendFloat(dst, f, 'e', -1, 64)
	default:
		return strconv.AppendFloat(dst, f, 'f', -1, 64)
	}
}

// String returns v as JSON.
func (v Value) String() string { return string(v.AppendJSON(nil)) }

// view returns b as a string without copying it.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
