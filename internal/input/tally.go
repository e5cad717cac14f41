package input

import (
	"errors"
	"fmt"

	"github.com/tidings/tidings/internal/prose"
	"github.com/tidings/tidings/internal/publication"
)

// A tally is what one reading has met so far, for the notes at its end.
type tally struct {
	noted                              noteKind
	skipped, wasteful                  int
	matched, unmatched, firstUnmatched int
	usedDates, usedZone                bool
}

// A noteKind is a note that is given only once.
type noteKind uint

const (
	notedColours noteKind = 1 << iota
	notedWestern
	notedDamage
	notedRemark
	notedContinuation
	notedNonNumber
	notedRepeat
	notedEnd
)

func (o *Options) first(kind noteKind) bool {
	first := o.tally.noted&kind == 0
	o.tally.noted |= kind
	return first
}

// reject passes over bad text, or returns why it is bad if that is not allowed.
func (o *Options) reject(line int, text []byte, cause error) error {
	const mostNoted, mostWasteful = 3, 100
	if !o.SkipBad {
		return atLine(line, cause)
	}
	if o.tally.wasteful > mostWasteful {
		return atLine(line, fmt.Errorf("%w; too many lines have this fault for --skip-bad to go on", cause))
	}
	if o.tally.skipped++; o.tally.skipped <= mostNoted {
		o.note("line %d is skipped: %s", line, describe(cause))
	}
	if o.Reject == nil {
		return nil
	}
	return o.Reject(line, text)
}

// countWaste is told how many bytes of work went into a bad line. A huge header
// or an open quote makes short lines costly, so only so many of those are skipped.
func (o *Options) countWaste(workBytes, lineBytes int) {
	if workBytes > sampleBytes+8*lineBytes {
		o.tally.wasteful++
	}
}

// rejectLine is reject for the rest of the line, which it consumes.
func (o *Options) rejectLine(s *source, cause error) error {
	if !o.SkipBad {
		return cause
	}
	text, length, err := s.peekLine()
	if err != nil {
		return err
	}
	line := s.line
	s.consumeLine(text, length)
	return o.reject(line, text, cause)
}

// peekLine is the source's, but rejects a line that is too long to buffer.
func (o *Options) peekLine(s *source) (line []byte, length int, err error) {
	for {
		line, length, err = s.peekLine()
		switch tooLong := err != nil && o.SkipBad && errors.Is(err, publication.ErrTooLarge); {
		case tooLong:
			if !s.inRejectedLine {
				if err := o.reject(s.line, s.unread(), err); err != nil {
					return nil, 0, err
				}
			}
			s.consumeInLine(len(s.unread()))
			s.inRejectedLine = true
		case err == nil && s.inRejectedLine:
			s.consume(length)
			s.inRejectedLine = false
		default:
			return line, length, err
		}
	}
}

// noteEnd reports what was skipped, and the options that turned out to do nothing.
func (o *Options) noteEnd(readAll bool) {
	if !o.first(notedEnd) {
		return
	}
	t := &o.tally
	if t.skipped > 0 {
		o.note("skipped %s", prose.Counted(t.skipped, "bad line"))
	}
	switch {
	case t.unmatched > 0 && t.matched == 0:
		o.note("--extract matched no line, so it added nothing")
	case t.unmatched > 0:
		o.note("--extract added nothing to %s that it did not match, the first being line %d", prose.Counted(t.unmatched, "line"), t.firstUnmatched)
	}
	if readAll && o.Dates != "" && !t.usedDates {
		o.note("--dates changed nothing, since no value is a date like 31/01/2026")
	}
	if readAll && o.Zone != nil && !t.usedZone {
		o.note("--zone changed nothing, since no value is a date and time that lacks a zone")
	}
}
