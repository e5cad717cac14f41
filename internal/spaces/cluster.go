package spaces

import "github.com/tidings/tidings/internal/placement"

// These are for the front ends, which do not reach the journal's packages.
type (
	// A Cluster is the operator's commands about members.
	Cluster = placement.Cluster
	// Progress says how far one of them has come.
	Progress = placement.Progress
)

// Cluster returns the cluster of which this process is a member. A standalone
// broker's refuses every command.
func (s *Supervisor) Cluster() Cluster { return placement.Of(s.store) }
