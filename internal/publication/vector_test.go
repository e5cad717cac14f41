package publication

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/testkit"
)

// A pathChecker holds the vector path equal to the portable one. It is reused,
// so that what one document leaves behind meets the next.
type pathChecker struct {
	quick, portable compactor
	validator       Validator
	// place moves a document to where the test wants it in memory.
	place func([]byte) []byte
}

func (p *pathChecker) check(t testing.TB, src []byte) (valid bool) {
	t.Helper()
	if p.place != nil {
		src = p.place(src)
	}
	out, rest, wantErr := p.portable.compact(nil, src, false)
	want := append(out, rest...)
	if got, err := AppendJSON([]byte(">"), src); string(got) != ">"+string(want) || !reflect.DeepEqual(err, wantErr) {
		t.Fatalf("%q: AppendJSON gave %q, %v; want %q, %v", src, got, err, want, wantErr)
	}
	got, outline, err := p.validator.Compact(src)
	if !bytes.Equal(got, want) || !reflect.DeepEqual(err, wantErr) {
		t.Fatalf("%q: Compact gave %q, %v; want %q, %v", src, got, err, want, wantErr)
	}
	if outline != nil {
		checkOutline(t, got, outline)
	} else if hasVectors && err == nil && len(src) <= MaxBytes && bytes.HasPrefix(src, got) {
		t.Fatalf("%q has no outline", src)
	}
	// Falling back would hide a quick path that accepts too little.
	p.quick.src, p.quick.out, p.quick.copied = src, nil, 0
	if hasVectors && len(src) <= MaxBytes && p.quick.acceptQuickly() != (wantErr == nil) {
		t.Fatalf("%q: the quick path disagrees with %v", src, wantErr)
	}
	if wantErr == nil {
		if p.place != nil {
			want = p.place(want)
		}
		checkSkipping(t, want)
	}
	return wantErr == nil
}

func checkOutline(t testing.TB, data []byte, outline *Outline) {
	t.Helper()
	var want []MemberPlace
	var walk func(i int) int
	walk = func(i int) int {
		opener, end := data[i], SkipValue(data, i)
		for opener|0x20 == '{' && i+2 < end {
			if opener == '[' {
				i = walk(i + 1)
				continue
			}
			colon, _ := SkipString(data, i+1)
			n := len(want)
			want = append(want, MemberPlace{KeyStart: uint32(i + 2), KeyEnd: uint32(colon - 1)})
			i = walk(colon + 1)
			want[n].ValueEnd, want[n].Next = uint32(i), uint32(len(want))
		}
		return end
	}
	if walk(0); !slices.Equal(outline.Members, want) || !bytes.HasPrefix(outline.Padded, data) {
		t.Fatalf("%q: the outline has %v, not %v", data, outline.Members, want)
	}
	if at := bytes.IndexByte(data, '\\'); at >= 0 && at < outline.PlainEnd || outline.PlainEnd > len(data) {
		t.Fatalf("%q: the outline has no backslash before %d", data, outline.PlainEnd)
	}
}

// checkSkipping compares the skipping and decoding of every container and string with reading a byte at a time.
func checkSkipping(t testing.TB, data []byte) {
	t.Helper()
	var open []int
	for i := 0; i < len(data); i++ {
		switch start := i; data[i] {
		case '{', '[':
			open = append(open, i)
		case '}', ']':
			start, open = open[len(open)-1], open[:len(open)-1]
			if got, portable := SkipValue(data, start), skipContainer(data, start); got != i+1 || portable != i+1 {
				t.Fatalf("%q: the container at %d ends at %d, not %d or %d", data, start, i+1, got, portable)
			}
		case '"':
			var text []byte
			for i++; data[i] != '"'; {
				if data[i] != '\\' {
					text, i = append(text, data[i]), i+1
					continue
				}
				r, size := DecodeEscape(data[i:])
				text, i = append(text, string(r)...), i+size
			}
			body := data[start+1 : i]
			if end, escaped := SkipString(data, start); end != i+1 || escaped != (len(text) < len(body)) {
				t.Fatalf("%q: the string at %d gave %d, %t", data, start, end, escaped)
			}
			if got := AppendDecoded([]byte(">"), body); string(got) != ">"+string(text) {
				t.Fatalf("%q decoded as %q", body, got)
			}
		}
	}
}

var (
	goodText = []string{"a", "/", "u", " ", "0123456789", "{", "}", "[", "]", ",", ":", "\x7f", "é", "€", "😀",
		`\\`, `\\\\\\`, `\"`, `\/`, `\n`, `\u000a`, `\u0061`, `\u005c`, `\u00E9`, `\ud83d\ude00`}
	badText = []string{`"`, `\`, `\x`, `\é`, `\u12`, `\ud83d`, `\ude00`, `\ud83d\\ude00`, "\x00", "\n", "\x1f", "\\\n",
		"\x80", "\xc3", "\xc0\x80", "\xe2\x82", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xff"}
	goodScalars = []string{"0", "-0", "7", "12345678", "1234567890123456789", "0.5", "12.25", "-1e9", "3.5E-2", "true", "false", "null"}
	badScalars  = []string{"", "01", "-", "1.", "1.e2", "1e", "1.2.3", "1 2", "+1", ".5", "tru", "nulll", "fals", "1é", "\x0c1", "\x1b"}
	allPieces   = slices.Concat(goodText, badText, goodScalars, badScalars)
)

type jsonDrawer struct {
	*rand.Rand
	spaced bool
}

func (d jsonDrawer) pick(from []string) string { return from[d.IntN(len(from))] }

func (d jsonDrawer) token(dst []byte, token string) []byte {
	if d.spaced && d.IntN(3) == 0 {
		dst = append(dst, d.pick([]string{" ", "\t", "\r\n    "})...)
	}
	return append(dst, token...)
}

func (d jsonDrawer) text(dst []byte, pieces int) []byte {
	dst = d.token(dst, `"`)
	for range pieces {
		dst = append(dst, d.pick(goodText)...)
	}
	return append(dst, '"')
}

func (d jsonDrawer) container(dst []byte, brackets string, depth int) []byte {
	dst = d.token(dst, brackets[:1])
	for i := range d.IntN(9) {
		if i > 0 {
			dst = d.token(dst, ",")
		}
		if brackets == "{}" {
			dst = d.token(d.text(dst, d.IntN(6)), ":")
		}
		switch kind := d.IntN(3); {
		case kind == 0 && depth > 0:
			dst = d.container(dst, d.pick([]string{"{}", "[]"}), depth-1)
		case kind == 1:
			dst = d.text(dst, d.IntN(1<<d.IntN(8)))
		default:
			dst = d.token(dst, d.pick(goodScalars))
		}
	}
	return d.token(dst, brackets[1:])
}

// document is valid about as often as not.
func (d jsonDrawer) document() []byte {
	d.spaced = d.IntN(3) == 0
	src := d.token(d.container(nil, "{}", d.IntN(5)), "")
	switch at := d.IntN(len(src)); d.IntN(8) {
	case 0:
		return src[:at]
	case 1:
		return slices.Delete(src, at, at+1)
	case 2:
		src[at] = byte(d.IntN(256))
	case 3, 4:
		return slices.Insert(src, at, []byte(d.pick(allPieces))...)
	}
	return src
}

func TestPathsAgreeOnRandomDocuments(t *testing.T) {
	const documents = 5000
	d, p, valid := jsonDrawer{Rand: testkit.Rand(t)}, new(pathChecker), 0
	for range documents {
		if p.check(t, d.document()) {
			valid++
		}
	}
	if valid < documents/4 || valid > documents*3/4 {
		t.Errorf("%d of %d documents were valid", valid, documents)
	}
}

// Each piece crosses the end of a block, and of a stretch, at every offset.
func TestPathsAgreeAtEveryAlignment(t *testing.T) {
	p, beforePlainBlocks := new(pathChecker), `{"%s%s":"`+strings.Repeat("x", 2*blockBytes)+`"}`
	beforeSpaces := `{"%s%s":0}` + strings.Repeat(" ", 2*blockBytes)
	for _, piece := range append(allPieces, strings.Repeat(`\`, 130), strings.Repeat(`\`, 131), strings.Repeat("€", 50)) {
		for shift := range blockBytes + 16 {
			lengths := []int{shift}
			if shift < 20 { // the longest escape, and what comes before the filler
				lengths = append(lengths, stretchBlocks*blockBytes-shift)
			}
			for _, length := range lengths {
				filler := strings.Repeat("x", length)
				for _, form := range []string{`{"%s%s":[]}`, `{"":["%s%s"]}`, `{"%s":%s}`, `{"%s":0}%s`, beforePlainBlocks, beforeSpaces} {
					p.check(t, fmt.Appendf(nil, form, filler, piece))
				}
			}
		}
	}
}

func TestPathsAgreeOnRepeatedKeys(t *testing.T) {
	p := new(pathChecker)
	for length := range 20 {
		head := strings.Repeat("k", length)
		for _, a := range goodText {
			for _, b := range goodText {
				want := !bytes.Equal(AppendDecoded(nil, []byte(a)), AppendDecoded(nil, []byte(b)))
				if p.check(t, fmt.Appendf(nil, `{"%s%s":{"x":1},"x":2,"%s%s":3}`, head, a, head, b)) != want {
					t.Errorf("the keys %q and %q: valid is not %t", head+a, head+b, want)
				}
			}
		}
	}
	for keys := maxFilteredKeys - 2; keys < maxFilteredKeys+2; keys++ {
		if !p.check(t, wideObject(keys, "k")) || p.check(t, wideObject(keys, "same-head0-same-tail")) {
			t.Errorf("%d keys were misjudged", keys)
		}
	}
}

func TestPathsAgreeAtTheLimits(t *testing.T) {
	p := new(pathChecker)
	for over := -1; over <= 1; over++ {
		large := `{"a":"` + strings.Repeat("x", MaxBytes+over-len(`{"a":""}`)) + `"}`
		for _, src := range []string{nested(MaxDepth + over), large, " " + large} {
			if p.check(t, []byte(src)) != (over <= 0) {
				t.Errorf("%.20q, %d over the limit, was misjudged", src, over)
			}
		}
	}
	p.check(t, bytes.Repeat([]byte(`{"""`), 5000))
	p.check(t, append([]byte("{"), bytes.Repeat([]byte(`"`), 20_000)...))
}

func FuzzPathsAgree(f *testing.F) {
	for _, c := range refusedJSON {
		f.Add([]byte(c.src))
	}
	d, p := jsonDrawer{Rand: rand.New(rand.NewPCG(1, 1))}, new(pathChecker)
	for range 30 {
		f.Add(d.document())
	}
	f.Fuzz(func(t *testing.T, src []byte) { p.check(t, src) })
}
