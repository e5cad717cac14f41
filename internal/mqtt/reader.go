package mqtt

import (
	"errors"
	"math"
	"sync/atomic"
	"time"

	"github.com/tidings/tidings/internal/mqtt/packet"
	"github.com/tidings/tidings/internal/timing"
)

const (
	// A large packet must grow by trickleBytes in each stallTime.
	trickleBytes = 32 << 10
	// A large packet waits for room this long, and looks for it this often.
	roomPatience, roomPause = 5 * time.Second, 20 * time.Millisecond
)

var (
	errNoRoom   = packet.Errorf(packet.ServerBusy, "too many large packets are arriving at once")
	errTrickles = packet.Errorf(packet.KeepAliveTimeout, "a large packet stopped arriving")
)

// started lets a monotonic time be kept as a number.
var started = time.Now()

// A reader gives a connection's frames, and ends a connection that is silent or holds too much.
type reader struct {
	c      *connection
	frames *packet.Reader
	// reservedBytes is the room in Memory of the large packet that is arriving.
	reservedBytes int

	// waitingSince is the time since started at which the read under way began, or 0 if
	// there is none. A client is not silent while it is the broker that does not read.
	waitingSince atomic.Int64
	keepAlive    *time.Timer
	// trickle ends a connection whose large packet stalls. grownBytes have come since it was set.
	trickle    *time.Timer
	grownBytes int
}

func (r *reader) start(c *connection, keepAliveSeconds uint16) {
	r.c, r.frames = c, packet.NewReader(r, MaxPacketBytes)
	if r.frames.Reserve = r.reserveRoom; keepAliveSeconds == 0 {
		return
	}
	patience := time.Duration(keepAliveSeconds) * time.Second * 3 / 2
	r.keepAlive = time.AfterFunc(math.MaxInt64, func() { r.checkSilence(patience) })
	r.keepAlive.Reset(patience) // only now, as its function uses the field
}

// silence returns how long the read under way has waited. Any goroutine may ask.
func (r *reader) silence() time.Duration {
	since := r.waitingSince.Load()
	if since == 0 {
		return 0
	}
	return time.Since(started) - time.Duration(since)
}

func (r *reader) checkSilence(patience time.Duration) {
	if left := patience - r.silence(); left <= 0 {
		r.c.end(errSilent)
	} else if r.c.ctx.Err() == nil {
		r.keepAlive.Reset(left)
	}
}

func (r *reader) stop() {
	if r.keepAlive != nil {
		r.keepAlive.Stop()
	}
	r.releaseRoom()
}

// next is packet.Reader.Next. A failure of the stream is errGone.
func (r *reader) next() (packet.Frame, error) {
	frame, err := r.frames.Next()
	if err == nil {
		r.releaseRoom()
	} else if !errors.As(err, new(*packet.Error)) {
		err = errGone
	}
	return frame, err
}

// Read is for the packet.Reader, which calls it only when it has no whole frame.
func (r *reader) Read(p []byte) (int, error) {
	r.waitingSince.Store(int64(max(time.Since(started), 1)))
	n, err := r.c.conn.Read(p)
	r.waitingSince.Store(0)
	if r.trickle != nil {
		if r.grownBytes += n; r.grownBytes >= trickleBytes {
			r.trickle.Reset(stallTime)
			r.grownBytes = 0
		}
	}
	return n, err
}

// reserveRoom takes all that a packet needs at once, or many could each have a part, and wait for the others'.
func (r *reader) reserveRoom(bytes int) error {
	c := r.c
	if r.reservedBytes > 0 {
		return nil
	}
	for waited := time.Duration(0); !c.hub.memory.reserve(c.caller, bytes); waited += roomPause {
		if waited >= roomPatience || !timing.Pause(c.ctx, roomPause) {
			return errNoRoom
		}
	}
	r.reservedBytes, r.trickle, r.grownBytes = bytes, time.AfterFunc(stallTime, func() { c.end(errTrickles) }), 0
	return nil
}

func (r *reader) releaseRoom() {
	if r.reservedBytes == 0 {
		return
	}
	r.c.hub.memory.release(r.c.caller, r.reservedBytes)
	r.trickle.Stop()
	r.reservedBytes, r.trickle = 0, nil
}
