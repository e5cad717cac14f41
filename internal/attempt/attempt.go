// Package attempt records how a webhook's requests went, for those who look
// after its endpoint.
package attempt

import (
	"strings"
	"time"

	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/prose"
)

const (
	// MaxAnswerBytes is how much of an answer an attempt keeps.
	MaxAnswerBytes = 1024
	// quotedBytes is how much of it a reason quotes.
	quotedBytes = 200
)

// An Attempt is one request, or one notice for which none was sent.
type Attempt struct {
	// Time is when it began, in Unix nanoseconds.
	Time int64
	// Seq is that of its first notification, and LastSeq that of a batch's last, or 0.
	Seq, LastSeq uint64
	// Status is 0 if no answer came.
	Status   int
	Duration time.Duration
	// Answer is the start of what came back, with secrets masked.
	Answer string
	// Private: the address is not public, so Answer is for admins alone.
	Private bool
	Error   string
}

// Write appends the stored form of a.
func (a Attempt) Write(w *codec.Writer) {
	w.Int(a.Time)
	w.Uint(a.Seq)
	w.Uint(a.LastSeq)
	w.Count(a.Status)
	w.Int(int64(a.Duration))
	w.Text(a.Answer)
	w.Bool(a.Private)
	w.Text(a.Error)
}

// Read reads what Attempt.Write wrote.
func Read(r *codec.Reader) Attempt {
	return Attempt{
		Time: r.Int(), Seq: r.Uint(), LastSeq: r.Uint(), Status: int(r.Uint()),
		Duration: time.Duration(r.Int()), Answer: r.Text(), Private: r.Bool(), Error: r.Text(),
	}
}

// privateMark precedes the part of a stored reason that is for admins alone. The
// mark travels with the text, into a pause's reason or a dead letter.
const privateMark = "\x00private\x00"

// Reason returns Error and the start of Answer on one line, to be stored. It is
// shown through PublicReason or WholeReason.
func (a Attempt) Reason() string {
	quoted := prose.ShortenBytes(prose.Harmless(strings.Join(strings.Fields(a.Answer), " ")), quotedBytes)
	switch {
	case a.Error == "" || quoted == "":
		return a.Error
	case a.Private:
		return a.Error + privateMark + quoted
	default:
		return a.Error + ": " + quoted
	}
}

// PublicReason returns a stored reason without the answer of a private address.
func PublicReason(stored string) string {
	public, _, _ := strings.Cut(stored, privateMark)
	return public
}

// WholeReason returns a stored reason as admins see it.
func WholeReason(stored string) string { return strings.Replace(stored, privateMark, ": ", 1) }
