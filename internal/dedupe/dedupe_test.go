package dedupe_test

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/dedupe"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/testkit"
)

const lifetime = int64(dedupe.KeyLifetime)

// A journal gives a table the times and positions that the state would.
type journal struct {
	*dedupe.Table
	level    level.Level
	now      int64
	position uint64
}

func newJournal(at level.Level) *journal { return &journal{Table: dedupe.New(), level: at, now: 1} }

// An outcome is "stored", "repeat" or a problem's code.
func (j *journal) publish(e *entry.Publish) (outcome string, position uint64) {
	answer, fresh, err := j.Add(e, dedupe.Answer{First: j.position + 1, Last: j.position + 1}, j.now, j.level)
	switch {
	case err != nil:
		return string(problem.From(err).Code), 0
	case fresh:
		j.position++
		return "stored", answer.First
	}
	return "repeat", answer.First
}

func (j *journal) want(t *testing.T, e *entry.Publish, outcome string) {
	t.Helper()
	if got, _ := j.publish(e); got != outcome {
		t.Fatalf("%+v: got %s, want %s", e, got, outcome)
	}
}

// flood sends new requests until one is refused, and returns how many were not.
func (j *journal) flood(request func(n int) *entry.Publish) (n int) {
	for ; ; n++ {
		if outcome, _ := j.publish(request(n)); outcome != "stored" {
			return n
		}
	}
}

func (j *journal) snapshot() []byte {
	var w codec.Writer
	j.Snapshot(j.level)(&w, func() {})
	return w
}

func id(owner string, n int) entry.Key { return entry.Key{uint64(owner[0]), uint64(n)} }

func keyed(owner string, n int) *entry.Publish {
	return &entry.Publish{Owner: owner, Key: id(owner, n)}
}

func from(owner string, producer int, sequence uint64) *entry.Publish {
	return &entry.Publish{Owner: owner, Producer: id(owner, producer), Sequence: sequence}
}

func TestAProducerCostsOneRecordHoweverFastItSends(t *testing.T) {
	j := newJournal(level.Isolation)
	for sequence := range uint64(dedupe.MaxKeys + 1) {
		if outcome, _ := j.publish(from("a", 1, 3*sequence)); outcome != "stored" {
			t.Fatalf("request %d: %s", sequence, outcome)
		}
	}
	if size := len(j.snapshot()); size > 64 {
		t.Errorf("the table takes %d bytes", size)
	}
	last := from("a", 1, 3*dedupe.MaxKeys)
	if outcome, position := j.publish(last); outcome != "repeat" || position != j.position {
		t.Errorf("the last again: %s at %d", outcome, position)
	}
	last.Digest++
	j.want(t, last, "idempotency_mismatch")
	j.want(t, from("a", 1, last.Sequence-1), "sequence_passed")
}

func TestAProducerLastsAsLongAsItsPublicationsAndTenMinutes(t *testing.T) {
	j := newJournal(level.Isolation)
	j.want(t, from("a", 1, 1), "stored")
	j.Trim(j.now, j.now+lifetime)
	j.want(t, from("a", 1, 1), "repeat")
	j.now += int64(24 * time.Hour)
	j.want(t, from("a", 2, 1), "stored")
	j.Trim(j.now-1, j.now+2*lifetime)
	j.want(t, from("a", 2, 1), "repeat")
	j.want(t, from("a", 1, 1), "stored")
}

func TestTheLargestUsersNewKeysAreRefused(t *testing.T) {
	j := newJournal(level.Isolation)
	if n := j.flood(func(n int) *entry.Publish { return keyed("a", n) }); n != dedupe.MaxKeys {
		t.Fatalf("one user stored %d keys", n)
	}
	for n := range 1000 {
		j.want(t, keyed("b", n), "stored")
	}
	j.now += lifetime
	j.want(t, keyed("a", -1), "limit_reached")
	j.want(t, keyed("a", 0), "repeat")
	j.want(t, keyed("c", 0), "stored")
	j.now++
	j.want(t, keyed("a", 0), "stored")
	j.want(t, keyed("c", 0), "repeat")
}

func TestAtTheFirstLevelAFullTableRefusesEveryone(t *testing.T) {
	j := newJournal(level.First)
	if n := j.flood(func(n int) *entry.Publish { return &entry.Publish{Key: id("a", n)} }); n != dedupe.MaxKeys {
		t.Fatalf("%d keys were stored", n)
	}
	j.want(t, &entry.Publish{Key: id("b", 0)}, "limit_reached")
	j.want(t, &entry.Publish{}, "stored")
}

func TestTheFirstLevelsSnapshotKeepsItsBytes(t *testing.T) {
	j := newJournal(level.First)
	j.want(t, &entry.Publish{Key: entry.Key{7, 8}, Digest: 9}, "stored")
	// The count; then the key, the digest, two positions and a signed time.
	if got, want := j.snapshot(), []byte{1, 7, 8, 9, 1, 1, 2}; !bytes.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestTheLargestUsersProducersGiveWay(t *testing.T) {
	j := newJournal(level.Isolation)
	j.want(t, from("small", 0, 1), "stored")
	if n := j.flood(func(n int) *entry.Publish { return from("a", n, 1) }); n != dedupe.MaxProducers {
		t.Fatalf("one user stored %d producers", n)
	}
	j.want(t, from("a", 1, 2), "stored")
	second := j.flood(func(n int) *entry.Publish { return from("b", n, 1) })
	j.want(t, from("c", 0, 1), "stored")

	j.now += lifetime + 1
	j.want(t, from("b", second, 1), "stored")
	for _, kept := range []*entry.Publish{from("small", 0, 1), from("b", 0, 1), from("a", 1, 2), from("a", 2, 1)} {
		j.want(t, kept, "repeat")
	}
	j.want(t, from("a", 0, 1), "stored")
}

func TestARestoredTableAnswersAlike(t *testing.T) {
	r := testkit.Rand(t)
	steady, restarted := newJournal(level.Isolation), newJournal(level.Isolation)
	for step := range 20_000 {
		owner := fmt.Sprint(r.IntN(4))
		e := keyed(owner, r.IntN(30))
		if r.IntN(2) == 0 {
			e = from(owner, r.IntN(30), uint64(step/300+r.IntN(3)))
		}
		e.Digest = uint64(r.IntN(8) / 7)
		steady.now += r.Int64N(lifetime / 50)
		restarted.now = steady.now
		if r.IntN(100) == 0 {
			trimmed := steady.now - r.Int64N(3*lifetime)
			steady.Trim(trimmed, steady.now)
			restarted.Trim(trimmed, steady.now)
		}
		if got, want := fmt.Sprint(restarted.publish(e)), fmt.Sprint(steady.publish(e)); got != want {
			t.Fatalf("step %d: got %s, want %s", step, got, want)
		}
		if r.IntN(50) == 0 {
			reader := codec.NewReader(restarted.snapshot())
			restarted.Table = dedupe.Read(reader, restarted.level)
			if err := reader.Close(); err != nil || !bytes.Equal(restarted.snapshot(), steady.snapshot()) {
				t.Fatalf("step %d: the snapshots differ: %v", step, err)
			}
		}
	}
}

func TestASnapshotIsOfItsMoment(t *testing.T) {
	j := newJournal(level.Isolation)
	for n := range 10_000 {
		j.want(t, keyed("a", n), "stored")
	}
	j.want(t, from("a", 1, 1), "stored")
	want, write := j.snapshot(), j.Snapshot(j.level)
	j.now += 2 * lifetime
	j.want(t, keyed("a", 0), "stored")
	j.want(t, from("a", 1, 2), "stored")
	var got codec.Writer
	if write(&got, func() {}); !bytes.Equal(got, want) {
		t.Error("later requests changed the snapshot")
	}
}
