package publication

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/publication/zones"
	"github.com/tidings/tidings/internal/testkit"
)

func TestSpellings(t *testing.T) {
	for want, texts := range map[string][]string{
		"2026-03-02T09:00:01Z": {
			"1772442001", "1772442001000", "1772442001000000", "1772442001000000000", "0001772442001",
			"02/Mar/2026:09:00:01 +0000", "2/Mar/2026:04:00:01 -05:00", "2026-03-2 09:00:01",
			"2026-03-02 10:00:01 +0100 CET", "2026-03-02 06:00:01 -0300 -03", "2026-03-02 19:00:01 +1000 ChST",
			"20260302T090001Z", "20260302T143001+0530", "20260302T100001+01",
			"Mon, 02 Mar 2026 09:00:01 GMT", "Mon, 2 Mar 2026 01:00:01 -0800",
			"Mon Mar 02 09:00:01 UTC 2026", "Mon Mar  2 10:00:01 +0100 2026", "Mon Mar 2 14:30:01 GMT+05:30 2026",
			"/Date(1772442001000)/", "/Date(1772442001000-0500)/", "Mar 02, 2026 @ 09:00:01",
			"2026-03-02T10:00:01+01:00[Europe/Paris]", "2026-03-02T09:00:01Z[UTC]",
		},
		"2026-03-02T09:00:01.5Z": {
			"1772442001.5", "1772442001,50", "1772442001.5" + strings.Repeat("0", 200), "1772442001500", "2026-03-02 09:00:01,500",
			"2026-03-02 09:00:01.5 +0000 UTC", "02/Mar/2026:09:00:01.5 +0000", "20260302T090001,5Z", "Mon, 02 Mar 2026 09:00:01.5 GMT",
			"Mon Mar 02 09:00:01,5 UTC 2026", "Mar 2, 2026 @ 09:00:01.500",
		},
		"1969-12-31T23:59:59Z": {"/Date(-1000)/"},
	} {
		for _, text := range texts {
			if got, ok := TextValue(text).Instant(); !ok || got.Format(time.RFC3339Nano) != want {
				t.Errorf("%s: got %v, %t; want %s", text, got, ok, want)
			}
		}
	}
	for _, text := range []string{
		"177244200", "177244200100", "1772442001000.5", "1772442001.", "-772442001", " 1772442001", "03/02/2026 09:00:01", "20260302",
		"30/Feb/2026:09:00:01 +0000", "Mon, 02 Mar 2026 09:00:01 EST", "Mon Mar 02 09:00:01 2026", "Mar  2 09:00:01", "/Date()/ ", "/Date(1000",
		"/Date(1000+)/", "2026-03-02T10:00:01[Europe/Paris]", "2026-03-02T10:00:01+01:00[Europe", "2026-03-02 09:00:01,",
	} {
		if got, ok := TextValue(text).Instant(); ok {
			t.Errorf("%q was read as %v", text, got)
		}
	}
}

func TestSizeGivesTheUnit(t *testing.T) {
	for text, want := range map[string]string{
		"99999999999999":    "5138-11-16T09:46:39.999Z",
		"1e14":              "1973-03-03T09:46:40Z",
		"100000000000000.5": "1973-03-03T09:46:40.0000005Z",
		"99999999999999999": "5138-11-16T09:46:39.999999Z",
		"1e17":              "1973-03-03T09:46:40Z",
		"1e19":              "2286-11-20T17:46:40Z",
	} {
		if got, ok := ParseInstant(text); !ok || got.Format(time.RFC3339Nano) != want {
			t.Errorf("%s: got %v, %t; want %s", text, got, ok, want)
		}
	}
}

func TestTimesWithNoOffsetAcrossDaylightSaving(t *testing.T) {
	for _, c := range [][3]string{
		{"America/Toronto", "2026-03-08 01:59", "2026-03-08T06:59:00Z"},
		{"America/Toronto", "2026-03-08 02:30", "2026-03-08T07:30:00Z"}, // skipped
		{"America/Toronto", "2026-03-08 03:00", "2026-03-08T07:00:00Z"},
		{"America/Toronto", "2026-11-01 01:30", "2026-11-01T05:30:00Z"}, // repeated
		{"America/Toronto", "2026-11-01 02:00", "2026-11-01T07:00:00Z"},
		{"Europe/Paris", "2026-03-29 02:30", "2026-03-29T01:30:00Z"},
		{"Europe/Paris", "2026-10-25 02:30", "2026-10-25T00:30:00Z"},
		{"Europe/Paris", "2100-07-01", "2100-06-30T22:00:00Z"},
		{"Asia/Tokyo", "Mar 2, 2026 @ 09:00:00.000", "2026-03-02T00:00:00Z"},
		{"Asia/Tokyo", "1772442001", "2026-03-02T09:00:01Z"},
	} {
		zone, _ := zones.Find(c[0])
		if got, ok := TextValue(c[1]).InstantIn(zone); !ok || got.Format(time.RFC3339) != c[2] {
			t.Errorf("%s in %s: got %v, %t; want %s", c[1], c[0], got, ok, c[2])
		}
	}
}

func TestOlderInstantsAreReadAsBefore(t *testing.T) {
	r := testkit.Rand(t)
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	for range 5000 {
		text := pick("2026-03-02", "2024/02/29", "0000-01-31") + pick("", "T09:00", " 23:59:60", "t09:00:01.1234567891") +
			pick("", " ") + pick("", "Z", "z", "UTC", "+05", "-0530", "+23:59")
		old, was := FirstInstants.Of(TextValue(text))
		if now, is := AllInstants.Of(TextValue(text)); was && (!is || !now.Equal(old)) {
			t.Fatalf("%q was %v, and is %v, %t", text, old, now, is)
		}
	}
}

func TestTheUsualSpellingIsReadAsAnyOther(t *testing.T) {
	r, usual, refused := testkit.Rand(t), 0, 0
	zones := []*time.Location{time.UTC, time.FixedZone("", 3600)}
	endings := []string{"", "Z", "z", ".5Z", ",123456789012", ".", "+05:30", " -0800", " UTC", "Z[UTC]", ".25 +0100 CET", "+24:00", "ZZ"}
	const others = "0123456789-:/T t.Z+\x00\xff"
	for range 100_000 {
		text := fmt.Appendf(nil, "%04d-%02d-%02d%c%02d:%02d:%02d%s", r.IntN(10_000), r.IntN(14), r.IntN(33), "T "[r.IntN(2)],
			r.IntN(25), r.IntN(61), r.IntN(62), endings[r.IntN(len(endings))])
		switch r.IntN(4) {
		case 0:
			text[r.IntN(len(text))] = others[r.IntN(len(others))]
		case 1:
			text = text[:r.IntN(len(text))]
		}
		zone := zones[r.IntN(len(zones))]
		got, ok := parseSpelled(string(text), zone)
		if want, wantOK := parseAnySpelling(string(text), zone); !got.Equal(want) || ok != wantOK {
			t.Fatalf("%q in %v is %v, %v, not %v, %v", text, zone, got, ok, want, wantOK)
		}
		if (&spellingReader{dateReader: dateReader{rest: string(text)}}).usual() {
			usual++
		} else if !ok {
			refused++
		}
	}
	if usual == 0 || refused == 0 {
		t.Errorf("%d were usual, and %d refused", usual, refused)
	}
}
