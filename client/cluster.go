package client

import (
	"context"
	"errors"
	"net/http"
	"net/url"
)

// A Cluster is its members and its spaces, each in the order of their names.
type Cluster struct {
	Members []ClusterMember `json:"members"`
	Spaces  []ClusterSpace  `json:"spaces"`
}

// A ClusterMember is one node of a cluster.
type ClusterMember struct {
	// Name is its --node. For one that has been down since the others started, an id stands in.
	Name string `json:"name"`
	Live bool   `json:"live"`
	// Drained says that it is given no spaces.
	Drained bool `json:"drained"`
	// Holds and Leads count spaces.
	Holds int `json:"holds"`
	Leads int `json:"leads"`
	// FreeBytes and DiskBytes are 0 unless it is live.
	FreeBytes int64 `json:"free_bytes"`
	DiskBytes int64 `json:"disk_bytes"`
}

// A ClusterSpace says where a space is kept.
type ClusterSpace struct {
	Name string `json:"name"`
	// Leader is empty while it has none.
	Leader string `json:"leader,omitempty"`
	// Moving says that it is being copied to another member, and may have four replicas.
	Moving   bool      `json:"moving"`
	Bytes    int64     `json:"bytes"`
	Replicas []Replica `json:"replicas"`
}

// A Replica is one member's copy of a space.
type Replica struct {
	Member string `json:"member"`
	Live   bool   `json:"live"`
	// Lag counts the journal's records that it has yet to store, if it is live.
	Lag uint64 `json:"lag"`
}

// MoveProgress says how far a change to the cluster has come.
type MoveProgress struct {
	Done bool `json:"done"`
	// SpacesLeft counts those that have yet to move.
	SpacesLeft int `json:"spaces_left"`
	// WaitingFor is set if more than copying holds it up.
	WaitingFor string `json:"waiting_for,omitempty"`
}

// Cluster asks every member how it stands. Like the other calls about the
// cluster, it needs the broker's --token.
func (c *Client) Cluster(ctx context.Context) (cluster Cluster, err error) {
	err = c.get(ctx, "/v1/cluster", &cluster)
	return cluster, err
}

func memberPath(node string) string { return "/v1/cluster/members/" + url.PathEscape(node) }

// DrainMember returns once every space has moved off a member, which is given no
// more. Any of watch is told of the progress every few seconds. If ctx ends, the
// moves under way finish, and another call does the rest.
func (c *Client) DrainMember(ctx context.Context, node string, watch ...func(MoveProgress)) error {
	return c.untilDone(ctx, http.MethodPost, memberPath(node)+"/drain", watch)
}

// UndrainMember lets a member take spaces again. Rebalance moves some to it.
func (c *Client) UndrainMember(ctx context.Context, node string) error {
	return c.call(ctx, request{method: http.MethodDelete, path: memberPath(node) + "/drain", retry: always}, nil, nil)
}

// RemoveMember drains a member, live or dead, and takes it out of the cluster.
func (c *Client) RemoveMember(ctx context.Context, node string, watch ...func(MoveProgress)) error {
	// The first request shows that there is such a member. After it, a 404 means
	// that a removal took effect and its answer was lost.
	if err := c.DrainMember(ctx, node, watch...); err != nil {
		return err
	}
	err := c.untilDone(ctx, http.MethodDelete, memberPath(node), watch)
	if refusal, ok := errors.AsType[*Problem](err); ok && refusal.Status == http.StatusNotFound {
		return nil
	}
	return err
}

// Rebalance returns once the spaces, and their leaders, are spread evenly over
// the members that are live and not drained. It is otherwise like DrainMember.
func (c *Client) Rebalance(ctx context.Context, watch ...func(MoveProgress)) error {
	return c.untilDone(ctx, http.MethodPost, "/v1/cluster/rebalance", watch)
}

// untilDone needs no pause, since an unfinished request has taken seconds.
func (c *Client) untilDone(ctx context.Context, method, path string, watch []func(MoveProgress)) error {
	for {
		var progress MoveProgress
		if err := c.call(ctx, request{method: method, path: path, retry: always}, nil, &progress); err != nil || progress.Done {
			return err
		}
		for _, tell := range watch {
			tell(progress)
		}
	}
}
