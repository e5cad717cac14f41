package access

import (
	"crypto/sha256"
	"fmt"

	"github.com/tidings/tidings/internal/problem"
)

// A Reference names a token and the rights that it has now, in the same way on
// every member: the digest of its secret, and then one of its rights. Keep it
// from clients, who could test guesses of the secret against it.
type Reference [sha256.Size + 8]byte

// Reference returns that of the principal's token.
func (p *Principal) Reference() (r Reference) {
	rights := sha256.Sum256(fmt.Appendf(nil, "%s %d %s", p.name, p.scopes, p.filter.String()))
	copy(r[copy(r[:], p.secret[:]):], rights[:])
	return r
}

var errMakerRevoked = problem.New(problem.Unauthorized, "the token that made the ticket was changed or withdrawn")

// FindWatcher returns a token that can only watch what the one referred to
// can, and that is revoked with it.
func (k *Keyring) FindWatcher(space string, r Reference) (*Token, error) {
	maker := (*k.tokens.Load())[digest(r[:sha256.Size])]
	if maker != nil && !maker.principal.worksIn(space) {
		return nil, errMakerRevoked
	}
	return watcherOf(maker, r)
}

// Tokenless reports whether the reference is that of a caller who needed no token.
func (r Reference) Tokenless() bool { return r == operator.Reference() }

func watcherOf(maker *Token, r Reference) (*Token, error) {
	if maker == nil || maker.principal.Reference() != r {
		return nil, errMakerRevoked
	}
	p := NewPrincipal(maker.principal.name, Watch, maker.principal.filter)
	p.limits, p.life = maker.principal.limits, maker.principal.life
	return &Token{principal: p}, nil
}
