package federation

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/origin"
	"github.com/tidings/tidings/internal/publication"
)

// filters are those of one connection. A nil one is not set.
type filters struct {
	// bound is the token's, and offer the peer's.
	send, always, bound, offer *language.Pattern
}

func parseFilter(text string, into **language.Pattern) error {
	if text == "" {
		return nil
	}
	p, err := language.ParseBound(text, level.Latest)
	if err != nil {
		return fmt.Errorf("a filter cannot be read: %w", err)
	}
	if !p.Plain() {
		return errors.New("a filter does not judge one publication at a time")
	}
	*into = p
	return nil
}

func selects(p *language.Pattern, data []byte) bool {
	return p != nil && slices.ContainsFunc(p.Filters, func(f *language.Filter) bool { return f.Matches(data) })
}

func allows(p *language.Pattern, data []byte) bool { return p == nil || selects(p, data) }

// wants reports whether a publication is to be sent.
func (s *Session) wants(data []byte) bool {
	f := &s.filters
	wanted := s.out.next.Everything || s.out.matcher.Match(data) || selects(f.always, data)
	return wanted && allows(f.send, data) && allows(f.bound, data) && (s.guest != nil || s.mayPublish(data))
}

func (s *Session) mayPublish(data []byte) bool { return s.MayPublish == nil || s.MayPublish(data) }

func (s *Session) portable(front origin.Origin, data []byte) origin.Origin {
	if front.Kind == origin.None || s.Portable == nil {
		return origin.Origin{}
	}
	if front = s.Portable(front, data); len(front.Body) > maxFrontBytes {
		return origin.Origin{}
	}
	return front
}

// export gives a stored publication the form in which it crosses.
func (s *Session) export(l *Ledger, event publication.Event, source origin.Source) Publication {
	p := Publication{Source: source, Data: event.Data}
	if source.Site == "" {
		p.Source = origin.Source{Site: l.site.Name, Incarnation: l.IncarnationAt(event.Position), Position: event.Position, Time: event.Time}
	}
	if len(event.Origin) > 0 {
		p.Facts, p.Front = origin.FactsOf(event.Origin).Portable().Append(nil), s.portable(origin.Parse(event.Origin), event.Data)
	}
	return p
}

// appendOrigin appends what is stored beside a publication that has arrived.
func (s *Session) appendOrigin(dst []byte, p *Publication) []byte {
	var facts origin.Facts
	if len(p.Facts) > 0 {
		facts = origin.FactsOf(p.Facts).Portable()
	}
	facts.Source, facts.Link = p.Source, s.fence.Link
	return s.portable(p.Front, p.Data).Append(facts.Append(dst))
}
