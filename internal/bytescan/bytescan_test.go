package bytescan

import (
	"bytes"
	"encoding/json"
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
		letters := []string{"a", "b", "c", "\xff"}
		for range 5000 {
			text, count := padded(randomText(r, 300, letters...), "z"), 1+r.IntN(MaxItems)
			var items []byte
			var want uint32
			for i := range count {
				sample := (randomText(r, 8, letters...) + "\x00\x00\x00\x00")[:SampleBytes]
				if items = append(items, sample+"abca"...); sample == "\x00\x00\x00\x00" || bytes.Contains(text, []byte(sample)) {
					want |= 1 << i
				}
			}
			if !hasVectors || len(text) > maxSampledText {
				want = 1<<count - 1
			}
			if got := Sampled(text, items); got != want {
				t.Fatalf("%q in %q: %b, want %b", items, text, got, want)
			}
		}
	})
}

func TestASifterHitsItsWindowsAndFewOthers(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rand.Rand) {
		letters := strings.Split("a b c d e f g h i j k l m n o p \xff", " ")
		var sifter Sifter
		allWindows, falseHits := 0, 0
		for range 300 {
			var needed []Hit
			for pass, passes := 0, r.IntN(20); pass < passes && sifter.Room() > 0; pass++ {
				width, count := 2<<r.IntN(3), 1+r.IntN(100)
				text := padded(randomText(r, 30<<r.IntN(5), letters...)+"12345678", "a")
				s, added := NewSieve(width, count), map[string]bool{}
				for range count {
					at := r.IntN(len(text) - width + 1)
					s.Add(Key(text, at, width))
					added[string(text[at:at+width])] = true
				}
				windows := min(len(text)-width+1, sifter.Room())
				sifter.Add(&s, text, windows)
				for at := range windows {
					if added[string(text[at:at+width])] {
						needed = append(needed, Hit{Key(text, at, width), uint16(at), uint16(pass)})
					}
				}
				allWindows += windows
			}
			want := siftPlainly(nil, sifter.passes)
			hits := sifter.Sift()
			if !slices.Equal(hits, want) {
				t.Fatalf("%v, want %v", hits, want)
			}
			if i := slices.IndexFunc(needed, func(h Hit) bool { return !slices.Contains(hits, h) }); i >= 0 {
				t.Fatalf("%+v is missing", needed[i])
			}
			falseHits += len(hits) - len(needed)
		}
		if falseHits > allWindows/50 {
			t.Errorf("%d false hits in %d windows", falseHits, allWindows)
		}
	})
}

func TestAppendString(t *testing.T) {
	inCase := map[Case]func(string) string{ToLower: strings.ToLower, ToUpper: strings.ToUpper, AsItIs: strings.Clone}
	bothWays(t, func(t *testing.T, r *rand.Rand) {
		for range 10_000 {
			usual := func() string {
				return randomText(r, 40, `\\`, `\\`, `\"`, `\/`, "/", "a", "z", "A", "Z", "@", "[", "`", "{", "n")
			}
			unusual := []string{`\n`, `\u0041`, "é", "", "", "", "", ""}[r.IntN(8)]
			body := usual() + unusual + usual() + `"`
			var text string
			if err := json.Unmarshal([]byte(`"`+body), &text); err != nil {
				t.Fatal(err)
			}
			rest := randomText(r, 20, `"`, `\`, "é", "n", ",")
			length := []int{len(body + rest), len(body), r.IntN(len(body))}[r.IntN(3)]
			for c, convert := range inCase {
				want, wantRead := "x"+convert(text), len(body)
				if unusual != "" || length < len(body) {
					want, wantRead = "x", 0
				}
				out, read := AppendString([]byte("x"), padded(body+rest, `"`)[:length], c)
				if !bytes.Equal(out, []byte(want)) || read != wantRead || cap(out)-len(out) < Padding {
					t.Fatalf("%d bytes of %s%s gave %q and %d, want %q and %d", length, body, rest, out, read, want, wantRead)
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
