package match_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/match"
)

var nine = time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC)

// A story is a Matcher, and its results since they were last looked at.
type story struct {
	match.Matcher
	t       *testing.T
	results []match.Result
}

func (s *story) add(id uint64, text string) {
	s.t.Helper()
	p, err := match.ParsePattern(text)
	if err == nil {
		p, err = match.ParsePattern(p.String())
	}
	if err != nil {
		s.t.Fatal(err)
	}
	s.Add(id, p)
}

// offer spoils the bytes afterwards, as a caller that reuses its buffer would.
func (s *story) offer(after time.Duration, json string) {
	s.t.Helper()
	var err error
	buffer := []byte(json)
	if s.results, err = s.Offer(s.results, nine.Add(after), buffer); err != nil {
		s.t.Fatal(err)
	}
	clear(buffer)
}

// expect takes each result as its id and its publications.
func (s *story) expect(want ...string) {
	s.t.Helper()
	var got []string
	for _, r := range s.results {
		text := fmt.Sprint(r.ID)
		for _, p := range r.Publications {
			text += " " + string(p.Data)
		}
		got = append(got, text+r.Gap)
	}
	if s.results = nil; !slices.Equal(got, want) {
		s.t.Errorf("got %q, want %q", got, want)
	}
}

func TestAbsencesFallDueInOrder(t *testing.T) {
	s := &story{t: t}
	for id, window := range []string{"3m", "1m", "4m", "2m"} {
		s.add(uint64(id), "[a,eq,1] -> ![b,eq,1] within "+window)
	}
	if at, waits := s.Due(); waits {
		t.Errorf("with nothing held, something is due at %v", at)
	}
	s.offer(0, `{"a": 1}`)
	s.Remove(3)
	due, _ := s.Due()
	s.results = s.Advance(nil, due.Add(-1))
	s.expect()
	s.results = s.Advance(nil, due)
	s.expect(`1 {"a":1}`)
	s.offer(time.Hour, `{"b":1}`)
	s.expect(`0 {"a":1}`, `2 {"a":1}`)
}

func TestAPatternIsReplacedWithWhatItHolds(t *testing.T) {
	s := &story{t: t}
	s.add(1, "[a,eq,1] -> [b,eq,1]")
	s.add(2, "[a,eq,1] -> [b,eq,1]")
	s.offer(0, `{"a":1}`)
	s.add(1, "[a,eq,1] -> [b,eq,1]")
	s.add(3, "[b,eq,1] || [b,>,0]")
	s.offer(0, `{"b":1}`)
	s.expect(`2 {"a":1} {"b":1}`, `3 {"b":1}`)
	if !s.Remove(2) || s.Remove(2) || s.Len() != 2 {
		t.Errorf("after removal, Len is %d", s.Len())
	}
	s.offer(0, `{"b":1}`)
	s.expect(`3 {"b":1}`)
}

func TestFinishTakesWhatWaitsForItsOwnTime(t *testing.T) {
	s := &story{t: t}
	s.add(1, "[a,eq,1] -> [b,eq,1] within 1m by ts")
	s.add(2, "[a,eq,1] -> ![c,eq,1] within 1m by ts")
	s.offer(0, `{"b":1,"ts":1700000002}`)
	s.offer(0, `{"a":1,"ts":1700000001}`)
	s.expect()
	s.results = s.Finish(nil)
	s.expect(`1 {"a":1,"ts":1700000001} {"b":1,"ts":1700000002}`)
	if _, waits := s.Due(); waits || s.Len() != 0 {
		t.Error("something outlasts Finish")
	}
}

func TestOddTimes(t *testing.T) {
	s := &story{t: t}
	s.add(1, "[a,eq,1] -> ![b,eq,1] within 1m by ts")
	s.add(2, "[c,eq,1]")
	for _, now := range []time.Time{{}, nine.AddDate(1000, 0, 0)} {
		if _, err := s.Offer(nil, now, []byte(`{"c":1}`)); err == nil {
			t.Errorf("it took %v", now)
		}
	}
	if _, err := s.Offer(nil, nine.Add(time.Hour), []byte(`{"c":1`)); err == nil {
		t.Error("it took broken JSON")
	}
	s.offer(0, `{"a":1,"ts":1700000001}`)
	s.results = s.Advance(s.results, time.Time{})
	s.offer(-time.Hour, `{"c":1}`)
	if p := s.results[0].Publications[0]; !p.Time.Equal(nine) || p.Position != 2 {
		t.Errorf("got %+v", p)
	}
	s.results = s.Advance(s.results, nine.AddDate(1000, 0, 0))
	s.expect(`2 {"c":1}`, `1 {"a":1,"ts":1700000001}`)
}

func TestABoundOnHoldingGivesAGap(t *testing.T) {
	s := &story{t: t, Matcher: match.Matcher{MaxHoldingBytes: 16 << 10}}
	s.add(1, "[a,eq,$N] -> [b,eq,$N]")
	for n := range 100 {
		s.offer(0, fmt.Sprintf(`{"a":%d,"padding":%q}`, n, strings.Repeat("x", 1000)))
	}
	s.offer(0, `{"b":0}`)
	s.offer(0, `{"b":99}`)
	var matches, gaps int
	for _, r := range s.Finish(s.results) {
		if r.Gap != "" {
			gaps++
		} else if matches++; string(r.Variables) != `{"N":99}` {
			t.Errorf("it kept %s", r.Variables)
		}
	}
	if matches != 1 || gaps == 0 {
		t.Errorf("%d matches and %d gaps", matches, gaps)
	}
}

func TestParsePatternErrors(t *testing.T) {
	if _, err := match.ParsePattern("[a,eq,1][_start_time,eq,-1h] -> [b,eq,1]"); !errors.Is(err, match.ErrTimeRange) {
		t.Errorf("got %v", err)
	}
	_, err := match.ParsePattern("[a,eq,1] ->")
	if mistake, ok := errors.AsType[*match.SyntaxError](err); !ok || mistake.Line != 1 {
		t.Errorf("got %#v", err)
	}
}
