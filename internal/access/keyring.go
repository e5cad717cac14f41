package access

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tidings/tidings/internal/problem"
)

// Secrets are kept and compared as digests, so that the time of a look-up says
// nothing about them.
type digest [sha256.Size]byte

func digestOf(secret string) digest {
	var short [128]byte // keeps the usual secret off the heap
	return sha256.Sum256(append(short[:0], secret...))
}

// Options say where the tokens are.
type Options struct {
	// Full is a token with full access, if it is not "".
	Full string
	// File is the path of further tokens, if it is not "".
	File string
}

// A Keyring holds the tokens in force. It is safe for concurrent use.
type Keyring struct {
	options Options
	// full is Options.Full. No reload can change that, so it is never revoked.
	full   *Token
	tokens atomic.Pointer[map[digest]*Token]
	// named holds the lines of each name, in order.
	named     atomic.Pointer[map[string][]*Principal]
	reloading sync.Mutex
}

// Load reads the tokens.
func Load(o Options) (*Keyring, error) {
	if o.Full != "" && !sendable(o.Full) {
		return nil, errors.New("a token cannot hold control characters, or begin or end with a space")
	}
	k := &Keyring{options: o, full: &Token{principal: NewPrincipal("", Admin, nil)}}
	k.full.principal.secret = digestOf(o.Full)
	k.tokens.Store(new(map[digest]*Token))
	return k, k.Reload()
}

// Reload reads the file again, and revokes the tokens that have changed or
// gone. After an error, all stay as they were.
func (k *Keyring) Reload() error {
	k.reloading.Lock()
	defer k.reloading.Unlock()
	principals, err := k.read()
	if err != nil {
		return err
	}
	before, after := *k.tokens.Load(), map[digest]*Token{}
	named := map[string][]*Principal{}
	for _, p := range principals {
		t := before[p.secret]
		if t == nil || !t.grants(p) {
			t = newToken(p)
		}
		after[p.secret], named[p.name] = t, append(named[p.name], t.principal)
	}
	if k.options.Full != "" {
		after[digestOf(k.options.Full)] = k.full
	}
	k.tokens.Store(&after)
	k.named.Store(&named)
	for key, t := range before {
		if t != after[key] {
			t.revoke(errRevoked)
		}
	}
	return nil
}

func (k *Keyring) read() ([]*Principal, error) {
	if k.options.File == "" {
		return nil, nil
	}
	text, err := os.ReadFile(k.options.File)
	if err != nil {
		return nil, fmt.Errorf("read the tokens: %w", err)
	}
	principals, err := parseFile(text, k.options.Full)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", k.options.File, err)
	}
	return principals, nil
}

var errWrongToken = problem.New(problem.Unauthorized, "the token is not one of this broker's")

// Find returns the token of a secret, whichever spaces it works in.
func (k *Keyring) Find(secret string) (*Token, error) {
	if secret == "" {
		return nil, errNoToken
	}
	t, known := (*k.tokens.Load())[digestOf(secret)]
	if !known {
		return nil, errWrongToken
	}
	return t, nil
}

// FindIn is Find for a request to a space. A token of other spaces gets the answer
// that a wrong one does.
func (k *Keyring) FindIn(space, secret string) (*Token, error) {
	t, err := k.Find(secret)
	if err == nil && !t.principal.worksIn(space) {
		return nil, errWrongToken
	}
	return t, err
}

func (p *Principal) worksIn(space string) bool {
	return p.IsOperator() || slices.Contains(p.spaces, space)
}

// Named returns the principal of the last line that has this name and works in
// the space, or nil. The keyring may be nil.
func (k *Keyring) Named(space, name string) *Principal {
	if k == nil {
		return nil
	}
	for _, p := range slices.Backward((*k.named.Load())[name]) {
		if p.worksIn(space) {
			return p
		}
	}
	return nil
}
