package broker

import (
	"crypto/sha256"
	"encoding/binary"
	"strconv"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/level"
)

// A RequestID lets the broker recognise a publish request that is sent again.
// It has a Key, or a Producer and a Sequence, or neither.
type RequestID struct {
	// Key is an idempotency key, which names this one request.
	Key string
	// Producer names a publisher that sends one request at a time, each with a
	// higher Sequence than the last.
	Producer string
	Sequence uint64
}

// ParseRequestID reads the headers Idempotency-Key, Tidings-Producer and
// Tidings-Sequence, through a function that returns "" for one that is absent.
func ParseRequestID(header func(name string) string) (id RequestID, err error) {
	id.Key, id.Producer = header("Idempotency-Key"), header("Tidings-Producer")
	switch sequence := header("Tidings-Sequence"); {
	case (id.Producer == "") != (sequence == ""):
		return id, invalid("Tidings-Producer and Tidings-Sequence go together; send both or neither")
	case sequence != "":
		if id.Sequence, err = strconv.ParseUint(sequence, 10, 64); err != nil {
			return id, invalid("Tidings-Sequence is a whole number from 0, not %.40q", sequence)
		}
	}
	return id, nil
}

func (id RequestID) isSet() bool { return id.Key != "" || id.Producer != "" }

func (id RequestID) check(at level.Level) error {
	switch {
	case len(id.Key) > maxKeyBytes:
		return invalid("an idempotency key has at most %d bytes", maxKeyBytes)
	case id.Producer == "":
		return nil
	case len(id.Producer) > maxKeyBytes:
		return invalid("a producer's id has at most %d bytes", maxKeyBytes)
	case id.Key != "":
		return invalid("a request has an Idempotency-Key or a Tidings-Producer, not both")
	}
	return at.Require(level.Isolation, "Tidings-Producer")
}

// stamp writes an id that is set into an entry.
func (id RequestID) stamp(e *entry.Publish, caller *access.Principal, at level.Level) {
	if at >= level.Isolation {
		e.Owner = caller.Name()
	}
	if id.Producer != "" {
		e.Producer, e.Sequence = hashID(caller.Name(), id.Producer), id.Sequence
	} else {
		// Admins share their keys, as they do in the journals of every level.
		e.Key = hashID(caller.Owner(), id.Key)
	}
}

func hashID(owner, id string) entry.Key {
	var short [192]byte // keeps the usual id off the heap
	sum := sha256.Sum256(append(append(append(short[:0], owner...), 0), id...))
	return entry.Key{binary.LittleEndian.Uint64(sum[:]), binary.LittleEndian.Uint64(sum[8:])}
}
