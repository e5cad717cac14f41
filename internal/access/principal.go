// Package access knows who a request acts for, and what they may do.
//
// The server finds a request's principal and puts it in the context. Each
// command of the broker then calls Require, so no front end can forget a check.
package access

import (
	"context"
	"math"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/problem"
)

// A Scope is a set of things that a principal may do.
type Scope uint8

// The scopes. Admin includes all the others, and Subscribe includes Watch.
const (
	Publish Scope = 1 << iota
	Subscribe
	Admin
	Watch
	// Link lets another site connect, to send and receive what the filter allows.
	Link

	// Known is the empty set: it asks only that the principal is not the zero one.
	Known Scope = 0
)

var scopeNames = map[Scope]string{Publish: "publish", Subscribe: "subscribe", Admin: "admin", Watch: "watch", Link: "link"}

// A Principal is who a request acts for. The zero Principal may do nothing.
type Principal struct {
	known  bool
	name   string
	scopes Scope
	filter *Filter
	// secret is that of its token, if it has one.
	secret digest
	limits Limits
	// life ends when its token is revoked. It is nil if that cannot happen.
	life context.Context
	// spaces are those of a line of the token file, and stored is the value of a token in a journal.
	spaces []string
	stored string
}

// NewPrincipal returns a principal with these rights. The filter may be nil.
func NewPrincipal(name string, scopes Scope, filter *Filter) *Principal {
	if scopes&Subscribe != 0 {
		scopes |= Watch
	}
	return &Principal{known: true, name: name, scopes: scopes, filter: filter}
}

// Name is that of the principal's token. The operator's is "".
func (p *Principal) Name() string { return p.name }

// Owner is whose subscriptions and inboxes the principal touches; "" is everyone's.
func (p *Principal) Owner() string {
	if p.scopes&Admin != 0 {
		return ""
	}
	return p.name
}

// Filter bounds what the principal may publish and see. It is nil if nothing does.
func (p *Principal) Filter() *Filter { return p.filter }

// Limits are those of the principal's token. A nil principal has none.
func (p *Principal) Limits() Limits {
	if p == nil {
		return Limits{}
	}
	return p.limits
}

// Stored is the value under which a journal keeps the principal's token, or "" if none does.
func (p *Principal) Stored() string { return p.stored }

type principalKey struct{}

// As returns a context that acts for p.
func As(ctx context.Context, p *Principal) context.Context {
	return context.WithValue(ctx, principalKey{}, p)
}

var operator = NewPrincipal("", Admin, nil)

// AsOperator returns a context with full access: that of --token, of a broker
// that needs no token, and of the broker's own workers.
func AsOperator(ctx context.Context) context.Context { return As(ctx, operator) }

var errNoToken = problem.New(problem.Unauthorized, `this broker needs a token, in the header "Authorization: Bearer TOKEN"`)

// Require returns the context's principal, or refuses if that lacks the scope.
// There is no other way to get it, so whatever uses a principal has checked it.
func Require(ctx context.Context, scope Scope) (*Principal, error) {
	p, _ := ctx.Value(principalKey{}).(*Principal)
	switch {
	case p == nil || !p.known:
		return nil, errNoToken
	case p.life != nil && p.life.Err() != nil: // a request may be long in sending its body
		return nil, context.Cause(p.life)
	case p.scopes&Admin == 0 && p.scopes&scope != scope:
		return nil, problem.New(problem.Forbidden, "this needs the scope %q, which the token %q lacks", scopeNames[scope], p.name)
	}
	return p, nil
}

// RequireOperator refuses all but --token, or any caller of a broker that needs
// no token. The scope admin is not enough: it holds only within a space.
func RequireOperator(ctx context.Context) error {
	p, err := Require(ctx, Known)
	if err == nil && !p.IsOperator() {
		return problem.New(problem.Forbidden, "this needs the broker's own token, that of --token, and %q is another", p.name)
	}
	return err
}

// IsOperator reports whether the principal has full access, to every space and to the cluster.
func (p *Principal) IsOperator() bool { return p.name == "" && p.scopes&Admin != 0 }

// MaxRegexpWork bounds the regular expressions of one request, which every member of a cluster must compile,
// and again at a restart. Only a stored token has a bound, as the callers of the first release had none.
func MaxRegexpWork(ctx context.Context) int {
	if p, err := Require(ctx, Known); err == nil && p.stored == "" {
		return math.MaxInt
	}
	return language.MaxRegexpWork
}
