package publication

import "bytes"

// An Event is a publication at its place in the journal.
type Event struct {
	Position uint64
	// Time is log time, in Unix nanoseconds.
	Time int64
	// Data is the publication as validated, compact JSON.
	Data []byte
	// Origin is the form in which a front end received the publication, where
	// JSON cannot carry all of it. The core stores it and never looks inside.
	Origin []byte
}

// Clone returns an event that shares no memory with e.
func (e Event) Clone() Event {
	e.Data, e.Origin = bytes.Clone(e.Data), bytes.Clone(e.Origin)
	return e
}
