package origin_test

import (
	"reflect"
	"testing"

	"github.com/tidings/tidings/internal/origin"
)

func TestOriginsOfEveryLevelAreRead(t *testing.T) {
	for stored, want := range map[string]struct {
		kind     origin.Kind
		body     string
		untagged bool
	}{
		"":                  {origin.None, "", true},
		"\x00topic":         {origin.SOAP, "\x00topic", true},
		"pullpoint-x\x00":   {origin.SOAP, "pullpoint-x\x00", true},
		"\x01\x00topic":     {origin.SOAP, "\x00topic", true},
		"\x02of a new kind": {2, "of a new kind", false},
	} {
		o := origin.Parse([]byte(stored))
		again := origin.Parse(o.Append(nil))
		if o.Kind != want.kind || string(o.Body) != want.body || again.Kind != o.Kind || string(again.Body) != want.body {
			t.Errorf("%q reads as %+v, and then as %+v", stored, o, again)
		}
		if body, ok := origin.Untagged([]byte(stored)); ok != want.untagged || ok && string(body) != want.body {
			t.Errorf("%q without a tag is %q, %t", stored, body, ok)
		}
	}
}

func TestFactsAndAFrontEndsPartLeaveEachOtherAlone(t *testing.T) {
	for _, facts := range []origin.Facts{{}, {Depth: 3}, {Depth: 2, Trail: []origin.Hop{{Subscription: 7, Seq: 1}, {Subscription: 300, Seq: 1 << 40}}}} {
		// The last body is what a publisher would send to pass for a chained result.
		for _, o := range []origin.Origin{{}, {Kind: origin.SOAP, Body: []byte("\x00topic")}, {Kind: origin.SOAP, Body: origin.Facts{Depth: 8}.Append(nil)}} {
			stored := o.Append(facts.Append(nil))
			if gotFacts, got := origin.FactsOf(stored), origin.Parse(stored); !reflect.DeepEqual(gotFacts, facts) || !reflect.DeepEqual(got, o) {
				t.Errorf("%+v with %+v reads as %+v with %+v", o, facts, got, gotFacts)
			}
			if _, ok := origin.Untagged(stored); ok != (facts.Depth == 0) {
				t.Errorf("%q has a form without tags: %t", stored, ok)
			}
		}
	}
}

func TestAnUnknownFactIsPassedOver(t *testing.T) {
	if got := origin.FactsOf([]byte("\x1f\x08\x63\x03new\x01\x01\x05")); got.Depth != 5 {
		t.Errorf("got %+v", got)
	}
}
