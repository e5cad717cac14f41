package publication

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"
)

var refusedJSON = []struct {
	src     string
	offset  int
	message string
}{
	{``, 0, "JSON object"},
	{` [1]`, 1, "JSON object"},
	{`{"a":1} x`, 8, "nothing after"},
	{"{}\x00", 2, "nothing after"},
	{`{"a":1,}`, 7, "a key"},
	{`{"a" 1}`, 5, `":"`},
	{`{"a":[1,]}`, 8, "a JSON value"},
	{`{"a":[1 2]}`, 8, `"," or "]"`},
	{`{"a":1`, 6, "the text ends"},
	{`{"a":007}`, 5, "extra 0"},
	{`{"a":1.}`, 7, "a digit"},
	{`{"a":-}`, 6, "a digit"},
	{`{"a":1e+}`, 8, "a digit"},
	{`{"a":tru}`, 5, "a JSON value"},
	{`{"a":"never closed`, 5, "never closed"},
	{"{\"a\":\"two\nlines of text\"}", 9, "control character"},
	{"{\"a\":\"0123456789\xff\"}", 16, "UTF-8"},
	{`{"a":"\x"}`, 7, "backslash"},
	{`{"a":"\u12g4"}`, 6, "hexadecimal"},
	{`{"a":"\ud83d"}`, 6, "surrogate"},
	{`{"a":"\ude00\ud83d"}`, 6, "surrogate"},
	{`{"a":1,"a":2}`, 7, `"a" appears twice`},
	{`{"a":1,"\u0061":2}`, 7, `"a" appears twice`},
	{`{"x":[{"k":{"k":1},"k":2}]}`, 19, "appears twice"},
	{nested(MaxDepth + 1), 5 + MaxDepth - 1, "64 levels"},
}

func nested(depth int) string {
	return `{"a":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}"
}

func TestAppendJSONRefuses(t *testing.T) {
	for _, c := range refusedJSON {
		out, err := AppendJSON([]byte("kept"), []byte(c.src))
		bad, ok := errors.AsType[*SyntaxError](err)
		if !ok || bad.Offset != c.offset || !strings.Contains(bad.Message, c.message) || string(out) != "kept" {
			t.Errorf("%q: got %q, %v; want %q at byte %d", c.src, out, err, c.message, c.offset)
		}
	}
}

func TestAppendJSONCompacts(t *testing.T) {
	for src, want := range map[string]string{
		" {\r\n} ": "{}",
		`{ "z" : 1.50E+3 , "a b" : [ -0 , { } , [ ] ] }`: `{"z":1.50E+3,"a b":[-0,{},[]]}`,
		`{"a":{"a":"\ud83d\ude00 \/"}, "b":{"a":null}}`:  `{"a":{"a":"\ud83d\ude00 \/"},"b":{"a":null}}`,
		nested(MaxDepth): nested(MaxDepth),
	} {
		if got, err := AppendJSON([]byte(">"), []byte(src)); err != nil || string(got) != ">"+want {
			t.Errorf("%q: got %q, %v", src, got, err)
		}
	}
}

func TestSizeLimitCountsCompactBytes(t *testing.T) {
	text := strings.Repeat("x", MaxBytes-len(`{"a":""}`))
	if out, err := AppendJSON([]byte("before"), []byte(`{ "a": "`+text+`" }`)); err != nil || len(out) != MaxBytes+6 {
		t.Errorf("at the limit: %d bytes, %v", len(out), err)
	}
	if out, err := bracketsAsJSON([]byte("[a," + text + "]")); err != nil || len(out) != MaxBytes {
		t.Errorf("brackets at the limit: %d bytes, %v", len(out), err)
	}
	for _, src := range []string{`{"a":"x` + text + `"}`, `{"a":[` + strings.Repeat("1, ", MaxBytes) + `1]}`} {
		if _, err := AppendJSON(nil, []byte(src)); !errors.Is(err, ErrTooLarge) {
			t.Errorf("past the limit: %v", err)
		}
	}
	if _, err := bracketsAsJSON([]byte("[a,x" + text + "]")); !errors.Is(err, ErrTooLarge) {
		t.Errorf("brackets past the limit: %v", err)
	}
}

func wideObject(keys int, last string) []byte {
	object := []byte("{")
	for i := range keys {
		object = fmt.Appendf(object, `"same-head%d-same-tail":{"k":0},`, i)
	}
	return append(object, `"`+last+`":0}`...)
}

func TestRepeatedKeyInWideObjects(t *testing.T) {
	for _, keys := range []int{3, maxStackedKeys - 1, maxStackedKeys, maxStackedKeys + 1, 20_000} {
		if _, err := AppendJSON(nil, wideObject(keys, "k")); err != nil {
			t.Errorf("%d distinct keys: %v", keys, err)
		}
		for _, i := range []int{0, keys - 1} {
			if _, err := AppendJSON(nil, wideObject(keys, fmt.Sprintf(`\u0073ame-head%d-same-tail`, i))); err == nil {
				t.Errorf("key %d of %d was allowed twice", i, keys)
			}
		}
	}
}

// hasRepeatedKey reads one value from the decoder.
func hasRepeatedKey(d *json.Decoder) bool {
	open, _ := d.Token()
	if _, container := open.(json.Delim); !container {
		return false
	}
	seen := map[json.Token]bool{}
	for d.More() {
		if open == json.Delim('{') {
			key, _ := d.Token()
			if seen[key] {
				return true
			}
			seen[key] = true
		}
		if hasRepeatedKey(d) {
			return true
		}
	}
	_, _ = d.Token()
	return false
}

func decoder(src []byte) *json.Decoder {
	d := json.NewDecoder(bytes.NewReader(src))
	d.UseNumber()
	return d
}

// rebuild decodes compact JSON with this package's scanning functions.
func rebuild(raw []byte) any {
	switch raw[0] {
	case '{':
		object := map[string]any{}
		for m := range Members(raw) {
			key := string(AppendDecoded(nil, m.Key))
			object[key] = rebuild(Field(raw, key))
		}
		return object
	case '[':
		array := []any{}
		for element := range Elements(raw) {
			array = append(array, rebuild(element))
		}
		return array
	case '"':
		return ValueOf(raw).Text()
	case 't', 'f':
		return raw[0] == 't'
	case 'n':
		return nil
	}
	return json.Number(raw)
}

var surrogateEscape = regexp.MustCompile(`\\u[dD][89a-fA-F]`)

func FuzzAppendJSON(f *testing.F) {
	for _, c := range refusedJSON {
		f.Add([]byte(c.src))
	}
	f.Add([]byte(sample))
	f.Add([]byte(`{ "é\n" : [ "\ud83d\ude00\\", -1.5e-3, {"}":"]"}, false ] }`))
	f.Fuzz(func(t *testing.T, src []byte) {
		got, err := AppendJSON(nil, src)
		var want bytes.Buffer
		valid := json.Compact(&want, src) == nil && want.Bytes()[0] == '{' && utf8.Valid(src) && !hasRepeatedKey(decoder(src))
		if err != nil {
			stricter := surrogateEscape.Match(src) && strings.Contains(err.Error(), "surrogate") || strings.Contains(err.Error(), "limit")
			if valid && !stricter {
				t.Fatalf("refused valid JSON: %v", err)
			}
			return
		}
		if !valid || !bytes.Equal(got, want.Bytes()) {
			t.Fatalf("got %q, want %q (valid: %t)", got, want.Bytes(), valid)
		}
		var decoded any
		if err := decoder(src).Decode(&decoded); err != nil || !reflect.DeepEqual(rebuild(got), decoded) {
			t.Fatalf("read %v, want %v (%v)", rebuild(got), decoded, err)
		}
	})
}

const sample = `{"class":"order","id":1234567,"customer":{"name":"Zoë O'Brien","country":"CA"},"total":129.95,` +
	`"items":[{"sku":"A-1","qty":2},{"sku":"B-7","qty":1}],"note":"Leave it with the neighbour at number 12.","paid":true}`

func BenchmarkAppendJSON(b *testing.B) {
	var indented bytes.Buffer
	if err := json.Indent(&indented, []byte(sample), "", "  "); err != nil {
		b.Fatal(err)
	}
	for name, src := range map[string][]byte{"compact": []byte(sample), "indented": indented.Bytes(), "wide": wideObject(20_000, "k")} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(src)))
			b.ReportAllocs()
			dst := make([]byte, 0, len(src))
			for b.Loop() {
				if _, err := AppendJSON(dst, src); err != nil {
					b.Fatal(err)
				}
			}
		})
		b.Run(name+"/encoding-json", func(b *testing.B) {
			b.SetBytes(int64(len(src)))
			var dst bytes.Buffer
			for b.Loop() {
				dst.Reset()
				if err := json.Compact(&dst, src); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
