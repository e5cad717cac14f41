package language

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/prose"
	"github.com/tidings/tidings/internal/publication"
)

type conformanceCase struct {
	Filter       string
	Publications []string
	Matches      [][]int
	Refused      bool
}

func conformanceCases(t testing.TB) (cases []conformanceCase) {
	t.Helper()
	for _, name := range []string{"padres", "corrections", "extensions", "rules"} {
		lines, err := os.ReadFile("../../testdata/conformance/" + name + ".jsonl")
		if err != nil {
			t.Fatal(err)
		}
		for line := range bytes.Lines(lines) {
			var c conformanceCase
			if err := json.Unmarshal(line, &c); err != nil {
				t.Fatal(err)
			}
			cases = append(cases, c)
		}
	}
	return cases
}

func mustParse(t testing.TB, text string) *Pattern {
	t.Helper()
	p, err := Parse(text)
	if err != nil {
		t.Fatalf("%s: %v", prose.Shorten(text, 200), err)
	}
	return p
}

func mustPublish(t testing.TB, text string) []byte {
	t.Helper()
	data, err := publication.AppendJSON(nil, []byte(text))
	if strings.HasPrefix(strings.TrimSpace(text), "[") {
		var pairs []publication.Pair
		if pairs, _, err = publication.ParsePairs(nil, text); err == nil {
			data, err = publication.AppendPairs(nil, pairs)
		}
	}
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return data
}

// Matches of several publications need correlation, so this compares the rest.
func TestConformance(t *testing.T) {
	for _, c := range conformanceCases(t) {
		if c.Refused {
			_, err := Parse(c.Filter)
			if mistake, ok := errors.AsType[*Error](err); !ok || mistake.Line < 1 || mistake.Column < 1 {
				t.Errorf("%s: got %v, want a refusal", c.Filter, err)
			}
			continue
		}
		p := mustParse(t, c.Filter)
		checkRoundTrip(t, p)
		if p.Timed() {
			continue
		}
		var got, want []int
		for i, text := range c.Publications {
			if Explain(p, mustPublish(t, text)).Match {
				got = append(got, i+1)
			}
		}
		for _, match := range c.Matches {
			if len(match) == 1 {
				want = append(want, match[0])
			}
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s on %q: got %v, want %v", c.Filter, c.Publications, got, want)
		}
	}
}
