package publication

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/testkit"
)

func TestValuesCompareExactly(t *testing.T) {
	// Each row holds equal values, and the rows ascend.
	rows := [][]string{
		{"null"}, {"-1e999"}, {"-1e19"}, {"-9223372036854775808", "-9223372036854775809"}, {"-9223372036854775807"},
		{"-0.5"}, {"0", "-0", "-0.0", "0e5", "1e-999"}, {"1e-7"}, {"5", "5.0", "0.5e1"}, {"5.01"},
		{"9007199254740992", "9007199254740992.0", "9007199254740993.0"}, {"9007199254740993"},
		{"9223372036854775807"}, {"9223372036854775808"}, {"1e999"},
		{`""`}, {`"5"`}, {"true", `"true"`, `"\u0074rue"`}, {`"\uffff"`}, {`"😀"`, `"\ud83d\ude00"`},
	}
	for i, row := range rows {
		for _, x := range row {
			a := ValueOf([]byte(x))
			if again := ValueOf(a.AppendJSON(nil)); again != a {
				t.Errorf("%s comes back as %s", x, again)
			}
			for j, other := range rows {
				b := ValueOf([]byte(other[0]))
				if Compare(a, b) != cmp.Compare(i, j) || (a == b) != (i == j) || bytes.Equal(a.AppendKey(nil), b.AppendKey(nil)) != (i == j) {
					t.Errorf("%s against %s: Compare gives %d", x, other[0], Compare(a, b))
				}
			}
		}
	}
}

func TestParseNumberAgreesWithStrconv(t *testing.T) {
	r := testkit.Rand(t)
	for range 100_000 {
		text := fmt.Sprintf("%d.%0*d", r.Int64()>>r.IntN(64)-5, r.IntN(12), r.Int64()>>r.IntN(64))
		want, err := strconv.ParseFloat(text, 64)
		if got := ParseNumber([]byte(text)); err != nil || got != FloatValue(want) {
			t.Fatalf("%s: got %s, want %v (%v)", text, got, want, err)
		}
	}
}

func TestPaths(t *testing.T) {
	data := []byte(`{"a.b":1,"a":{"b":2,"c":[3,[4]]},"l":[{"x":5},6,[{"x":[]},{"x":null}]],"\u00e9":7}`)
	for _, c := range []struct {
		path                       Path
		text                       string
		values, attributes, single string
	}{
		{DottedPath("a.b"), "a.b", "1", "1", "1"},
		{Path{Steps: []string{"a", "b"}}, "a.'b'", "2", "2", "2"},
		{DottedPath("a.c"), "a.c", "3 4", "[3,[4]]", ""},
		{DottedPath("l.x"), "l.x", "5 null", "5 [] null", ""},
		{DottedPath("é"), "é", "7", "7", "7"},
		{DottedPath("é.x"), "é.x", "", "", ""},
		{Path{Steps: []string{"a.c"}}, "'a.c'", "", "", ""},
	} {
		collect := func(each func([]byte, func([]byte) bool)) string {
			var all []string
			each(data, func(raw []byte) bool { all = append(all, string(raw)); return true })
			return strings.Join(all, " ")
		}
		got := [...]string{c.path.String(), collect(c.path.Values), collect(c.path.Attributes), string(c.path.Single(data))}
		if want := [...]string{c.text, c.values, c.attributes, c.single}; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestInstants(t *testing.T) {
	for text, want := range map[string]string{
		"2026-01-01T08:00:00-05:00":       "2026-01-01T13:00:00Z",
		"2026-01-01t08:00:00.1234567891z": "2026-01-01T08:00:00.123456789Z",
		"2026/01/02 03:04":                "2026-01-02T03:04:00Z",
		"2026-01-02 03:04:05 +0530":       "2026-01-01T21:34:05Z",
		"2024-02-29":                      "2024-02-29T00:00:00Z",
		"2016-12-31T23:59:60Z":            "2017-01-01T00:00:00Z",
		"1767268801.1":                    "2026-01-01T12:00:01.1Z",
		"1767268801000.5":                 "2026-01-01T12:00:01.0005Z",
		"-1.25":                           "1969-12-31T23:59:58.75Z",
		"99999999999":                     "5138-11-16T09:46:39Z",
		"1e11":                            "1973-03-03T09:46:40Z",
	} {
		if got, ok := ParseInstant(text); !ok || got.Format(time.RFC3339Nano) != want {
			t.Errorf("%s: got %v, %t; want %s", text, got, ok, want)
		}
	}
	for _, text := range []string{
		"", "soon", "2026-02-29", "2026-13-01", "2026-01/01", "2026-01-01T", "2026-01-01T24:00", "2026-01-01T12",
		"2026-01-01T12:00:00.", "2026-01-01T12:00+", "2026-01-01T12:00Zx", "2026-01-011", "17672688010",
	} {
		if got, ok := TextValue(text).Instant(); ok {
			t.Errorf("%q was read as %v", text, got)
		}
	}
}

func TestFarInstantsSaturate(t *testing.T) {
	for text, want := range map[string]int64{
		"9999-12-31": math.MaxInt64, "1e999": math.MaxInt64, "9223372036854775807": math.MaxInt64,
		"0001-01-01": math.MinInt64, "-1e999": math.MinInt64, "-9223372036854775808": math.MinInt64, "4.999": 4_999_000_000,
	} {
		if at, ok := ParseInstant(text); !ok || Nanos(at) != want {
			t.Errorf("%s: got %d, %t", text, Nanos(at), ok)
		}
	}
}

func TestDurations(t *testing.T) {
	for text, want := range map[string]string{
		"500ms": "500ms", "90s": "1m30s", "1h30m": "1h30m", "7d": "7d", "1.5d2h": "1d14h", "2h1d": "1d2h", "-30d": "-30d", "0": "0s",
	} {
		if d, err := ParseDuration(text); err != nil || FormatDuration(d) != want {
			t.Errorf("%s: got %v, %v; want %s", text, d, err, want)
		}
	}
	for _, text := range []string{"", "5", "d", "5 m", "1w", "1h-5m", "200000d", "100000d100000d", "2000000h100000d", "9999999999999999999s"} {
		if d, err := ParseDuration(text); err == nil {
			t.Errorf("%q was read as %v", text, d)
		}
	}
}
