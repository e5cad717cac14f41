// Package ticket makes and checks tickets, which stand in for a token in the
// URL of a watch. A ticket says all about itself, so none is stored:
//
//	"t1." base64(salt (16) | sealed(token's reference | expiry (8)))
//
// It is sealed with a key that is kept in the journal, and with the
// space's name. So it opens on every member and after a restart, opens in no
// other journal, and is no help in guessing its token.
package ticket

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/problem"
)

// How long a ticket is good for.
const (
	DefaultLifetime = time.Hour
	MaxLifetime     = 24 * time.Hour
)

const (
	format      = "t1."
	saltBytes   = 16
	sealedBytes = len(access.Reference{}) + 8 + 16 // the last is GCM's tag
)

// A KeyStore keeps the one key of a journal.
type KeyStore interface {
	// Key returns "" if there is none yet.
	Key(ctx context.Context) (string, error)
	// OfferKey stores a key, unless there is one already.
	OfferKey(ctx context.Context, key string) error
}

// An Issuer serves one space. It is safe for concurrent use.
type Issuer struct {
	store KeyStore
	space string
}

// NewIssuer stores nothing until the first ticket.
func NewIssuer(store KeyStore, space string) *Issuer { return &Issuer{store, space} }

// Issue returns a ticket for the caller's token.
func (i *Issuer) Issue(ctx context.Context, expires time.Time) (string, error) {
	caller, err := access.Require(ctx, access.Watch)
	if err != nil {
		return "", err
	}
	key, err := i.ensureKey(ctx)
	if err != nil {
		return "", err
	}
	salt, reference := make([]byte, saltBytes), caller.Reference()
	_, _ = rand.Read(salt) // it never fails
	seal, nonce, err := i.cipher(key, salt)
	if err != nil {
		return "", err
	}
	content := binary.BigEndian.AppendUint64(reference[:], uint64(expires.UnixMilli()))
	return format + base64.RawURLEncoding.EncodeToString(seal.Seal(salt, nonce, content, nil)), nil
}

func (i *Issuer) ensureKey(ctx context.Context) (string, error) {
	for {
		if key, err := i.store.Key(ctx); key != "" || err != nil {
			return key, err
		}
		// Another member's offer may win, so the key is read back.
		if err := i.store.OfferKey(ctx, rand.Text()); err != nil {
			return "", err
		}
	}
}

// cipher has a key of its own for each ticket, so the nonce can be fixed
// however many are made.
func (i *Issuer) cipher(key string, salt []byte) (seal cipher.AEAD, nonce []byte, err error) {
	derived, err := hkdf.Key(sha256.New, []byte(key), salt, "ticket for "+i.space, 32)
	if err != nil {
		return nil, nil, err
	}
	block, err := aes.NewCipher(derived)
	if err != nil {
		return nil, nil, err
	}
	seal, err = cipher.NewGCM(block)
	return seal, make([]byte, 12), err
}

// ErrForeign refuses a ticket that another journal made, or nobody did.
var ErrForeign = problem.New(problem.Unauthorized, "the ticket is not one of this broker's; POST /v1/tickets makes one")

// Check returns the reference of the token that made a ticket. No error quotes the ticket.
func (i *Issuer) Check(ctx context.Context, ticket string, now time.Time) (maker access.Reference, err error) {
	text, known := strings.CutPrefix(ticket, format)
	data, err := base64.RawURLEncoding.Strict().DecodeString(text)
	if !known || err != nil || len(data) != saltBytes+sealedBytes {
		return maker, ErrForeign
	}
	key, err := i.store.Key(ctx)
	if err != nil {
		return maker, err
	} else if key == "" {
		return maker, ErrForeign
	}
	seal, nonce, err := i.cipher(key, data[:saltBytes])
	if err != nil {
		return maker, err
	}
	content, err := seal.Open(nil, nonce, data[saltBytes:], nil)
	if err != nil {
		return maker, ErrForeign
	}
	if expires := time.UnixMilli(int64(binary.BigEndian.Uint64(content[len(maker):]))); !now.Before(expires) {
		return maker, problem.New(problem.Unauthorized,
			`the ticket expired at %s; get another, and give the last cursor as "after"`, expires.UTC().Format(time.RFC3339))
	}
	return access.Reference(content), nil
}
