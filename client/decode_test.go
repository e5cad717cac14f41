package client

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
)

const (
	plainMatch = `{"subscription":"s","subscription_id":"1","kind":"match","seq":7,"version":2,"position":41,"time":"2030-01-01T00:00:00.5Z",` +
		`"publications":[{"position":41,"time":"2030-01-01T00:00:00.5Z","data":{"class":"stock","symbol":"ABC","price":12.50}}],"variables":{},"attempt":1}`
	everyField = ` { "subscription" : "é\u00e9\n", "subscription_id":"2", "kind":"gap", "replay": true, "test":true , "seq":18446744073709551615, "version":3, "labels":{"b":"}", "a":"<\u00e9"}, "position":1,
		"time":"2030-01-01T00:00:01Z", "match_time":"2029-01-01T00:00:00Z", "new":[{"a":"]"},null], "newer":-1.5e3,
		"publications":[{"data":{"a":"}\"\\","b":[{}]},"new":true},{"position":2,"origin":{"site":"n\u00f6rth","position":3,"time":"2028-01-01T00:00:00Z","new":1},"data":{}}], "variables":{"O":17}, "values":{"sum($B)":1.5e9},
		"unheard":["a","b/\u00e9"], "site":"north",
		"reason":"r", "first_seq":4, "first_position":5,"late":11,"unreadable":12,"future":13, "last_position":6, "attempt":7, "redrive_of":8, "error":"e", "cursor":"c", "done":9, "total":10 } `
)

// reflected is Notification without its methods, so encoding/json decodes it unaided.
type reflected Notification

func TestTheDecoderAgreesWithEncodingJSON(t *testing.T) {
	texts := []string{plainMatch, everyField, plainMatch, everyField, `{"kind":"end"}`}
	var pulled Pulled
	if err := pulled.decode([]byte(`{"notifications":[` + strings.Join(texts, ",") + `],"receipt":"r","new":{},"caught_up":true}`)); err != nil {
		t.Fatal(err)
	}
	if len(pulled.Notifications) != len(texts) || pulled.Receipt != "r" || !pulled.CaughtUp {
		t.Fatalf("got %+v", pulled)
	}
	for i, text := range texts {
		want := reflected{Raw: []byte(strings.TrimSpace(text))}
		if err := json.Unmarshal([]byte(text), &want); err != nil {
			t.Fatal(err)
		}
		if got := reflected(pulled.Notifications[i]); !reflect.DeepEqual(got, want) {
			t.Errorf("got  %+v\nwant %+v", got, want)
		}
	}
	for field, value := range reflect.ValueOf(pulled.Notifications[1]).Fields() {
		if value.IsZero() {
			t.Errorf("%s is not covered", field.Name)
		}
	}
}

func TestATruncatedReplyIsAnError(t *testing.T) {
	body := []byte(`{"notifications":[` + everyField + `],"caught_up":true}`)
	for end := range body {
		if new(Pulled).decode(body[:end]) == nil {
			t.Fatalf("accepted %s", body[:end])
		}
	}
}

func BenchmarkDecodeAThousand(b *testing.B) {
	body := []byte(`{"notifications":[` + strings.Repeat(plainMatch+",", 999) + plainMatch + `]}`)
	b.SetBytes(int64(len(body)))
	b.ReportAllocs()
	for b.Loop() {
		if err := new(Pulled).decode(body); err != nil {
			b.Fatal(err)
		}
	}
}
