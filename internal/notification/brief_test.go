package notification

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/tidings/tidings/internal/origin"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/testkit"
)

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func anySize(r *rand.Rand) uint64 { return r.Uint64()>>r.IntN(64) | 1 }

func anyBrief(r *rand.Rand) Brief {
	b := Brief{
		Subscription: oneOf(r, "s", "orders.large", "a\"b\\", "é\n\u0085"), Labels: oneOf(r, "", `{"team":"red"}`),
		ID:  SubscriptionID{Created: oneOf(r, 0, anySize(r), 1_800_000_000e9+r.Uint64N(100)), Number: anySize(r)},
		Seq: anySize(r), Position: anySize(r), Version: 1 + r.Uint32N(20), Attempt: 1 + r.Uint32N(20),
	}
	event := publication.Event{Position: b.Position, Time: 1_800_000_000e9 + r.Int64N(3)*1e6, Data: []byte(`{"a":1}`)}
	if r.IntN(3) == 0 {
		event.Origin = origin.Facts{Source: origin.Source{Site: "north", Position: anySize(r), Time: r.Int64N(2)}}.Append(nil)
	}
	switch r.IntN(4) {
	case 0:
		b.Rest = &Notification{Kind: Match, Time: 7, Events: []publication.Event{event, event}, Variables: []byte(`{"X":1}`), RedriveOf: r.Uint64N(2)}
	case 1:
		b.Rest = &Notification{Kind: oneOf(r, Gap, End), Time: 7, Reason: "trimmed", FirstSeq: 1}
	default:
		b.Event = &event
	}
	return b
}

func TestABriefIsEncodedAsItsNotificationIs(t *testing.T) {
	r := testkit.Rand(t)
	var list List
	for _, space := range []string{"", "red"} {
		list.Reset()
		for list.Space = space; len(list.Briefs) < 2000; {
			if list.Briefs = append(list.Briefs, anyBrief(r)); r.IntN(4) == 0 {
				list.Briefs = append(list.Briefs, list.Briefs[len(list.Briefs)-1])
			}
		}
		briefs, wholes := BriefEncoder{Space: space}, Encoder{}
		for i := range list.Briefs {
			got, want := briefs.Append(nil, &list.Briefs[i]), wholes.Append(nil, &list.Notifications()[i])
			if string(got) != string(want) || !json.Valid(got) {
				t.Fatalf("got  %s\nwant %s", got, want)
			}
		}
	}
}

func TestAnIDIsItsTimeAndNumberInBase36(t *testing.T) {
	for _, n := range []uint64{0, 1, 35, 36, 36*36 - 1, 36 * 36, 1_800_000_000e9, math.MaxUint64} {
		digits := strconv.FormatUint(n, 36)
		if got := (SubscriptionID{Created: n, Number: 36}).Text(""); got != digits+"-10" {
			t.Errorf("created at %d: %s", n, got)
		}
		if got := (SubscriptionID{Created: 35, Number: n}).Text("red"); got != "red-z-"+digits {
			t.Errorf("number %d: %s", n, got)
		}
	}
}
