package access

import (
	"context"

	"github.com/tidings/tidings/internal/problem"
)

// A Token stands for a principal. It never changes: a reload that alters its
// line of the token file revokes it and makes another.
type Token struct {
	principal *Principal
	// life ends when the token is revoked. It is nil for one that cannot be.
	life   context.Context
	revoke context.CancelFunc
}

func newToken(p *Principal) *Token {
	t := &Token{principal: p}
	t.life, t.revoke = context.WithCancel(context.Background())
	return t
}

// grants reports whether the token has exactly the rights of p.
func (t *Token) grants(p *Principal) bool {
	return t.principal.name == p.name && t.principal.scopes == p.scopes && t.principal.filter.String() == p.filter.String()
}

var errRevoked = problem.New(problem.Unauthorized, "the token was changed or withdrawn")

// Enter returns the context of one request made with the token, and what to
// call after it. If the token is revoked, the context ends with that as its cause.
func (t *Token) Enter(ctx context.Context) (entered context.Context, leave func()) {
	if t.life == nil {
		return As(ctx, t.principal), func() {}
	}
	entered, cancel := context.WithCancelCause(As(ctx, t.principal))
	stop := context.AfterFunc(t.life, func() { cancel(errRevoked) })
	return entered, func() {
		stop()
		cancel(nil)
	}
}
