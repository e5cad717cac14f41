package dedupe

import (
	"bytes"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/level"
)

func TestADeliveryIsKnownForItsLifetimeAndAcrossSnapshots(t *testing.T) {
	const start = int64(1_700_000_000 * time.Second)
	written := func(table *Table) (w codec.Writer) {
		table.Snapshot(level.Rules)(&w, func() {})
		return w
	}
	running, restarted := New(), New()
	for _, step := range []struct {
		after time.Duration
		id    uint64
		fresh bool
	}{
		{0, 1, true}, {time.Hour, 1, false}, {time.Hour, 2, true}, {DeliveryLifetime, 1, false},
		{DeliveryLifetime + time.Minute, 1, true}, {DeliveryLifetime + time.Minute, 2, false},
	} {
		// Other settings do not make a redelivery new.
		e := &entry.Publish{Owner: entry.SourcePrefix + "s", Key: entry.Key{step.id}, Digest: uint64(step.after)}
		restarted = Read(codec.NewReader(written(restarted)), level.Rules)
		for _, table := range []*Table{running, restarted} {
			if _, fresh, err := table.Add(e, Answer{}, start+int64(step.after), level.Rules); fresh != step.fresh || err != nil {
				t.Errorf("%+v: got %v, %v", step, fresh, err)
			}
		}
		if !bytes.Equal(written(running), written(restarted)) {
			t.Errorf("%+v: a restart changed the table", step)
		}
	}
}

func TestABusySourceForgetsOnlyItsOwnDeliveries(t *testing.T) {
	const most, sent = 1000, 5000
	var table deliveries
	table.add("quiet", delivery{id: entry.Key{0, 1}}, most)
	for i := range uint64(sent) {
		if table.add("busy", delivery{id: entry.Key{i}}, most); len(table.known) > most {
			t.Fatalf("it holds %d", len(table.known))
		}
	}
	if !table.has(entry.Key{0, 1}) || table.has(entry.Key{0}) || !table.has(entry.Key{sent - most + 10}) {
		t.Error("the wrong deliveries were forgotten")
	}
}
