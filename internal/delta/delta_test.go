package delta

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/testkit"
)

func TestWhatIsPackedUnpacks(t *testing.T) {
	r := testkit.Rand(t)
	pieces := []string{"a", "b", "é", "[price,>,", "']", strings.Repeat("x", maxCopy), strings.Repeat("yz", 50)}
	for range 300 {
		var p Packer
		samples := map[string]bool{}
		for range 300 {
			text := []string{"\xff"}[:r.IntN(40)/39]
			for range r.IntN(12) {
				text = append(text, pieces[r.IntN(len(pieces))])
			}
			want := strings.Join(text, "")
			packed, sample := p.Append([]byte("name"), want)
			if got := Unpack(string(packed[len("name"):]), sample); got != want || len(packed) > len("name"+want) {
				t.Fatalf("%q became %q, and then %q", want, packed, got)
			}
			samples[sample] = true
		}
		if len(samples) > maxSamples+1 {
			t.Fatalf("%d samples", len(samples))
		}
	}
}

func TestTextsFromATemplateShrink(t *testing.T) {
	var (
		p      Packer
		packed []byte
		plain  int
	)
	for i := range 1000 {
		text := fmt.Sprintf("[class, eq, alert][account, eq, %d][%s, >, %d]", 7919*i, []string{"temperature", "humidity"}[i%2], i%90)
		packed, _ = p.Append(packed, text)
		plain += len(text)
	}
	if len(packed) > plain*2/5 {
		t.Errorf("%d bytes of %d", len(packed), plain)
	}
	if _, sample := new(Packer).Append(nil, "[a, lone, text]"); sample != "" {
		t.Errorf("a lone text has the sample %q", sample)
	}
}
