// Package annotate works out what a screen needs in order to draw matches, so
// that no client has to parse a filter or an instant for itself.
package annotate

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/publication"
)

// An Annotation says how the filter read the publications of a match.
type Annotation struct {
	// Instants has each publication's own time, if the filter has "by".
	Instants []time.Time `json:"instants,omitempty"`
	// Terms has the term that each publication fills, if their order tells.
	Terms []int `json:"terms,omitempty"`
	// Deadline is set if a closing "!" completed the match.
	Deadline time.Time `json:"deadline,omitzero"`
	// Times has the first few attributes of the last publication that hold an instant.
	Times []NamedTime `json:"times,omitempty"`
}

// A NamedTime is an attribute, read as an instant.
type NamedTime struct {
	Name string    `json:"name"`
	Time time.Time `json:"time"`
	// Doubtful marks a number that may just as well be an id or an amount.
	Doubtful bool `json:"doubtful,omitempty"`
}

// Matches annotates the matches of one pattern.
type Matches struct {
	pattern *language.Pattern
	// order has the terms of a match from first to last, or is nil if that can vary.
	order   []int
	closing bool
}

// NewMatches returns the annotator for a pattern.
func NewMatches(p *language.Pattern) *Matches {
	m := &Matches{pattern: p, closing: closesWithAbsence(p.Root)}
	if order, fixed := appendOrder(nil, p.Root); fixed && len(p.Filters) > 1 {
		m.order = order
	}
	return m
}

// AddTo gives the JSON of a match, which text ends with, the field "annotation".
// It leaves a notice as it is, and so does a nil m.
func (m *Matches) AddTo(text []byte, n *notification.Notification) []byte {
	if m == nil || n.Kind != notification.Match || len(n.Events) == 0 {
		return text
	}
	annotation, _ := json.Marshal(m.of(n)) // every time is within the years that JSON allows
	return append(append(append(text[:len(text)-1], `,"annotation":`...), annotation...), '}')
}

func (m *Matches) of(n *notification.Notification) Annotation {
	last := n.Events[len(n.Events)-1]
	a := Annotation{Instants: m.ownTimes(n.Events), Times: timesIn(last.Data)}
	if len(m.order) == len(n.Events) {
		a.Terms = m.order
	}
	latest := timeOf(last.Time)
	if a.Instants != nil {
		latest = a.Instants[len(a.Instants)-1]
	}
	if at := timeOf(cmp.Or(n.MatchTime, n.Time)); m.closing && at.After(latest) {
		a.Deadline = at
	}
	return a
}

// ownTimes returns nil unless all have one, as a dead letter of an earlier filter may not.
func (m *Matches) ownTimes(events []publication.Event) (instants []time.Time) {
	for _, e := range events {
		at, ok := m.pattern.OwnTime(e.Data)
		if !ok {
			return nil
		}
		instants = append(instants, timeOf(publication.Nanos(at)))
	}
	return instants
}

func timeOf(nanos int64) time.Time { return time.Unix(0, nanos).UTC() }

func closesWithAbsence(n *language.Node) bool {
	if n.Kind == language.NodeOr {
		return slices.ContainsFunc(n.Children, closesWithAbsence)
	}
	return n.Kind == language.NodeSequence && n.Children[len(n.Children)-1].Kind == language.NodeNot
}

func appendOrder(order []int, n *language.Node) (_ []int, fixed bool) {
	const longest = 1000
	switch n.Kind {
	case language.NodeFilter:
		return append(order, n.Term), len(order) < longest
	case language.NodeNot:
		return order, true
	case language.NodeSequence, language.NodeRepeat:
		for _, child := range slices.Repeat(n.Children, max(1, n.Count)) {
			if order, fixed = appendOrder(order, child); !fixed {
				break
			}
		}
		return order, fixed
	default:
		return nil, false
	}
}

// The bounds on the search for times in one publication.
const (
	mostTimes   = 8
	mostMembers = 256
	mostDepth   = 8
	longestText = 100
)

type timeFinder struct {
	found   []NamedTime
	members int
}

func timesIn(data []byte) []NamedTime {
	var f timeFinder
	f.search(nil, data)
	return f.found
}

// search does not open arrays, whose many times would give a match no single place.
func (f *timeFinder) search(steps []string, object []byte) {
	for member := range publication.Members(object) {
		if f.members++; f.members > mostMembers || len(f.found) == mostTimes {
			return
		}
		if len(member.Key) > longestText {
			continue
		}
		inner := append(steps, string(publication.AppendDecoded(nil, member.Key)))
		if member.Value[0] == '{' && len(inner) < mostDepth {
			f.search(inner, member.Value)
		} else if len(member.Value) <= longestText {
			f.consider(inner, member.Value)
		}
	}
}

var suggestsTime = regexp.MustCompile(`(?i:time|date|epoch|when|created|updated|(^|[^a-z])(ts?|at)($|[^a-z]))|[a-z](At|Ts)$`)

// consider is stricter than the language, to which any small number is a second in 1970.
func (f *timeFinder) consider(steps []string, raw []byte) {
	value := publication.ValueOf(raw)
	at, ok := value.Instant()
	if !ok {
		return
	}
	numeric := value.Kind() == publication.Number || publication.Unquoted(value.Text()).Kind() == publication.Number
	if numeric && (at.Year() < 2000 || at.Year() >= 2100) || !timeOf(publication.Nanos(at)).Equal(at) {
		return
	}
	f.found = append(f.found, NamedTime{
		Name: spelt(steps), Time: at.UTC(), Doubtful: numeric && !suggestsTime.MatchString(steps[len(steps)-1]),
	})
}

// spelt quotes only those keys that need it.
func spelt(steps []string) string {
	keys := make([]string, len(steps))
	for i := range steps {
		keys[i] = publication.Path{Steps: steps[i : i+1]}.String()
	}
	return strings.Join(keys, ".")
}
