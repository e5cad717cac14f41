package feed

import (
	"github.com/tidings/tidings/internal/engine"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/notification"
)

// Work is counted in estimated nanoseconds, and never read from a clock.
const (
	// HitWork is the cost of one plain match.
	HitWork    = 100
	engineWork = 600 // of giving an engine a publication, or of one chore
	stepWork   = 25  // of one step of a search
	noticeWork = 400
	trimWork   = 150 // for each publication held

	// CostlyWork is the cost of one operation that makes a feed a costly one.
	CostlyWork = 250_000
)

// ItemBytes is the memory of an Item, and NoticeBytes about that of a Notice
// without its publications.
const (
	ItemBytes   = 24
	NoticeBytes = 400
)

// An Item is a notification with no seq yet. A plain match is only a position:
// its publication is read back when it is handed out.
type Item struct {
	Position uint64
	Version  uint32
	// Size is that of the publications.
	Size   uint32
	Notice *Notice // nil for a plain match
}

// A Notice is a notification that cannot be rebuilt from one position.
type Notice struct {
	notification.Notification
	// Queued is the log time from which retention counts. It never falls along
	// a queue, so a trim takes a first part.
	Queued int64
}

// Item returns the item that holds n.
func (n *Notice) Item() Item {
	return Item{Position: n.Position, Version: n.Version, Size: uint32(min(n.Size(), 1<<31)), Notice: n}
}

// Bytes returns the item's memory, as if it shared none.
func (it Item) Bytes() int {
	if it.Notice == nil {
		return ItemBytes
	}
	return ItemBytes + int(it.Size)
}

// An Allowance is the bytes that a pattern may hold.
type Allowance = entry.Allowance

// A Stop is why a feed did not do all that it was asked to.
type Stop uint8

// The reasons to stop.
const (
	NotStopped     Stop = iota
	OutOfWork           // the slice is spent
	OutOfRoom           // its output has filled the room that there was
	NeedsAllowance      // it holds more than its allowance
	NeedsMemory         // all patterns together hold as much as they may
)

// A Slice is one turn of one feed: what it may spend, and what it produced.
type Slice struct {
	MaxWork, MaxBytes int
	// FirstWork is what the first operation may cost, even if that is over MaxWork.
	FirstWork int
	// MaxOperationWork is what any one may cost, even if MaxWork has room; 0 is no bound.
	MaxOperationWork int
	Allowance        Allowance
	// MaxPoolBytes is the size of the pool past which it holds no more; 0 is none.
	MaxPoolBytes int64

	Items       []Item
	Bytes, Work int
	// Heaviest is the cost of the costliest operation, done or refused.
	Heaviest int
	Stop     Stop
	// CaughtUp is where it met a CaughtUp mark, after ItemsBefore items.
	CaughtUp    Point
	ItemsBefore int
	// Err is a stored filter that cannot be compiled.
	Err error

	// begun is set by its first operation.
	begun bool
	// engineDue is when the engine's next chore is, as of the last look.
	engineDue int64
}

// afford charges for an operation, or stops the slice.
func (sl *Slice) afford(work int) bool {
	switch {
	case sl.Stop != NotStopped:
		return false
	case sl.Bytes >= sl.MaxBytes:
		return sl.halt(OutOfRoom)
	}
	sl.Heaviest = max(sl.Heaviest, work)
	tooHeavy := sl.MaxOperationWork > 0 && work > sl.MaxOperationWork
	if tooHeavy || sl.Work+work > sl.MaxWork && (sl.begun || work > sl.FirstWork) {
		return sl.halt(OutOfWork)
	}
	sl.Work, sl.begun = sl.Work+work, true
	return true
}

// charge adds work that was known only once it was done.
func (sl *Slice) charge(work int) { sl.Work, sl.Heaviest = sl.Work+work, max(sl.Heaviest, work) }

// halt returns false, for its caller to pass on.
func (sl *Slice) halt(why Stop) bool {
	sl.Stop = why
	return false
}

func (sl *Slice) add(it Item) {
	sl.Items = append(sl.Items, it)
	sl.Bytes += it.Bytes()
}

// A Worker runs feeds on one goroutine, and holds the memory that they reuse.
type Worker struct {
	*Config
	engine.Dispatcher
	Fetcher engine.Fetcher
	outputs []engine.Output
	// input lets the engines that see one publication share their look-ups.
	input   engine.Input
	inputAt uint64
}

// Forget must be called before the bytes of the last publication offered change or go.
func (w *Worker) Forget() { w.inputAt = 0 }
