package state

import (
	"fmt"

	"github.com/tidings/tidings/internal/problem"
)

// A space's settings are one resource, so they change together.
const (
	SettingsPrefix = "/settings/"
	SettingsName   = "space"
	SettingsKey    = SettingsPrefix + SettingsName
)

// Unset is the value of a setting that follows the process's default.
const Unset = -1

// Settings are a space's own limits. Each is Unset, or 0 for no limit.
type Settings struct {
	RetainNanos, MaxBytes, MaxSubscriptions int64
}

// NoSettings are those of a space that was never given any.
var NoSettings = Settings{Unset, Unset, Unset}

const settingsFormat = "retain=%d bytes=%d subscriptions=%d"

// Encode returns the resource's value.
func (s Settings) Encode() string {
	return fmt.Sprintf(settingsFormat, s.RetainNanos, s.MaxBytes, s.MaxSubscriptions)
}

// ParseSettings undoes Encode. What the text lacks is Unset.
func ParseSettings(text string) Settings {
	s := NoSettings
	_, _ = fmt.Sscanf(text, settingsFormat, &s.RetainNanos, &s.MaxBytes, &s.MaxSubscriptions)
	return s
}

// Settings returns those of the space.
func (s *State) Settings() Settings {
	if r := s.Resource(SettingsKey); r != nil {
		return ParseSettings(r.Value)
	}
	return NoSettings
}

// checkSubscriptionCount is part of applying an entry, so no race can pass a limit.
func (s *State) checkSubscriptionCount(added int) error {
	count := s.byNumber.count
	if count+added > MaxSubscriptions {
		return problem.New(problem.LimitReached, "a broker holds at most %d subscriptions", MaxSubscriptions)
	}
	if limit := s.Settings().MaxSubscriptions; limit > 0 && int64(count+added) > limit {
		return problem.New(problem.LimitReached, "the space holds at most %d subscriptions (max_subscriptions), and has %d", limit, count)
	}
	return nil
}
