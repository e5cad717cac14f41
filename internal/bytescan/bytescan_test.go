package bytescan

import (
	"bytes"
	"encoding/json"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/testkit"
)

// bothWays runs a test with the processor's vector instructions, if it has them, and without.
func bothWays(t *testing.T, test func(t *testing.T, r *rand.Rand)) {
	t.Run("best", func(t *testing.T) { test(t, testkit.Rand(t)) })
	defer func(had bool) { hasVectors = had }(hasVectors)
	hasVectors = false
	t.Run("portable", func(t *testing.T) { test(t, testkit.Rand(t)) })
}

func randomText(r *rand.Rand, longest int, pieces ...string) (text string) {
	for range r.IntN(longest + 1) {
		text += pieces[r.IntN(len(pieces))]
	}
	return text
}

// padded has just the capacity that is needed, filled with what could be taken for more text.
func padded(text, filler string) []byte {
	return slices.Clip([]byte(text + strings.Repeat(filler, Padding)[:Padding]))[:len(text)]
}

func TestContains(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rand.Rand) {
		for range 20_000 {
			text, literal := randomText(r, 150, "a", "a", "b", "\xfe"), randomText(r, 9, "a", "a", "b", "\xfe")
			if got := Contains(padded(text, literal+"a"), literal); got != strings.Contains(text, literal) {
				t.Fatalf("%q in %q: %t", literal, text, got)
			}
		}
	})
}

func TestSampled(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rand.Rand) {
		letters := []string{"a", "b", "c", "d", "e", "\xff"}
		for range 5000 {
			before, part := randomText(r, 9, letters...), "\xff"+randomText(r, 300, letters...)+"\xfe"
			items, width, want := make([]Item, 1+r.IntN(MaxItems)), []int{NarrowBytes, WideBytes}[r.IntN(2)], uint32(0)
			for i := range items {
				literal := randomText(r, 12, letters...)
				if r.IntN(2) == 0 {
					literal = part[r.IntN(len(part)):]
				}
				items[i] = Item{SampleOf([]byte(literal), width), r.Uint32()}
				if len(literal) < width || hasSample(part, items[i].Sample, width) || !hasVectors || len(part) > maxSampledText {
					want |= 1 << i
				}
			}
			got := Sampled(padded(before+part, "z"), len(before), len(before+part), items)
			for i := range items {
				if got>>i&1 < want>>i&1 || got>>i&1 > want>>i&1 && !hasSample(part+strings.Repeat("z", Padding), items[i].Sample, width) {
					t.Fatalf("%v in %q: %b, want %b", items, part, got, want)
				}
			}
		}
	})
}

func hasSample(text string, s Sample, width int) bool {
	for b := []byte(text); len(b) >= width; b = b[1:] {
		if SampleOf(b, width) == s {
			return true
		}
	}
	return false
}

func TestASifterHitsItsWindowsAndFewOthers(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rand.Rand) {
		letters := strings.Split("a b c d e f g h i j k l m n o p \xff", " ")
		var sifter Sifter
		allWindows, falseHits := 0, 0
		for range 200 {
			var whole string
			var passes []Pass
			needed, want := map[Hit]bool{}, map[Hit]bool{}
			for range 1 + r.IntN(20) {
				part := randomText(r, 5<<r.IntN(10), letters...)
				whole += randomText(r, 3, letters...)
				p := Pass{From: uint32(len(whole)), To: uint32(len(whole + part))}
				for _, i := range r.Perm(widths)[:r.IntN(widths+1)] {
					s, hits := sieveOfSomeWindows(r, part, 2<<i)
					s.Next, p.Sieve = p.Sieve, s
					for _, h := range hits {
						needed[Hit{p.From + h.At, h.Tag, h.Key}] = true
					}
					allWindows += len(part)
				}
				whole, passes = whole+part, append(passes, p)
			}
			text := padded(whole, "a")
			for _, p := range passes {
				for _, h := range siftPlainly(nil, text, p) {
					want[h] = true
				}
			}
			got := map[Hit]bool{}
			for len(passes) > 0 {
				var hits []Hit
				hits, passes = sifter.Sift(text, passes)
				for _, h := range hits {
					got[h] = true
				}
			}
			if !maps.Equal(got, want) {
				t.Fatalf("%v, want %v", got, want)
			}
			for h := range needed {
				if !got[h] {
					t.Fatalf("%+v is missing", h)
				}
			}
			falseHits += len(got) - len(needed)
		}
		if falseHits > allWindows/50 {
			t.Errorf("%d false hits in %d windows", falseHits, allWindows)
		}
	})
}

// sieveOfSomeWindows also returns the hits that the text must give.
func sieveOfSomeWindows(r *rand.Rand, part string, width int) (*Sieve, []Hit) {
	count, windows := 1+r.IntN(100), len(part)-width+1
	s, text, added := NewSieve(width, count), padded(part, "a"), map[string]bool{}
	s.Tag = r.Uint32()
	for i := 0; i < count && windows > 0; i++ {
		at := r.IntN(windows)
		s.Add(Key(text, at, width))
		added[part[at:at+width]] = true
	}
	var hits []Hit
	for at := range windows {
		if added[part[at:at+width]] {
			hits = append(hits, Hit{uint32(at), s.Tag, Key(text, at, width)})
		}
	}
	return &s, hits
}

func TestFrame(t *testing.T) {
	inCase := map[Case]func(string) string{ToLower: strings.ToLower, ToUpper: strings.ToUpper, AsItIs: strings.Clone}
	decoded := func(body string, c Case) (text string) {
		if err := json.Unmarshal([]byte(`"`+body+`"`), &text); err != nil {
			t.Fatal(err)
		}
		return inCase[c](text)
	}
	bothWays(t, func(t *testing.T, r *rand.Rand) {
		for range 10_000 {
			usual := func() string {
				return randomText(r, 40, `\\`, `\\`, `\"`, `\/`, "/", "a", "z", "A", "Z", "@", "[", "`", "{", "n", "\x7f")
			}
			head, unusual, tail := usual(), []string{`\n`, `\u0041`, "É", "\u0080", "", "", ""}[r.IntN(7)], usual()
			before, rest := randomText(r, 3, `\`, ":"), randomText(r, 20, `"`, `\`, "é", "n", ",")
			quoted := `"` + head + unusual + tail + `"`
			length := []int{len(quoted + rest), len(quoted), 1 + r.IntN(len(quoted)-1)}[r.IntN(3)]
			data := padded(before+quoted+rest, `"`)[:len(before)+length]
			for c := range inCase {
				out, stop := []byte("x"), len(before+`"`+head)
				check := func(end, wantEnd int, want string) {
					if !bytes.Equal(out, []byte(want)) || end != wantEnd || cap(out)-len(out) < Padding {
						t.Fatalf("%d bytes of %s%s gave %q and %d, want %q and %d", length, quoted, rest, out, end, want, wantEnd)
					}
				}
				end, kept, left := Frame(&out, data, len(before), c), "x", "\xff"+decoded(head+unusual+tail, c)
				// It must see the letter of an escape to stop at it.
				if escapes := strings.Count(unusual, `\`); unusual != "" && (escapes > 0 || c != AsItIs) && stop+escapes < len(data) {
					check(end, -stop, "x\xff"+decoded(head, c))
					if stop+len(unusual) >= len(data) {
						continue
					}
					kept, left = string(out), decoded(tail, c)
					end = Resume(&out, data, stop+len(unusual), c)
				}
				if length < len(quoted) {
					check(end, 0, kept)
				} else {
					check(end, len(before+quoted), kept+left+"\xfe")
				}
			}
		}
	})
}

func TestAfterKey(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rand.Rand) {
		const needle = `"id":`
		for range 20_000 {
			object := "{" + randomText(r, 12, `"ix":`, `"i":`, "i", ":", "0123456789", `"a":1,`) + randomText(r, 1, "{", `\`, needle) +
				randomText(r, 12, `"ix":`, "0123456789", needle) + "}"
			want := strings.Index(object, needle) + len(needle)
			if want < len(needle) || strings.ContainsAny(object[1:want], `{\`) {
				want = 0
			}
			if got := AfterKey([]byte(object), needle, len(object)); got != want {
				t.Fatalf("%s: %d, want %d", object, got, want)
			}
		}
	})
}
