package entry

import (
	"crypto/sha256"
	"encoding/binary"

	"github.com/tidings/tidings/internal/codec"
)

// A PutResource stores or removes a Resource, subject to conditions that are
// judged as it is applied. It needs level.Rules.
type PutResource struct {
	Resource Resource
	// MaxCount is how many resources of its kind there may be.
	MaxCount uint64
	// Conditional refuses the entry unless Old is the DigestOf the value that it replaces.
	Conditional bool
	Old         Key
}

// DigestOf stands for a resource's value. That of none is the zero Key.
func DigestOf(value string) Key {
	if value == "" {
		return Key{}
	}
	sum := sha256.Sum256([]byte(value))
	return Key{binary.LittleEndian.Uint64(sum[:]), binary.LittleEndian.Uint64(sum[8:])}
}

func (*PutResource) kind() kind { return kindPutResource }

func (e *PutResource) write(w *codec.Writer) {
	e.Resource.Write(w)
	w.Uint(e.MaxCount)
	w.Bool(e.Conditional)
	e.Old.Write(w)
}

func readPutResource(r *codec.Reader) Entry {
	return &PutResource{Resource: *ReadResource(r), MaxCount: r.Uint(), Conditional: r.Bool(), Old: ReadKey(r)}
}
