// Package access knows the broker's tokens, and what each may do.
package access

import (
	"context"

	"github.com/tidings/tidings/internal/problem"
)

// A Scope is a set of things that a token may do.
type Scope uint8

// The scopes. Admin includes the other two.
const (
	Publish Scope = 1 << iota
	Subscribe
	Admin
)

var scopeNames = map[Scope]string{Publish: "publish", Subscribe: "subscribe", Admin: "admin"}

// A Token is one line of a token file. It never changes: a reload that alters
// the line revokes it and makes another.
type Token struct {
	grant
	life   context.Context
	revoke context.CancelFunc
}

type grant struct {
	name, filter string
	scopes       Scope
}

// Owner is whose subscriptions and inboxes the token touches; "" is everyone's.
func (t *Token) Owner() string {
	if t.scopes&Admin != 0 {
		return ""
	}
	return t.name
}

// Filter bounds what the token may publish and see, unless it is "".
func (t *Token) Filter() string { return t.filter }

type tokenKey struct{}

var errRevoked = problem.New(problem.Unauthorized, "the token was changed or withdrawn")

// Enter returns the context of one request made with the token, and what to
// call after it. If the token is revoked, the context ends with that as its cause.
func (t *Token) Enter(ctx context.Context) (entered context.Context, leave func()) {
	entered, cancel := context.WithCancelCause(context.WithValue(ctx, tokenKey{}, t))
	stop := context.AfterFunc(t.life, func() { cancel(errRevoked) })
	return entered, func() {
		stop()
		cancel(nil)
	}
}

// Require refuses a request whose token lacks the scope. A context with no
// token in it has full access: whoever lets requests in has checked them.
func Require(ctx context.Context, scope Scope) error {
	t, limited := ctx.Value(tokenKey{}).(*Token)
	if !limited || t.scopes&Admin != 0 || t.scopes&scope == scope {
		return nil
	}
	return problem.New(problem.Forbidden, "this needs the scope %q, which the token %q lacks", scopeNames[scope], t.name)
}
