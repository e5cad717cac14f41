package access

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// Limits bound what one token may use. 0 is no limit.
type Limits struct {
	Subscriptions         int     `json:"subscriptions,omitempty"`
	PublicationsPerSecond float64 `json:"publications_per_second,omitempty"`
	Watches               int     `json:"watches,omitempty"`
	HoldingBytes          int64   `json:"holding_bytes,omitempty"`
}

// minPublicationsPerSecond keeps the wait after the largest batch within a time.Duration.
const minPublicationsPerSecond = 0.001

// A Grant is the rights of a token, as a user writes them.
type Grant struct {
	Name   string   `json:"name"`
	Scopes []string `json:"scopes"`
	// Filter is nil for a token with no bound.
	Filter *string `json:"filter,omitempty"`
	Limits Limits  `json:"limits,omitzero"`
}

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.:-]{0,63}$`)

// CheckName refuses what cannot be the name of a token. field is where it was given.
func CheckName(field, name string) error {
	if !validName.MatchString(name) {
		return fmt.Errorf("%q must be 1 to 64 letters, digits and _ - . : and begin with a letter or digit", field)
	}
	return nil
}

func (g *Grant) principal() (*Principal, error) {
	if err := CheckName("name", g.Name); err != nil {
		return nil, err
	}
	if g.Scopes == nil {
		return nil, errors.New(`"scopes" is missing; list any of publish, subscribe, watch, link and admin`)
	}
	scopes, err := parseScopes(g.Scopes)
	if err != nil {
		return nil, err
	}
	p := NewPrincipal(g.Name, scopes, nil)
	switch p.limits = g.Limits; {
	case p.limits.Subscriptions < 0 || p.limits.Watches < 0 || p.limits.HoldingBytes < 0:
		return nil, errors.New(`none of the "limits" can be negative`)
	case p.limits.PublicationsPerSecond != 0 && p.limits.PublicationsPerSecond < minPublicationsPerSecond:
		return nil, fmt.Errorf(`"publications_per_second" is at least %g`, minPublicationsPerSecond)
	case scopes&Admin != 0 && (p.limits.Subscriptions != 0 || p.limits.HoldingBytes != 0):
		return nil, errors.New(`an admin's subscriptions have no owner, so it cannot have the limits "subscriptions" and "holding_bytes"`)
	case g.Filter == nil:
		return p, nil
	}
	// A filter that came out empty must not quietly mean everything.
	text := strings.TrimSpace(*g.Filter)
	if text == "" {
		return nil, errors.New(`"filter" is empty; leave it out for a token with no bound`)
	}
	if scopes&Admin != 0 {
		return nil, errors.New(`an admin sees everything, so it cannot have a "filter"`)
	}
	if p.filter, err = ParseFilter(text); err != nil {
		return nil, fmt.Errorf(`"filter": %w`, err)
	}
	return p, nil
}
