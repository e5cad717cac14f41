package entry

import (
	"bytes"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/attempt"
	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/subscription"
)

var header = Header{Writer: 1 << 63, Counter: 7, Time: 1e18}

// samples holds every kind of entry, with every stored field set.
func samples() []Entry {
	spec := subscription.Spec{
		Filter: subscription.Filter{Text: "[a,eq,1]", Guard: "guard", Scope: "[b,eq,2]"},
		Consumer: subscription.Consumer{
			Inbox: "inbox", Webhook: &subscription.Webhook{URL: "http://a.test/", Secret: "s", Batch: 3, Format: "json", Reference: "r"},
		},
		Policy: subscription.Policy{
			Continuity:  subscription.Continuity{Filter: subscription.AtMostOnce, Consumer: subscription.ExactlyOnce, Policy: subscription.AtLeastOnce},
			MaxAttempts: 4, Expires: 5, Details: "details",
		},
		Notes: &subscription.Notes{
			Description: "d", Labels: `{"a":"b"}`, Set: "s", Lifetime: 6, Earlier: []subscription.EarlierLabels{{Through: 7, Labels: `{"a":"c"}`}},
		},
	}
	run := Run{Number: 1, Epoch: 2, First: 3, Last: 9, GapThrough: 5}
	small, large := &Publish{Key: Key{1, 2}, Digest: 3}, &Publish{}
	small.Add([]byte(`{}`), []byte("<a/>"))
	large.Add([]byte(`{"a":"`+strings.Repeat("x", 2*compressAboveBytes)+`"}`), nil)
	return []Entry{
		&Tick{}, small, large,
		&Create{Owner: "ann", Definitions: []subscription.Definition{{
			Name: "s", From: subscription.Bound{Kind: subscription.Relative, Value: -1}, Until: subscription.Bound{Kind: subscription.Now}, Spec: spec,
		}}},
		&Change{Number: 1, Base: 2, Spec: spec, Owner: "ann", Fresh: true, Handover: subscription.ExactlyOnce, Wait: time.Second},
		&Pause{Number: 1, Paused: true},
		&Delete{Number: 1},
		&Claim{Inbox: "inbox", Sender: "node", Lease: time.Minute, Runs: []Run{run, run}},
		&Settle{Receipt: 1, Inbox: "inbox", Verdict: InDoubt, Failed: []Failure{{"s", 2, "no", 0}}, Error: "500", RetryAfter: time.Hour, Pause: true},
		&Settle{Receipt: 1, Failed: []Failure{{"s", 2, "no", time.Minute}, {"s", 3, "", AtOnce}}, Bury: true},
		&Extend{Receipt: 1, Inbox: "inbox", Lease: time.Minute},
		&Bury{Run: run, Letter: &notification.Notification{
			Kind: notification.Match, Seq: 3, Version: 1, Position: 8, Time: 9, MatchTime: 10, Variables: []byte(`{}`), Attempt: 2,
			Events: []publication.Event{{Position: 8, Time: 9, Data: []byte(`{}`), Origin: []byte("<a/>")}},
		}},
		&Chain{
			Receipt: 1, Through: 2, BudgetBytes: 3, PauseReason: "loops", Results: Publish{Count: small.Count, Body: small.Body},
			Letters: []*notification.Notification{{Kind: notification.Gap, Seq: 2, Error: "no"}},
		},
		&Attempts{Receipt: 1, Number: 2, BudgetBytes: 3, Attempts: []attempt.Attempt{
			{Time: 1, Seq: 2, LastSeq: 3, Status: 500, Duration: 4, Answer: "no", Private: true, Error: "500"},
		}},
		&Discard{Number: 1},
		&Replay{Number: 1, Base: 2, Filter: spec.Filter, From: subscription.Bound{Kind: subscription.Earliest}, Until: subscription.Bound{Kind: subscription.Now}},
		&ReplayStep{Number: 1, ID: 2, Step: 3, Cursor: "c", Notifications: []*notification.Notification{{Kind: notification.Gap, Labels: "{}", Replay: true}}},
		&StopReplays{Number: 1},
		&Token{Name: "acme", Value: "stored", Expires: 9},
		&Pause{Number: 3, Tenants: []Tenant{{"acme", Key{1, 2}, 5}}},
		&Change{Number: 3, NewOwner: new("acme"), Tenants: []Tenant{{"acme", Key{1, 2}, 5}}},
		&Link{Command: []byte("command"), Publications: Publish{Count: 1, Body: []byte("\x02{}\x01o")}},
		&Session{Tenant: Tenant{"acme", Key{1, 2}, 5}, Command: []byte("command"), Publications: Publish{Count: 1, Body: []byte("\x02{}\x01o")}},
		&Shed{DeadLetterBytes: 1, AttemptBytes: 2, Deliveries: 3},
		&Delete{Number: 1, Base: 2},
		&Create{Key: Key{1, 2}, Digest: 3, KeyOwner: "ann"},
		&Redrive{Number: 1, Seqs: []uint64{2, 3}},
		&Raise{Level: level.Latest},
		&Allow{Grants: []Grant{{1, Allowance{2, false}, Allowance{3, true}}}},
		&Cut{AsOf: 1, Trimmed: 2, Feeds: []CutFeed{{3, 4, 5, []byte("marks")}}},
		&Publish{Owner: "ann", Producer: Key{4, 5}, Sequence: 6, Count: small.Count, Body: small.Body},
		&Trim{Position: 1, Time: 2},
		&Restart{Sender: "node"},
		&Resource{Key: "k", Value: "v", Owner: "ann", Expires: 1},
		&PutResource{Resource: Resource{Key: "k", Value: "v"}, MaxCount: 2, Conditional: true, Old: Key{3, 4}},
	}
}

func record(entries ...Entry) []byte {
	data := header.Start(nil)
	for _, e := range entries {
		data = append(data, Encode(e)...)
	}
	return data
}

func openAll(data []byte) (Header, []Entry, error) {
	h, sealed, err := Split(data)
	entries := make([]Entry, len(sealed))
	for i := 0; i < len(sealed) && err == nil; i++ {
		entries[i], err = sealed[i].Open()
	}
	return h, entries, err
}

func TestEveryKindSurvivesARecord(t *testing.T) {
	want := samples()
	h, got, err := openAll(record(want...))
	if err != nil || h != header || len(got) != len(want) {
		t.Fatalf("got %+v and %d entries, %v", h, len(got), err)
	}
	for i := range want {
		if !reflect.DeepEqual(got[i], want[i]) {
			t.Errorf("got %+v, want %+v", got[i], want[i])
		}
	}
	for k := range readers {
		if !slices.ContainsFunc(want, func(e Entry) bool { return e.kind() == k }) {
			t.Errorf("kind %d has no sample", k)
		}
	}
}

// An entry of the first level is a first part of the same entry with these fields.
func TestTheLaterFieldsOfAnEntrySurviveARecord(t *testing.T) {
	run := Run{Number: 1, First: 3, Last: 9, Position: 12, Exact: true}
	want := []Entry{
		&Claim{Inbox: "inbox", Runs: []Run{run, run}, AsOf: 7},
		&Settle{Receipt: 1, Only: []Part{{"s", 4}}},
		&Bury{Run: run, Letter: &notification.Notification{Kind: notification.Gap}, AsOf: 7, BudgetBytes: 8},
		&Change{Spec: subscription.Spec{Filter: subscription.Filter{Level: level.Latest}, Policy: subscription.Policy{MaxHolding: 9}}},
	}
	if _, got, err := openAll(record(want...)); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestACutEntryIsRefused(t *testing.T) {
	for _, e := range samples() {
		whole := record(e)
		for end := len(header.Start(nil)) + 1; end < len(whole); end++ {
			if _, _, err := openAll(whole[:end]); err == nil {
				t.Errorf("%T opens with %d bytes of %d", e, end, len(whole))
			}
		}
	}
}

func TestWhatALaterReleaseWroteIsRefused(t *testing.T) {
	for want, data := range map[string][]byte{
		"format 2": {2, 1, 1, 1},
		"kind 99":  append(header.Start(nil), 99, 0, 0),
	} {
		if _, _, err := openAll(data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error about %s", err, want)
		}
	}
}

func TestAPublishMustHoldWhatItCounts(t *testing.T) {
	for _, e := range []*Publish{
		{Count: 2, Body: codec.Writer{2, '{', '}', 0}},
		{Count: 0, Body: codec.Writer{2, '{', '}', 0}},
		{Count: 1, Body: codec.Writer{9, '{', '}', 0}},
		{Count: 1, Body: codec.Writer{0, 0}},
	} {
		if _, _, err := openAll(record(e)); err == nil {
			t.Errorf("%+v opens", e)
		}
	}
}

func TestLogTimeAlwaysGrows(t *testing.T) {
	for previous, want := range map[int64]int64{5: 10, 10: 11, 20: 21} {
		if got := (Header{Time: 10}).After(previous); got != want {
			t.Errorf("after %d comes %d, want %d", previous, got, want)
		}
	}
}

func FuzzRecord(f *testing.F) {
	for _, e := range samples() {
		f.Add(record(e))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, entries, err := openAll(data)
		if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 4*maxPayloadBytes {
			t.Fatalf("%d bytes take %d to open", len(data), after.TotalAlloc-before.TotalAlloc)
		}
		if err != nil {
			return
		}
		written := record(entries...)
		if _, again, err := openAll(written); err != nil || !bytes.Equal(record(again...), written) {
			t.Fatalf("the entries do not survive being written again: %v", err)
		}
		for _, e := range entries {
			if p, ok := e.(*Publish); ok && len(slices.Collect(p.Events(1, 1))) != p.Count {
				t.Fatalf("%+v does not hold what it counts", p)
			}
		}
	})
}

func TestLocatingChangesNoEvent(t *testing.T) {
	for _, origins := range [][]string{{"", "", ""}, {"", "", "xml"}, {"xml", "", ""}} {
		var e Publish
		for i, origin := range origins {
			e.Add([]byte(`{"a":"`+strings.Repeat("x", []int{0, 200, 20_000}[i])+`"}`), []byte(origin))
		}
		want := slices.Collect(e.Events(5, 7))
		if e.Locate(); len(want) != len(origins) || !reflect.DeepEqual(slices.Collect(e.Events(5, 7)), want) {
			t.Errorf("with the origins %q, the events differ", origins)
		}
	}
}
