package link

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/federation"
	"github.com/tidings/tidings/internal/link/socket"
)

// A Neighbour is the other end of an admitted link, at one moment.
type Neighbour struct {
	// Name is the link's, and Site the other end's.
	Name, Site string
	// Behind names the sites at and beyond the other end, in order.
	Behind []string
	// Joining names those beyond a link that is not yet known here to be admitted, though it may be.
	Joining []string
	// Sends and Receives say whether publications leave and arrive by the link.
	Sends, Receives bool

	// connection is nil while the link is cut off.
	connection *connection
}

// Neighbours lists the admitted links, whether or not they are connected. Any principal may ask.
func (r *Runner) Neighbours(ctx context.Context) ([]Neighbour, error) {
	if _, err := access.Require(ctx, access.Known); err != nil {
		return nil, err
	}
	v, err := r.view(r.ctx)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	var all []Neighbour
	for _, k := range v.Ledger.Links() {
		if k.State != federation.Admitted {
			continue
		}
		n := neighbourOf(k)
		if live := r.links[k.ID]; live.isConnected() {
			n.connection = live.connection
		}
		all = append(all, n)
	}
	return all, nil
}

// Others lists the space's neighbours but n, which must be one that Options.Answer was given.
func (n Neighbour) Others(ctx context.Context) ([]Neighbour, error) {
	all, err := n.connection.runner.Neighbours(ctx)
	return slices.DeleteFunc(all, func(other Neighbour) bool { return other.Name == n.Name }), err
}

// Awaited names the sites of the links that are neither admitted nor refused yet, as after a
// restore. A link whose other end has never answered gives "". Any principal may ask.
func (r *Runner) Awaited(ctx context.Context) (sites []string, err error) {
	if _, err := access.Require(ctx, access.Known); err != nil {
		return nil, err
	}
	v, err := r.view(r.ctx)
	for _, k := range v.Ledger.Links() {
		if (k.State == federation.Idle || k.State == federation.Pending) && k.Peer.Name != v.Ledger.Site().Name {
			sites = append(sites, k.Peer.Name)
		}
	}
	return sites, err
}

func (l *liveLink) isConnected() bool {
	return l != nil && l.connection != nil && l.connection.shown.connected
}

func neighbourOf(k *federation.Link) Neighbour {
	n := Neighbour{Name: k.Name, Site: k.Peer.Name, Sends: k.Direction.Sends(), Receives: k.Direction.Receives()}
	for _, m := range k.Behind {
		if m.Claim == 0 {
			n.Behind = append(n.Behind, m.Name)
		} else {
			n.Joining = append(n.Joining, m.Name)
		}
	}
	return n
}

// MayLeave reports whether the link's send and its token let a publication go to the neighbour.
func (n Neighbour) MayLeave(data []byte) bool {
	c := n.connection
	return c != nil && c.send.MaySee(data) && c.tokenAllows(data, c.guest == nil)
}

// MayEnter reports whether the link's token lets a publication come from the neighbour.
func (n Neighbour) MayEnter(data []byte) bool {
	c := n.connection
	return c != nil && c.tokenAllows(data, c.guest != nil)
}

// tokenAllows treats what comes from the token's holder as published with it, and the rest as seen with it.
func (c *connection) tokenAllows(data []byte, fromDialler bool) bool {
	if fromDialler {
		return c.bound.Load().MayPublish(data)
	}
	return c.bound.Load().MaySee(data)
}

// Open starts a stream, which the neighbour gives to its Options.Answer. Reading gives io.EOF once
// that has closed it or had no room for it, and another error if the connection breaks.
func (n Neighbour) Open() (io.ReadWriteCloser, error) {
	if n.connection == nil {
		return nil, errors.New("the link is not connected")
	}
	s, err := n.connection.socket.Open()
	if err != nil {
		return nil, err
	}
	return s, nil
}

// answer tells nothing to a connection whose link is not admitted.
func (c *connection) answer(ctx context.Context, s *socket.Stream) {
	r := c.runner
	v, _ := r.view(ctx) // an empty view has no link
	r.mu.Lock()
	k, live := v.Ledger.Link(c.shown.link), r.links[c.shown.link]
	current := k != nil && k.State == federation.Admitted && live != nil && live.connection == c
	r.mu.Unlock()
	if current && r.options.Answer != nil {
		from := neighbourOf(k)
		from.connection = c
		r.options.Answer(ctx, from, s)
	}
}
