package model

// Applier is a kind of thread that applies another server's changes.
type Applier string

// The appliers.
const (
	Worker      Applier = "applier"
	Coordinator Applier = "coordinator"
	// ClusterApplier is Galera's.
	ClusterApplier Applier = "Galera applier"
)

// Awaited is something from other servers that a commit waits for, while it keeps its locks.
type Awaited string

// What a commit can wait for.
const (
	Acknowledgement Awaited = "semi-sync"
	FlowControl     Awaited = "flow-control"
	// TotalOrder is a Galera DDL, which every node runs at the same place among the commits.
	TotalOrder Awaited = "total-order"
	// GroupConsensus is Group Replication's certification, or its consistency level.
	GroupConsensus Awaited = "group-consensus"
)

// Replication is a server's part in a replica set or a cluster.
type Replication struct {
	// Replica is set when it applies a source's log, and Source when replicas read its own.
	Replica bool `json:"replica,omitempty"`
	Source  bool `json:"source,omitempty"`
	Cluster bool `json:"cluster,omitempty"`
	// Member is its role in Group Replication, or its state while it is not online, in lower case.
	Member string `json:"member,omitempty"`
	// Lag is the worst channel's, in seconds. It is nil when that is stopped or cannot be read.
	Lag     *float64 `json:"lag_seconds,omitempty"`
	Stopped bool     `json:"stopped,omitempty"`
	// Errno is the error on which it has stopped. The error's text can hold the application's values, and is not kept.
	Errno int64 `json:"errno,omitempty"`
}

// StuckInCommit is true of one that no kill can end.
func (s *Session) StuckInCommit() bool { return s.Commits && s.Time.Least() >= StuckSeconds }
