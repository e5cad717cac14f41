package entry

import (
	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/level"
)

// An Entry is one command to the state machine.
type Entry interface {
	kind() kind
	write(w *codec.Writer)
}

// The numbers are stored: add new kinds at the end.
type kind uint64

const (
	kindTick kind = iota + 1
	kindPublish
	kindCreate
	kindChange
	kindPause
	kindDelete
	kindClaim
	kindSettle
	kindExtend
	kindBury
	kindRedrive
	kindTrim
	kindRestart
	kindResource
	// The rest came with level.Isolation.
	kindRaise
	kindPublishFrom
	kindAllow
	kindCut
	// These came with level.Rules.
	kindPutResource
	kindChain
	kindAttempts
	kindDiscard
	kindReplay
	kindReplayStep
	kindStopReplays
	kindToken
	kindShed
	kindLink
	kindSession
)

var readers = map[kind]func(*codec.Reader) Entry{
	kindTick:        func(*codec.Reader) Entry { return &Tick{} },
	kindPublish:     readPublish,
	kindCreate:      readCreate,
	kindChange:      readChange,
	kindPause:       readPause,
	kindDelete:      readDelete,
	kindClaim:       readClaim,
	kindSettle:      readSettle,
	kindExtend:      readExtend,
	kindBury:        readBury,
	kindRedrive:     readRedrive,
	kindTrim:        readTrim,
	kindRestart:     readRestart,
	kindResource:    func(r *codec.Reader) Entry { return ReadResource(r) },
	kindRaise:       readRaise,
	kindPublishFrom: readPublishFrom,
	kindAllow:       readAllow,
	kindPutResource: readPutResource,
	kindCut:         readCut,
	kindChain:       readChain,
	kindAttempts:    readAttempts,
	kindShed:        readShed,
	kindDiscard:     readDiscard,
	kindReplay:      readReplay,
	kindReplayStep:  readReplayStep,
	kindStopReplays: readStopReplays,
	kindLink:        readLink,
	kindSession:     readSession,
	kindToken:       readToken,
}

// A Tick only moves log time on.
type Tick struct{}

func (*Tick) kind() kind          { return kindTick }
func (*Tick) write(*codec.Writer) {}

// A Raise moves the journal to a later level. It is ignored if the journal is there already.
type Raise struct{ Level level.Level }

func (*Raise) kind() kind              { return kindRaise }
func (e *Raise) write(w *codec.Writer) { w.Uint(uint64(e.Level)) }
func readRaise(r *codec.Reader) Entry  { return &Raise{level.Read(r)} }

// A Trim gives up the publications through Position, whose log time is Time.
type Trim struct {
	Position uint64
	Time     int64
}

func (*Trim) kind() kind { return kindTrim }

func (e *Trim) write(w *codec.Writer) {
	w.Uint(e.Position)
	w.Int(e.Time)
}

func readTrim(r *codec.Reader) Entry { return &Trim{Position: r.Uint(), Time: r.Int()} }

// A Resource is a durable value that belongs to a front end. As an entry it
// stores the value, or removes it if Value is empty.
type Resource struct {
	Key, Value, Owner string
	// Expires is the log time at which it is gone; 0 is never.
	Expires int64
}

func (*Resource) kind() kind              { return kindResource }
func (e *Resource) write(w *codec.Writer) { e.Write(w) }

// Write appends the stored form of e.
func (e *Resource) Write(w *codec.Writer) {
	w.Text(e.Key)
	w.Text(e.Value)
	w.Text(e.Owner)
	w.Int(e.Expires)
}

// ExpiredAt reports whether the resource is gone at a time.
func (e *Resource) ExpiredAt(now int64) bool { return e.Expires != 0 && e.Expires <= now }

// ReadResource reads what Resource.Write wrote.
func ReadResource(r *codec.Reader) *Resource {
	return &Resource{Key: r.Text(), Value: r.Text(), Owner: r.Text(), Expires: r.Int()}
}
