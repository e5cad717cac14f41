package subscription

import (
	"slices"
	"sort"
	"time"
	"unicode/utf8"

	"github.com/tidings/tidings/internal/problem"
)

// The bounds on notes, besides those on labels.
const (
	MaxDescriptionBytes = 8192
	MaxSetBytes         = 255
	// MaxEarlierBytes bounds the labels that are kept for earlier versions.
	MaxEarlierBytes = 256 << 10
)

// Notes are the part of a Spec that has no bearing on matching or delivery. They
// need level.Rules, and are immutable once a Spec has them: EditNotes replaces them.
type Notes struct {
	Description string
	Labels      Labels
	// Set names the file of rules that made the subscription, and may prune it.
	Set string
	// Lifetime is the duration that Policy.Expires was computed from, if a put
	// gave one. Putting the same one again is then no change.
	Lifetime time.Duration
	// Earlier holds the labels of versions whose matches may be undelivered, oldest
	// first. A queued match so needs only its version. The broker sets it.
	Earlier []EarlierLabels
}

// EarlierLabels are those of the versions up to Through.
type EarlierLabels struct {
	Through uint32
	Labels  Labels
}

// OrZero returns a copy of notes that may be nil.
func (n *Notes) OrZero() Notes {
	if n == nil {
		return Notes{}
	}
	return *n
}

// EditNotes replaces the notes by an edited copy, or by nil if that is empty.
func (s *Spec) EditNotes(edit func(*Notes)) {
	n := s.Notes.OrZero()
	edit(&n)
	if s.Notes = nil; n.Description != "" || n.Labels != "" || n.Set != "" || n.Lifetime != 0 || len(n.Earlier) > 0 {
		s.Notes = new(n)
	}
}

// Check reports a description or a set that cannot be stored.
func (n *Notes) Check() error {
	switch {
	case len(n.Description) > MaxDescriptionBytes || !utf8.ValidString(n.Description):
		return problem.New(problem.InvalidRequest, "a description is text of at most %d bytes", MaxDescriptionBytes)
	case len(n.Set) > MaxSetBytes || !isLine(n.Set):
		return problem.New(problem.InvalidRequest, "the name of a set is one line of at most %d bytes, with no control characters", MaxSetBytes)
	}
	return nil
}

// LabelsOf returns the labels that a version had.
func (n *Notes) LabelsOf(version uint32) Labels {
	if later := n.EarlierFrom(version); len(later) > 0 {
		return later[0].Labels
	}
	return n.Labels
}

// EarlierFrom returns the part of Earlier that a version, and those after it, need.
func (n *Notes) EarlierFrom(version uint32) []EarlierLabels {
	first := sort.Search(len(n.Earlier), func(i int) bool { return n.Earlier[i].Through >= version })
	return slices.Clip(n.Earlier[first:])
}

// EarlierBytes estimates the memory that Earlier takes.
func (n *Notes) EarlierBytes() (size int) {
	const eachBytes = 24
	for _, e := range n.Earlier {
		size += eachBytes + len(e.Labels)
	}
	return size
}

// Bytes estimates the memory that notes take, which may be nil.
func (n *Notes) Bytes() int {
	const structBytes = 80
	if n == nil {
		return 0
	}
	return structBytes + len(n.Description) + len(n.Labels) + len(n.Set) + n.EarlierBytes()
}
