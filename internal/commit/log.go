package commit

import (
	"context"
	"time"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/journal"
	"github.com/tidings/tidings/internal/level"
)

// A Log is a journal as one node takes part in it, alone or in a cluster.
type Log interface {
	Records
	Members
}

// Records is the half of a Log that orders records.
type Records interface {
	// Append returns once a record is durable. It may be stored more than once,
	// and after an error it may be stored or not. One goroutine at a time calls it.
	Append(ctx context.Context, header entry.Header, record []byte) error
	// Follow calls apply with each durable record after a number, whoever wrote
	// it, until ctx ends or something fails.
	Follow(ctx context.Context, after uint64, apply func(number uint64, record []byte) error) error
	// Barrier returns once Follow has passed on every record for which any node
	// had answered a request before the call. It gives up when lost ends.
	Barrier(ctx, lost context.Context) error
	// Recover runs a broker's recovery, again if waiting may mend its failure.
	Recover(ctx context.Context, attempt func(context.Context) error) error
	// AsLeftBehind turns missing records into ErrLeftBehind if the other members
	// have purged them. That is not damage: reopening loads a newer snapshot.
	AsLeftBehind(err error) error
}

// Members is the half of a Log that tells of the nodes that share it. A
// standalone node is the only one, and always the leader.
type Members interface {
	// Node returns this node's name.
	Node() string
	// IsLeader reports whether trims, snapshots and purges fall to this node.
	IsLeader() bool
	// Leader names the node that leads a cluster, or is "".
	Leader() string
	// InContact reports whether this node is in step with a majority.
	InContact() bool
	// WatchMembers calls look often, until ctx ends. Where nothing that Members
	// tells can change, it returns at once.
	WatchMembers(ctx context.Context, look func())
	// Leave says that this node has stopped following. From then on it is the
	// leader only if nobody else could be.
	Leave()

	// SetServing says whether this node takes a share of the work, and Serving
	// names the live nodes that do, in order.
	SetServing(serving bool)
	Serving() []string
	// Silent names the nodes that have not answered for a span.
	Silent(span time.Duration) []string

	// Need keeps other nodes from purging the records from a number on, and
	// Needed returns the first record that must not be purged for any node's sake.
	Need(first uint64)
	Needed() uint64

	// AgreedLevel returns the highest level that all members knew in one and the
	// same recent roll call, or level.First if they have not all answered one.
	AgreedLevel() level.Level
	// AwaitAgreedLevel is AgreedLevel for a roll call made from now on. It waits a
	// second at most.
	AwaitAgreedLevel(ctx context.Context) level.Level

	// ClusterStats returns nil for a standalone node.
	ClusterStats() *ClusterStats
}

// ClusterStats is how a member sees its cluster.
type ClusterStats struct {
	// Live counts the members that serve, this one included.
	Live              int
	Leader, InContact bool
}

// NewLog returns the Log that suits a journal.
func NewLog(j *journal.Journal) Log {
	if replica := j.Replica(); replica != nil {
		return &replicated{store: j.Store(), replica: replica, roll: replica.Roll()}
	}
	return &standalone{journal: j, appended: make(chan appended, recordsAhead)}
}
