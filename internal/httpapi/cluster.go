package httpapi

import (
	"context"
	"net/http"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/spaces"
)

func (a *api) clusterRoutes() []route {
	const member = "/v1/cluster/members/{name}"
	progress := asJSON(client.MoveProgress{})
	rebalance := func(c spaces.Cluster, ctx context.Context, _ string) (spaces.Progress, error) {
		return c.Rebalance(ctx)
	}
	routes := []route{{
		method: http.MethodGet, path: "/v1/cluster", handle: a.clusterStatus, status: http.StatusOK,
		id: "getCluster", summary: "Show the members, and each space's replicas, leader and lag", reply: asJSON(client.Cluster{}),
	}, {
		method: http.MethodPost, path: member + "/drain", handle: a.moving(spaces.Cluster.Drain), status: http.StatusOK,
		id: "drainMember", summary: "Move every space off a member; repeat until done", reply: progress,
	}, {
		method: http.MethodDelete, path: member + "/drain", handle: a.undrain, status: http.StatusNoContent,
		id: "undrainMember", summary: "Let a drained member take spaces again",
	}, {
		method: http.MethodDelete, path: member, handle: a.moving(spaces.Cluster.Remove), status: http.StatusOK,
		id: "removeMember", summary: "Drain a member and take it out of the cluster; repeat until done", reply: progress,
	}, {
		method: http.MethodPost, path: "/v1/cluster/rebalance", handle: a.moving(rebalance), status: http.StatusOK,
		id: "rebalance", summary: "Spread the spaces and their leaders evenly; repeat until done", reply: progress,
	}}
	for i := range routes {
		routes[i].handle, routes[i].scope, routes[i].process = a.managing(routes[i].handle), access.Admin, true
	}
	return routes
}

func (a *api) clusterStatus(w http.ResponseWriter, r *http.Request) error {
	status, err := a.Spaces.Cluster().Status(r.Context())
	if err != nil {
		return err
	}
	wire := client.Cluster{Spaces: []client.ClusterSpace{}}
	for _, member := range status.Members {
		wire.Members = append(wire.Members, client.ClusterMember(member))
	}
	for _, s := range status.Spaces {
		space := client.ClusterSpace{Name: s.Name, Leader: s.Leader, Moving: s.Moving, Bytes: s.Bytes, Replicas: []client.Replica{}}
		for _, replica := range s.Replicas {
			space.Replicas = append(space.Replicas, client.Replica(replica))
		}
		wire.Spaces = append(wire.Spaces, space)
	}
	return a.reply(w, http.StatusOK, wire)
}

// moving serves a command that moves spaces for a few seconds, and tells what is left.
func (a *api) moving(command func(spaces.Cluster, context.Context, string) (spaces.Progress, error)) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		// A body that names some spaces must not be taken to mean all.
		if err := a.readFields(w, r, nil, nil); err != nil {
			return err
		}
		p, err := command(a.Spaces.Cluster(), r.Context(), r.PathValue("name"))
		if err != nil {
			return err
		}
		return a.reply(w, http.StatusOK, client.MoveProgress{Done: p.Done, SpacesLeft: p.Left, WaitingFor: p.Obstacle})
	}
}

func (a *api) undrain(w http.ResponseWriter, r *http.Request) error {
	return noContent(w, a.Spaces.Cluster().Undrain(r.Context(), r.PathValue("name")))
}
