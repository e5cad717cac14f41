// Package interest summarises what a space wants from its links.
//
// A Set is a bounded list of constant filters, and selects what any of them
// does. Every operation here may select too much, and never too little.
//
//	pattern -term.go-> filters -cover.go, imply.go-> those that no other covers -merge.go, list.go-> few enough -> Set
package interest

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/language"
)

// The bounds on a Set. Its encoding takes at most MaxBytes, and that of a Difference twice as much.
const (
	MaxBytes   = 1_000_000
	MaxFilters = 16_384

	// lengthBytes is the most that the length of a filter, or of a Set, takes in the encoding.
	lengthBytes = 3
)

// A Set is an interest. It never changes, so it may be shared and copied. The zero Set selects nothing.
type Set struct {
	// texts are filters of level.Rules, in rising order. The empty one selects everything.
	texts []string
}

// Everything returns the Set that selects every publication.
func Everything() Set { return Set{[]string{""}} }

// IsEverything reports whether s has the filter that selects every publication.
func (s Set) IsEverything() bool { return len(s.texts) > 0 && s.texts[0] == "" }

// Len returns the number of filters.
func (s Set) Len() int { return len(s.texts) }

// Filters returns the filters' text, in order. That of Everything is empty.
func (s Set) Filters() []string { return slices.Clone(s.texts) }

// Equal reports whether two sets have the same filters.
func (s Set) Equal(other Set) bool { return slices.Equal(s.texts, other.texts) }

// Bytes returns a close upper bound on the size of the encoding.
func (s Set) Bytes() int {
	size := lengthBytes
	for _, text := range s.texts {
		size += lengthBytes + len(text)
	}
	return size
}

// Write appends the encoding of s.
func (s Set) Write(w *codec.Writer) {
	w.Count(len(s.texts))
	for _, text := range s.texts {
		w.Text(text)
	}
}

var errTooLarge = fmt.Errorf("an interest has more than the limit of %d filters or %d bytes", MaxFilters, MaxBytes)

// Read reads what Set.Write wrote, and fails r for a set that breaks a bound. It
// parses nothing, so it is quick: a filter that proves unreadable selects everything.
func Read(r *codec.Reader) Set {
	count := r.Count()
	if count > MaxFilters {
		r.Fail(errTooLarge)
	}
	var s Set
	for size := lengthBytes; len(s.texts) < count && r.Err() == nil; {
		text := r.Bytes()
		if size += lengthBytes + len(text); size > MaxBytes || len(text) > language.MaxTextBytes {
			r.Fail(errTooLarge)
		} else if len(s.texts) > 0 && string(text) <= s.texts[len(s.texts)-1] {
			r.Fail(errors.New("the filters of an interest are out of order"))
		} else {
			s.texts = append(s.texts, string(text))
		}
	}
	if r.Err() != nil {
		return Set{}
	}
	return s
}

// A Difference turns one Set into another.
type Difference struct {
	Added, Removed Set
}

// Diff returns what turns one set into another.
func Diff(from, to Set) Difference {
	return Difference{Added: to.without(from), Removed: from.without(to)}
}

// Empty reports whether d changes nothing.
func (d Difference) Empty() bool { return d.Added.Len() == 0 && d.Removed.Len() == 0 }

// Write appends the encoding of d.
func (d Difference) Write(w *codec.Writer) {
	d.Added.Write(w)
	d.Removed.Write(w)
}

// ReadDifference reads what Difference.Write wrote.
func ReadDifference(r *codec.Reader) Difference { return Difference{Added: Read(r), Removed: Read(r)} }

// Apply returns s after a difference. It fails if that was made from another set,
// or if the result breaks a bound. It parses nothing.
func (s Set) Apply(d Difference) (Set, error) {
	kept := s.without(d.Removed)
	if kept.Len() != s.Len()-d.Removed.Len() {
		return s, errors.New("a change of interest removes a filter that is not there")
	}
	var next Set
	next.texts = slices.Grow(next.texts, kept.Len()+d.Added.Len())
	rest := kept.texts
	for _, text := range d.Added.texts {
		at, found := slices.BinarySearch(rest, text)
		if found {
			return s, errors.New("a change of interest adds a filter that is already there")
		}
		next.texts, rest = append(append(next.texts, rest[:at]...), text), rest[at:]
	}
	if next.texts = append(next.texts, rest...); next.Len() > MaxFilters || next.Bytes() > MaxBytes {
		return s, errTooLarge
	}
	return next, nil
}

// without returns the filters of s that other lacks.
func (s Set) without(other Set) (left Set) {
	rest := other.texts
	for _, text := range s.texts {
		for len(rest) > 0 && rest[0] < text {
			rest = rest[1:]
		}
		if len(rest) == 0 || rest[0] != text {
			left.texts = append(left.texts, text)
		}
	}
	return left
}
