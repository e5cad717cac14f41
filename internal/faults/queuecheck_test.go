//go:build linux

package faults

import (
	"cmp"
	"fmt"
	"slices"
	"testing"

	"github.com/tidings/tidings/client"
)

// A queue is the history of a subscription that keeps no total order, or that publishes.
type queue struct {
	// level is the guarantee over its changes of consumer, if it has any.
	level client.Level
	// after is the last position before it was made.
	after uint64
	// byValue: it keeps the order of the items that have one value.
	byValue bool
	// It matches the results with the value reads or, if that is 0, what publishers
	// send. Its own results have the value publishes, and their parents' ids.
	reads, publishes int
	// jobs are in the order of their arrival.
	jobs []*job
}

// A job is a match that a consumer got, or a gap from gapFrom to seq.
type job struct {
	consumer string
	// handout is shared by the jobs that came together.
	handout      *int
	gapFrom, seq uint64
	item         item
	// done: the consumer meant to acknowledge it.
	done bool
	// ack numbers its acknowledgement, if that was answered, and acksBefore counts
	// those answered before it was asked for.
	ack, acksBefore int
}

const chainConsumer = "the journal"

// A match is what the checker knows of one seq so far.
type match struct {
	item
	// previous is the match before it with the same value.
	previous *match
	consumer string
	handout  *int
	ack      int
	// inGap is set beforehand, as the consumer that got the gap may be the slower to record it.
	done, inGap bool
}

func (q *queue) matches(journal []item) (matches []*match) {
	latest := map[int]*match{}
	for _, it := range journal[q.after:] {
		if q.reads == 0 && it.Value < values || q.reads != 0 && it.Value == q.reads {
			m := &match{item: it, previous: latest[it.Value]}
			matches, latest[it.Value] = append(matches, m), m
		}
	}
	return matches
}

func (q *queue) check(journal []item) error {
	matches := q.matches(journal)
	for _, j := range q.jobs {
		switch {
		case j.seq < 1 || j.seq > uint64(len(matches)):
			return fmt.Errorf("seq %d came, of %d matches", j.seq, len(matches))
		case j.gapFrom == 0:
		case q.level != client.AtMostOnce:
			return fmt.Errorf("a gap stood for seq %d to %d", j.gapFrom, j.seq)
		default:
			for _, m := range matches[j.gapFrom-1 : j.seq] {
				m.inGap = true
			}
		}
	}
	for _, j := range q.jobs {
		if j.gapFrom != 0 {
			continue
		}
		if err := q.checkJob(j, matches[j.seq-1]); err != nil {
			return fmt.Errorf("seq %d %w", j.seq, err)
		}
	}
	if err := q.checkResults(journal, matches); err != nil {
		return err
	}
	if i := slices.IndexFunc(matches, func(m *match) bool { return !m.done && !m.inGap }); i >= 0 {
		return fmt.Errorf("seq %d of %d was lost", i+1, len(matches))
	}
	return nil
}

func (q *queue) checkJob(j *job, m *match) error {
	switch before := m.previous; {
	case j.item != m.item:
		return fmt.Errorf("was %v, and should be %v", j.item, m.item)
	case q.byValue && before != nil && !before.done && !before.inGap && before.handout != j.handout:
		return fmt.Errorf("came before %v, of the same key, was done", before.item)
	case q.level == client.AtLeastOnce: // what was in doubt at a change is sent on, whatever the old consumer says later
	case m.ack != 0 && m.ack <= j.acksBefore:
		return fmt.Errorf("came to %s after its acknowledgement", j.consumer)
	case m.consumer != "" && m.consumer != j.consumer:
		return fmt.Errorf("went to both %s and %s", m.consumer, j.consumer)
	}
	m.consumer, m.handout, m.done, m.ack = j.consumer, j.handout, m.done || j.done, cmp.Or(m.ack, j.ack)
	return nil
}

// checkResults wants them in the order of their matches, so that none can be there twice.
func (q *queue) checkResults(journal []item, matches []*match) error {
	for _, it := range journal {
		if q.publishes == 0 || it.Value != q.publishes {
			continue
		}
		i := slices.IndexFunc(matches, func(m *match) bool { return m.ID == it.ID })
		if i < 0 {
			return fmt.Errorf("the result for id %d is a repeat, out of order, or of no match", it.ID)
		}
		if m := matches[i]; m.consumer != "" && q.level != client.AtLeastOnce {
			return fmt.Errorf("id %d went to both %s and %s", it.ID, m.consumer, chainConsumer)
		}
		matches[i].done, matches = true, matches[i+1:]
	}
	return nil
}

func TestQueueCheckerFindsPlantedBreaches(t *testing.T) {
	sound := func() (*queue, *[]item) {
		journal := []item{{1, 0}, {2, 5}, {3, 0}, {4, 7}, {5, 7}, {4, values}, {5, values}}
		return &queue{level: client.ExactlyOnce, byValue: true, publishes: values, jobs: []*job{
			{consumer: "a", handout: new(int), seq: 2, item: journal[1], done: true, ack: 1},
			{consumer: "a", handout: new(int), seq: 1, item: journal[0]},
			{consumer: "a", handout: new(int), seq: 1, item: journal[0], done: true},
			{consumer: "b", handout: new(int), seq: 3, item: journal[2], done: true, acksBefore: 1},
		}}, &journal
	}
	if q, journal := sound(); q.check(*journal) != nil {
		t.Fatal(q.check(*journal))
	}
	add := func(j job) func(*queue, *[]item) {
		return func(q *queue, _ *[]item) { q.jobs = append(q.jobs, &j) }
	}
	for name, plant := range map[string]func(*queue, *[]item){
		"a lost job":              func(q *queue, _ *[]item) { q.jobs = q.jobs[1:] },
		"a key out of order":      func(q *queue, _ *[]item) { q.jobs[2], q.jobs[3] = q.jobs[3], q.jobs[2] },
		"another item":            func(q *queue, _ *[]item) { q.jobs[0].item.ID = 9 },
		"two consumers":           func(q *queue, _ *[]item) { q.jobs[1].consumer = "b" },
		"a repeat after its ack":  add(job{consumer: "a", seq: 2, item: item{2, 5}, acksBefore: 1}),
		"a forbidden gap":         add(job{gapFrom: 1, seq: 1}),
		"a job that is published": add(job{consumer: "a", seq: 4, item: item{4, 7}}),
		"a lost result":           func(_ *queue, journal *[]item) { *journal = (*journal)[:6] },
		"a repeated result":       func(_ *queue, journal *[]item) { *journal = append(*journal, item{5, values}) },
		"results out of order":    func(_ *queue, journal *[]item) { slices.Reverse((*journal)[5:]) },
	} {
		q, journal := sound()
		if plant(q, journal); q.check(*journal) == nil {
			t.Errorf("%s went unnoticed", name)
		}
	}
}
