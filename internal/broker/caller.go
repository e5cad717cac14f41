package broker

import (
	"context"
	"sync"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/problem"
)

// A Caller is who makes a request. The zero Caller may do anything.
type Caller struct {
	// Owner, if set, confines the caller to its own subscriptions, inboxes and resources.
	Owner string
	// Scope, if set, is a plain filter that bounds what it may publish and see.
	Scope string
}

type callerKey struct{}

// WithCaller returns a context in which the broker acts for c.
func WithCaller(ctx context.Context, c Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, c)
}

func callerOf(ctx context.Context) Caller {
	c, _ := ctx.Value(callerKey{}).(Caller)
	return c
}

// scopes holds each scope as parsed. Only the operator can add to them.
var scopes sync.Map

// scope returns nil if the caller has none.
func (c Caller) scope() (*language.Pattern, error) {
	if c.Scope == "" {
		return nil, nil
	}
	if known, found := scopes.Load(c.Scope); found {
		return known.(*language.Pattern), nil
	}
	pattern, err := parsePlain(c.Scope)
	if err == nil {
		scopes.Store(c.Scope, pattern)
	}
	return pattern, err
}

// CheckScope refuses text that cannot be a Caller's Scope.
func CheckScope(text string) error {
	_, err := parsePlain(text)
	return err
}

func parsePlain(text string) (*language.Pattern, error) {
	pattern, err := parseFilter(text)
	if err == nil && (!pattern.Plain() || len(rangesOf(pattern)) > 0) {
		return nil, problem.New(problem.InvalidFilter, "this filter must judge one publication at a time: it can have ||, but no variables, options or time range")
	}
	return pattern, err
}
