// Package latest finds the last match for each value of a name, in two passes
// over the same matches. It keeps no match, and no value but as a hash.
package latest

import (
	"cmp"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/publication"
)

// ValueBytes is about the most that a Table takes for each value.
const ValueBytes = 96

const maxNameBytes = 1024

// A Table has the place of each value's last match.
type Table struct {
	// path leads to the value, in the match's variables or else in its last publication.
	path       publication.Path
	isVariable bool
	seed       uint64
	last       map[xxh3.Uint128]place
	scratch    []byte
}

// A place says which match is meant without its seq, which retention can shift between the passes.
type place struct {
	position uint64
	time     int64
	// count is how many matches the value has there; a pattern can have several.
	count int
}

// New returns an empty table for a variable of the pattern, with or without
// its "$", or else for a name as a filter writes it. The seed keys the hash.
func New(name string, pattern *language.Pattern, seed uint64) (*Table, error) {
	t := &Table{seed: seed, last: map[xxh3.Uint128]place{}}
	if variable := strings.TrimPrefix(name, "$"); slices.Contains(pattern.Variables, variable) {
		t.path, t.isVariable = publication.Path{Steps: []string{variable}}, true
		return t, nil
	} else if variable != name {
		return nil, problem.New(problem.InvalidRequest, "latest: the filter has no variable %.80q; put a name that begins with $ in single quotes", name)
	}
	if len(name) <= maxNameBytes {
		if path, ok := language.ParseName(name); ok {
			t.path = path
			return t, nil
		}
	}
	return nil, problem.New(problem.InvalidRequest, `"latest" takes one name or variable, such as device, user.id or $IP, not %.80q`, name)
}

// keyOf gives all the matches that lack the name one key.
func (t *Table) keyOf(n *notification.Notification) xxh3.Uint128 {
	object := n.Variables
	if !t.isVariable && len(n.Events) > 0 {
		object = n.Events[len(n.Events)-1].Data
	}
	if t.scratch = t.scratch[:0]; len(object) > 0 {
		t.path.Values(object, func(raw []byte) bool {
			t.scratch = publication.ValueOf(raw).AppendKey(t.scratch)
			return true
		})
	}
	key := xxh3.Hash128Seed(t.scratch, t.seed)
	if cap(t.scratch) > 4<<10 {
		t.scratch = nil
	}
	return key
}

// Len returns the number of values.
func (t *Table) Len() int { return len(t.last) }

// Note takes each match of the first pass, in order.
func (t *Table) Note(n *notification.Notification) {
	key := t.keyOf(n)
	p := t.last[key]
	if p.position != n.Position || p.time != n.Time {
		p = place{position: n.Position, time: n.Time}
	}
	p.count++
	t.last[key] = p
}

// IsLast takes each match of the second pass, in order, and reports whether the
// first pass saw no later one with its value.
func (t *Table) IsLast(n *notification.Notification) bool {
	key := t.keyOf(n)
	p := t.last[key]
	if order := cmp.Or(cmp.Compare(n.Position, p.position), cmp.Compare(n.Time, p.time)); order != 0 {
		return order > 0
	}
	p.count--
	t.last[key] = p
	return p.count <= 0
}
