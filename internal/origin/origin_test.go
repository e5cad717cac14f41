package origin_test

import (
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
