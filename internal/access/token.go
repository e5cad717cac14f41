package access

import (
	"context"
	"slices"

	"github.com/tidings/tidings/internal/problem"
)

// A Token stands for a principal. It never changes: a reload that alters its
// line of the token file revokes it and makes another.
type Token struct {
	principal *Principal
	// revoke is set for a token of the file.
	revoke context.CancelCauseFunc
}

func newToken(p *Principal) *Token {
	t := &Token{principal: p}
	p.life, t.revoke = context.WithCancelCause(context.Background())
	return t
}

// grants reports whether the token has exactly the rights of p.
func (t *Token) grants(p *Principal) bool {
	own := t.principal
	return own.name == p.name && own.scopes == p.scopes && own.filter.String() == p.filter.String() &&
		own.limits == p.limits && slices.Equal(own.spaces, p.spaces)
}

// Space is where a token of a Keyring leads a client that cannot name a space:
// to default if it works there, and otherwise to the first on its line.
func (t *Token) Space() string {
	if t.principal.worksIn(defaultSpace) {
		return defaultSpace
	}
	return t.principal.spaces[0]
}

var errRevoked = problem.New(problem.Unauthorized, "the token was changed or withdrawn")

// Enter returns the context of one request made with the token, and what to
// call after it. If the token is revoked, the context ends with that as its cause.
func (t *Token) Enter(ctx context.Context) (entered context.Context, leave func()) {
	life := t.principal.life
	if life == nil {
		return As(ctx, t.principal), func() {}
	}
	entered, cancel := context.WithCancelCause(As(ctx, t.principal))
	stop := context.AfterFunc(life, func() { cancel(context.Cause(life)) })
	return entered, func() {
		stop()
		cancel(nil)
	}
}
