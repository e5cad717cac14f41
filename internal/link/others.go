package link

import (
	"context"
	"slices"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/federation"
)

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
