package annotate

import (
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/publication"
)

// A Status says what a watch's pattern has yet to decide, and what it has left out.
type Status struct {
	// Holding counts the publications that it keeps. Waiting of them are ahead of the clock of "by".
	Holding int `json:"holding"`
	Waiting int `json:"waiting"`
	// These count all that "by" has left out, whether or not a gap has told of them yet.
	Late       uint64 `json:"late"`
	Unreadable uint64 `json:"unreadable"`
	Future     uint64 `json:"future"`
	// Clock is nil on log time.
	Clock *Clock `json:"clock,omitempty"`
	// Absence: a match may come with no further publication, when a window closes.
	Absence bool     `json:"absence,omitempty"`
	Series  []Series `json:"series,omitempty"`
}

// A Clock is the "by" option, with its defaults filled in.
type Clock struct {
	By   string `json:"by"`
	Late string `json:"late"`
	// Idle is empty for "idle never".
	Idle string `json:"idle,omitempty"`
}

// NewStatus returns the status of a pattern that has seen nothing.
func NewStatus(p *language.Pattern) Status {
	status := Status{Absence: closesWithAbsence(p.Root)}
	if by := p.By; by != nil {
		status.Clock = &Clock{By: by.Path.String(), Late: publication.FormatDuration(by.Late)}
		if by.Idle != language.Never {
			status.Clock.Idle = publication.FormatDuration(by.Idle)
		}
	}
	return status
}
