package entry

import "github.com/tidings/tidings/internal/codec"

// This file holds what entries say of tokens. All of it needs level.Rules.

// TokenPrefix begins the keys of the resources that are tokens.
const TokenPrefix = "/tokens/"

// A Token entry stores a new token, or revokes one if Value is empty.
type Token struct {
	Name, Value string
	// Expires is the log time at which it is revoked; 0 is never.
	Expires int64
}

func (*Token) kind() kind { return kindToken }

func (e *Token) write(w *codec.Writer) {
	w.Text(e.Name)
	w.Text(e.Value)
	w.Int(e.Expires)
}

func readToken(r *codec.Reader) Entry {
	return &Token{Name: r.Text(), Value: r.Text(), Expires: r.Int()}
}

// A Tenant is a condition on an entry: what was assumed of a token when the entry
// was made, and must still hold as it is applied.
type Tenant struct {
	Name string
	// Token is the DigestOf its stored value, and zero for a token that is not stored.
	Token Key
	// MaxSubscriptions is the most that it may own afterwards; 0 is no limit.
	MaxSubscriptions int
}

func (t Tenant) write(w *codec.Writer) {
	w.Text(t.Name)
	t.Token.Write(w)
	w.Count(t.MaxSubscriptions)
}

func readTenant(r *codec.Reader) Tenant { return Tenant{r.Text(), ReadKey(r), int(r.Uint())} }

func writeTenants(w *codec.Writer, tenants []Tenant) { codec.WriteList(w, tenants, Tenant.write) }

func readTenants(r *codec.Reader) []Tenant { return codec.ReadList(r, readTenant) }
