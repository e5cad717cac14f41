package commit

import (
	"context"
	"errors"

	"github.com/tidings/tidings/internal/membership"
	"github.com/tidings/tidings/internal/problem"
)

var (
	// ErrStopping refuses what comes after Stop.
	ErrStopping = problem.New(problem.Unavailable, "the broker is shutting down")
	// ErrNoMajority refuses a request that has had no effect.
	ErrNoMajority = problem.New(problem.Unavailable, "%v; try another, or again shortly", membership.ErrNoMajority)
	// ErrInDoubt answers a proposal whose node lost the majority while it waited.
	ErrInDoubt = problem.New(problem.Unavailable, "%v; the request may still take effect", membership.ErrNoMajority)
	// ErrLeftBehind means that the cluster has purged records that this node still needed.
	ErrLeftBehind = errors.New("this node fell behind the cluster's retention")

	errTooLarge = problem.New(problem.TooLarge, "the request is too large to store; send it in parts")
)

// GaveUp is the answer to a caller whose context has ended.
func GaveUp(ctx context.Context) error {
	return problem.New(problem.Unavailable, "the request ended before its answer: %w", ctx.Err())
}

// Halted is the answer to every caller once a fault has stopped the broker.
func Halted(fault error) error {
	return problem.New(problem.Unavailable, "the broker has stopped: %v", fault)
}
