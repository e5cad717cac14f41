package broker

import (
	"bytes"
	"context"
	"testing"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/origin"
	"github.com/tidings/tidings/internal/problem"
)

// These let the tests of requests do what a broker does at a level of their choice.

func RaiseToLatest(ctx context.Context, b *Broker) error {
	_, err := b.propose(ctx, &entry.Raise{Level: level.Latest})
	return err
}

func ConsumeAt(ctx context.Context, b *Broker, at level.Level, inbox string, maxMessages int, send func([]notification.Notification) int) error {
	return b.consume(ctx, at, "", inbox, maxMessages, send)
}

func StoreResource(ctx context.Context, b *Broker, key, value string) error {
	_, err := b.propose(ctx, &entry.Resource{Key: key, Value: value})
	return err
}

func TestTheLargestUserOfThePublishersShareIsRefusedFirst(t *testing.T) {
	var share publishersShare
	for _, flooder := range []string{"a", "b", "c"} {
		for share.draw(flooder, 100, 1<<20) {
			continue
		}
	}
	if !share.draw("new", 100, 1<<20) || share.draw("a", 100, 1<<20) || share.total > 1<<20 {
		t.Errorf("drawn: %v", share.drawn)
	}
}

func TestTheFirstLevelPublishesAsItAlwaysDid(t *testing.T) {
	caller := access.NewPrincipal("red", access.Publish, nil)
	data, soap := []byte(`{"a":1}`), []byte("\x00topic\x00\x00\x00<a/>")
	var batch Batch
	if err := batch.AddWithOrigin(data, origin.Origin{Kind: origin.SOAP, Body: soap}); err != nil {
		t.Fatal(err)
	}
	first, err := newPublish(&batch, RequestID{Key: "k"}, caller, level.First)
	if err != nil {
		t.Fatal(err)
	}
	// The key is the start of the SHA-256 of "red", NUL and "k".
	old := &entry.Publish{Key: entry.Key{0x879eae25e35c02ed, 0x864b7384eb82ce2a}, Digest: first.Digest}
	if old.Add(data, soap); !bytes.Equal(entry.Encode(first), entry.Encode(old)) {
		t.Errorf("got %+v, want %+v", first, old)
	}
	raised, err := newPublish(&batch, RequestID{Key: "k"}, caller, level.Isolation)
	if err != nil || raised.Key != first.Key || raised.Digest != first.Digest || bytes.Equal(raised.Body, first.Body) {
		t.Errorf("a retry after the raise must be tagged, and still a repeat: %+v, %v", raised, err)
	}
	for _, e := range []*entry.Publish{first, raised} {
		for event := range e.Events(1, 0) {
			if o := origin.Parse(event.Origin); o.Kind != origin.SOAP || !bytes.Equal(o.Body, soap) {
				t.Errorf("%q reads as %+v", event.Origin, o)
			}
		}
	}
	if _, err := newPublish(&batch, RequestID{Producer: "p"}, caller, level.First); !problem.Is(err, problem.UpgradePending) {
		t.Errorf("a producer: %v", err)
	}
}
