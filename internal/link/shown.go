package link

import (
	"github.com/tidings/tidings/internal/federation"
)

// shown is what others may know of a Session.
type shown struct {
	link                 uint64
	connected, confirmed bool
	read, sent           uint64
}

// show tells the runner how the Session stands. A connection is its link's once the Ledger has met it.
func (c *connection) show(k *federation.Link) {
	r, s := c.runner, c.session
	if k == nil || !s.IsCurrent(k) {
		return
	}
	now := shown{link: k.ID, connected: s.Connected()}
	now.read, now.sent, now.confirmed = s.Progress()
	r.mu.Lock()
	defer r.mu.Unlock()
	if c.live == nil {
		c.live, c.name = r.live(k.ID), k.Name
		c.live.connection = c
	}
	r.monitor.Heard(k.ID, s.HeardAt())
	if now.connected && !c.shown.connected {
		r.options.Logger.Info("a link is connected", "link", k.Name, "site", k.Peer.Name)
		c.live.failure = nil
		r.progress.Raise()
	}
	c.shown = now
}

func (c *connection) leave(why error) {
	r := c.runner
	r.mu.Lock()
	defer r.mu.Unlock()
	if c.live == nil || c.live.connection != c {
		return
	}
	c.live.connection = nil
	if c.guest != nil { // a dialler notes its own
		r.noteFailure(c.name, c.live, why)
	}
	r.progress.Raise()
}
