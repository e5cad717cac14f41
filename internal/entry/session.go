package entry

import "github.com/tidings/tidings/internal/codec"

// A Session is what one MQTT client does: a command to the ledger of sessions,
// publications, or both. It needs level.Rules.
type Session struct {
	// Tenant is the client's token.
	Tenant Tenant
	// Command is one of the package session, as that encodes it. It may be empty.
	Command []byte
	// Publications are stored unless the command is refused. They have no key and no producer.
	Publications Publish
}

func (*Session) kind() kind { return kindSession }

func (e *Session) write(w *codec.Writer) {
	e.Tenant.write(w)
	w.Bytes(e.Command)
	e.Publications.write(w)
}

func readSession(r *codec.Reader) Entry {
	e := &Session{Tenant: readTenant(r), Command: r.Bytes()}
	e.Publications.readBody(r)
	return e
}
