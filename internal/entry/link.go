package entry

import "github.com/tidings/tidings/internal/codec"

// A Link is a command to the ledger of links. It needs level.Rules.
type Link struct {
	// Command is an entry of the package federation, as that encodes it.
	Command []byte
	// Publications came over a link, and are stored if the command is accepted.
	// They have no key and no producer.
	Publications Publish
}

func (*Link) kind() kind { return kindLink }

func (e *Link) write(w *codec.Writer) {
	w.Bytes(e.Command)
	e.Publications.write(w)
}

func readLink(r *codec.Reader) Entry {
	e := &Link{Command: r.Bytes()}
	e.Publications.readBody(r)
	return e
}
