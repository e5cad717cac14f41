package sitequery

import (
	"bytes"
	"context"
	"encoding/json"
	"testing"

	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/origin"
	"github.com/tidings/tidings/internal/subscription"
	"github.com/tidings/tidings/internal/testkit"
)

func TestCopiesAreKnownAcrossARestore(t *testing.T) {
	random := testkit.Rand(t)
	for range 200 {
		var c copies
		var held []origin.Source
		given := map[origin.Source]bool{}
		at := origin.Source{Site: "north", Time: 1 << 60}
		for range 100 {
			if at.Time += random.Int64N(2); random.IntN(30) == 0 {
				held = held[:random.IntN(len(held)+1)]
				at.Position, at.Time = uint64(len(held)), at.Time+1
			}
			at.Position++
			if held = append(held, at); random.IntN(2) == 0 {
				c.add(at)
				c.add(origin.Source{Site: "south", Time: at.Time, Position: at.Position + 1})
				given[at] = true
			}
		}
		for _, s := range held {
			if got := c.has(s); got != given[s] {
				t.Fatalf("%+v: got %v", s, got)
			}
		}
	}
}

func TestOneTokenLeavesSlotsForOthers(t *testing.T) {
	var s slots
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	fill := func(token string) (got int) {
		for s.acquire(gone, token) == nil {
			got++
		}
		return got
	}
	if a, b, c := fill("a"), fill("b"), fill("c"); a != maxQueriesEach || a+b != maxQueries || c != 0 {
		t.Fatalf("the tokens got %d, %d and %d", a, b, c)
	}
	go s.release("a")
	if err := s.acquire(t.Context(), "c"); err != nil {
		t.Errorf("a freed slot gave %v", err)
	}
}

type recording struct{ bytes.Buffer }

func (*recording) Close() error { return nil }

func recorded(answers ...answer) []byte {
	var stream recording
	c := newConversation(&stream)
	for _, a := range answers {
		_ = c.reply(a, false) // a buffer takes everything
	}
	return stream.Bytes()
}

func match(position uint64, data string) answer {
	return answer{kind: kindMatch, position: position, time: 1, body: []byte(data)}
}

// readAnswers returns the answers up to the first error.
func readAnswers(stream []byte, each func(answer)) error {
	c, q := newConversation(&recording{*bytes.NewBuffer(stream)}), new(question)
	for {
		a, err := nextAnswer(c, q)
		if err != nil || a.kind == kindEnd {
			return err
		}
		each(a)
	}
}

func TestBadAnswersAreRefused(t *testing.T) {
	end := answer{kind: kindEnd}
	if err := readAnswers(recorded(match(1, `{"a":1}`), match(5, `{}`), end), func(answer) {}); err != nil {
		t.Errorf("good answers gave %v", err)
	}
	for name, stream := range map[string][]byte{
		"no end":       recorded(match(1, `{}`)),
		"a repeat":     recorded(match(1, `{}`), match(1, `{}`), end),
		"two lines":    recorded(match(1, "{\n}"), end),
		"two objects":  recorded(match(1, `{}{}`), end),
		"no object":    recorded(match(1, `[]`), end),
		"unknown kind": recorded(answer{kind: 99}, end),
		"too long":     {0xff, 0xff, 0xff, 0xff, 0x7f},
	} {
		if readAnswers(stream, func(answer) {}) == nil {
			t.Errorf("%s: no error", name)
		}
	}
}

func FuzzMessages(f *testing.F) {
	now := subscription.Bound{Kind: subscription.Now}
	var asked codec.Writer
	(&question{site: "north", filter: "[a,eq,1]", from: now, until: now}).write(&asked)
	f.Add([]byte(asked))
	f.Add(recorded(match(1, `{"a":1}`), failure("why"), answer{kind: kindEnd}))
	f.Add((&cursor{home: "home", from: now, until: now}).append(nil, new(codec.Writer)))
	f.Fuzz(func(t *testing.T, data []byte) {
		if q, err := parseQuestion(data); err == nil {
			var again codec.Writer
			q.write(&again)
			if same, err := parseQuestion(again); err != nil || same != q {
				t.Errorf("%+v came back as %+v, %v", q, same, err)
			}
		}
		if c, err := parseCursor(string(data), "home"); err == nil {
			if same, err := parseCursor(string(c.append(nil, new(codec.Writer))), "home"); err != nil || same != c {
				t.Errorf("%+v came back as %+v, %v", c, same, err)
			}
		}
		_ = readAnswers(data, func(a answer) {
			if a.kind == kindMatch && (!json.Valid(a.body) || bytes.ContainsAny(a.body, "\r\n")) {
				t.Errorf("%q passed for a publication", a.body)
			}
		})
	})
}
