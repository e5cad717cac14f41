package placement

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/store"
	"github.com/tidings/tidings/internal/timing"
)

const (
	// A call works for this long, and then tells what is left.
	callSpan  = 3 * time.Second
	stepPause = 200 * time.Millisecond
)

var (
	// ErrUpgradePending refuses what a member of an earlier release would not follow.
	ErrUpgradePending = problem.New(problem.UpgradePending, "spaces, and changes to the cluster, need all its members to have been upgraded")

	errStandalone = problem.New(problem.NotFound, "this broker is standalone, and no member of a cluster")
)

// A Cluster is the operator's commands. Each checks its principal, and is safe to repeat.
type Cluster struct{ store *store.Store }

// Of returns the cluster that a store is a member of.
func Of(s *store.Store) Cluster { return Cluster{s} }

// Progress says how far a command has come. It has to be repeated until it is done.
type Progress struct {
	Done bool
	// Left counts the spaces that have yet to move.
	Left int
	// Obstacle says what it is waiting for, if that is more than copying.
	Obstacle string
}

func (c Cluster) survey(ctx context.Context) (*survey, error) {
	switch err := access.RequireOperator(ctx); {
	case err != nil:
		return nil, err
	case c.store.Node() == "":
		return nil, errStandalone
	case !c.store.MayGrow():
		return nil, ErrUpgradePending
	}
	v, err := takeSurvey(ctx, c.store)
	return v, unavailable(err)
}

func unavailable(err error) error {
	if err == nil {
		return nil
	}
	return problem.New(problem.Unavailable, "the cluster did not answer: %w", err)
}

// find takes a member's name, or the id that stands in for an unknown one.
func (v *survey) find(node string) (id string, err error) {
	for _, id := range []string{store.MemberID(node), node} {
		if v.names[id] != "" {
			return id, nil
		}
	}
	return "", problem.New(problem.NotFound, "the cluster has no member %q", node)
}

// Drain moves every space off a member, and gives it no more.
func (c Cluster) Drain(ctx context.Context, node string) (Progress, error) {
	id, err := c.mark(ctx, node, true)
	if err != nil {
		return Progress{}, err
	}
	return c.settle(ctx, id)
}

// Undrain lets a member take spaces again. It moves none.
func (c Cluster) Undrain(ctx context.Context, node string) error {
	_, err := c.mark(ctx, node, false)
	return err
}

// Remove drains a member, and then takes it out of the cluster.
func (c Cluster) Remove(ctx context.Context, node string) (Progress, error) {
	id, err := c.mark(ctx, node, true)
	if err != nil {
		return Progress{}, err
	}
	progress, err := c.settle(ctx, id)
	if !progress.Done {
		return progress, err
	}
	if err := c.store.RemoveMember(ctx, id); err != nil {
		return Progress{Obstacle: "the members have not agreed to the removal: " + err.Error()}, nil //nolint:nilerr // the caller repeats it
	}
	return progress, nil
}

// Rebalance evens out the spaces that members hold, and then those that they lead.
func (c Cluster) Rebalance(ctx context.Context) (Progress, error) {
	progress, err := c.settle(ctx, "")
	if !progress.Done {
		return progress, err
	}
	v, err := c.survey(ctx)
	if err != nil {
		return Progress{}, err
	}
	var handing errgroup.Group
	handing.SetLimit(2 * maxMoving)
	for stream, id := range v.planLeaders() {
		handing.Go(func() error {
			handOver(ctx, c.store, stream, v.names[id])
			return ctx.Err()
		})
	}
	return progress, unavailable(handing.Wait())
}

// mark records whether a member is drained.
func (c Cluster) mark(ctx context.Context, node string, drained bool) (id string, err error) {
	v, err := c.survey(ctx)
	if err != nil {
		return "", err
	}
	if id, err = v.find(node); err != nil || v.isDrained(id) == drained {
		return id, err
	}
	var refusal error
	err = c.update(ctx, store.DefaultStream, func(config *jetstream.StreamConfig) bool {
		ids := slices.DeleteFunc(strings.Fields(config.Metadata[drainedKey]), func(other string) bool { return other == id })
		if drained {
			ids = append(ids, id)
			others := slices.DeleteFunc(v.members(), func(other string) bool { return slices.Contains(ids, other) })
			if len(others) < store.ClusterSize {
				refusal = problem.New(problem.InvalidRequest, "each space needs %d members, and without %s only %d would take spaces; add a member first",
					store.ClusterSize, node, len(others))
				return false
			}
		}
		metadata := map[string]string{}
		maps.Copy(metadata, config.Metadata)
		metadata[drainedKey], config.Metadata = strings.Join(ids, " "), metadata
		return true
	})
	if refusal != nil {
		return "", refusal
	}
	return id, unavailable(err)
}

func (c Cluster) update(ctx context.Context, name string, change func(*jetstream.StreamConfig) bool) error {
	defer c.store.LockCatalog()()
	ctx, cancel := context.WithTimeout(ctx, store.Patience)
	defer cancel()
	stream, err := c.store.JetStream().Stream(ctx, name)
	if err != nil {
		return err
	}
	if config := stream.CachedInfo().Config; change(&config) {
		_, err = c.store.JetStream().UpdateStream(ctx, config)
	}
	return err
}

// settle starts the moves of survey.plan, and waits a while for them.
func (c Cluster) settle(ctx context.Context, only string) (Progress, error) {
	for began := time.Now(); ; {
		v, err := c.survey(ctx)
		if err != nil {
			return Progress{}, err
		}
		p := v.plan(only)
		for _, stream := range p.stuck {
			if err := c.store.CancelMove(ctx, stream); err != nil {
				p.obstacle = "a move to a member that is down could not be called off: " + err.Error()
			}
		}
		for _, m := range p.moves {
			err := c.update(ctx, m.stream, func(config *jetstream.StreamConfig) bool {
				config.Placement = v.pin(m.to)
				return true
			})
			if err != nil {
				p.obstacle = "a move could not begin: " + err.Error()
				break
			}
		}
		if p.left == 0 || time.Since(began) > callSpan || !timing.Pause(ctx, stepPause) {
			return Progress{Done: p.left == 0, Left: p.left, Obstacle: p.obstacle}, nil
		}
	}
}
