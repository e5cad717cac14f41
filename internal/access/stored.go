package access

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/tidings/tidings/internal/problem"
)

// A token that a journal keeps is stored as
//
//	digest of its space and secret (32) | its Record, as JSON
//
// The secret has 260 random bits, so a fast hash protects it. The space is in the
// hash since a backup can be restored under another name, beside the original.

// secretPrefix tells these secrets from others, for the broker and for scanners of leaks.
const secretPrefix = "tdg_"

// IsStoredSecret reports whether a secret has the form of those that Mint makes.
func IsStoredSecret(secret string) bool { return strings.HasPrefix(secret, secretPrefix) }

// SpaceOfSecret returns the space that a stored secret claims to be of, for a protocol
// that has no other way to name one. Only that space can tell whether it is so.
func SpaceOfSecret(secret string) string {
	if space, _, named := strings.Cut(strings.TrimPrefix(secret, secretPrefix), "_"); named && validSpace.MatchString(space) {
		return space
	}
	return defaultSpace
}

// A Record is all that is known of a stored token. Times are Unix nanoseconds.
type Record struct {
	Grant
	Created int64 `json:"created"`
	// Expires is 0 for never.
	Expires int64 `json:"expires,omitempty"`
}

// Mint checks a record, and returns a new secret for it and the value to store.
func Mint(space string, r Record) (secret, value string, err error) {
	if _, err := r.principal(); problem.Is(err, problem.InvalidFilter) {
		return "", "", problem.New(problem.InvalidFilter, "%w", err)
	} else if err != nil {
		return "", "", problem.New(problem.InvalidRequest, "%w", err)
	}
	if secret = secretPrefix; space != defaultSpace {
		secret += space + "_"
	}
	secret += strings.ToLower(rand.Text() + rand.Text())
	hash := digestIn(space, secret)
	text, err := json.Marshal(r)
	return secret, string(hash[:]) + string(text), err
}

func digestIn(space, secret string) digest { return digestOf(space + " " + secret) }

// ReadRecord reads a value that Mint made.
func ReadRecord(value string) (r Record, err error) {
	if err := json.Unmarshal([]byte(value[min(sha256.Size, len(value)):]), &r); err != nil {
		return r, fmt.Errorf("read a stored token: %w", err)
	}
	return r, nil
}

// A Table holds the stored tokens of one space. The zero Table is empty, and it
// is safe for concurrent use.
type Table struct {
	mu       sync.RWMutex
	byName   map[string]*tableEntry
	bySecret map[digest]*tableEntry
}

type tableEntry struct {
	secret  digest
	expires int64
	end     context.CancelCauseFunc
	// token is parsed when it is first used, under no lock.
	token func() (*Token, error)
}

var errExpired = problem.New(problem.Unauthorized, "the token has expired")

func (e *tableEntry) expired() bool { return e.expires != 0 && e.expires <= time.Now().UnixNano() }

// Set gives a name the token that Mint's value stands for, or none if that is "".
// Any that it had is revoked.
func (t *Table) Set(name, value string, expires int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if old := t.byName[name]; old != nil {
		delete(t.byName, name)
		delete(t.bySecret, old.secret)
		if old.expired() {
			old.end(errExpired)
		} else {
			old.end(errRevoked)
		}
	}
	if value == "" {
		return
	}
	life, end := context.WithCancelCause(context.Background())
	e := &tableEntry{expires: expires, end: end}
	copy(e.secret[:], value)
	e.token = sync.OnceValues(func() (*Token, error) {
		r, err := ReadRecord(value)
		if err != nil {
			return nil, err
		}
		p, err := r.principal()
		if err != nil {
			return nil, fmt.Errorf("read the stored token %q: %w", name, err)
		}
		p.secret, p.stored, p.life = e.secret, value, life
		return &Token{principal: p}, nil
	})
	if t.byName == nil {
		t.byName, t.bySecret = map[string]*tableEntry{}, map[digest]*tableEntry{}
	}
	t.byName[name], t.bySecret[e.secret] = e, e
}

// Find returns the token of a secret.
func (t *Table) Find(space, secret string) (*Token, error) { return t.find(digestIn(space, secret)) }

func (t *Table) find(secret digest) (*Token, error) {
	t.mu.RLock()
	e := t.bySecret[secret]
	t.mu.RUnlock()
	switch {
	case e == nil:
		return nil, ErrUnknownHere
	case e.expired():
		return nil, errExpired
	}
	return e.token()
}

// ErrUnknownHere refuses a secret that no stored token of the space has.
var ErrUnknownHere = problem.New(problem.Unauthorized, "the token is not one of this space's, or has been revoked, or has expired")

// FindWatcher is Keyring.FindWatcher for stored tokens.
func (t *Table) FindWatcher(r Reference) (*Token, error) {
	maker, _ := t.find(digest(r[:sha256.Size])) // whatever the reason, the ticket is void
	return watcherOf(maker, r)
}

// Named returns the principal of the token with a name, or nil.
func (t *Table) Named(name string) *Principal {
	t.mu.RLock()
	e := t.byName[name]
	t.mu.RUnlock()
	if e == nil {
		return nil
	}
	token, err := e.token()
	if err != nil {
		return nil
	}
	return token.principal
}
