// Package source says where readings come from. Its subpackages hold all of
// locktop's knowledge of lock tables.
package source

import (
	"context"
	"time"

	"locktop/internal/doctor"
	"locktop/model"
)

// Source takes readings of a server.
type Source interface {
	// Snapshot fails only when the server cannot be reached. A section that
	// cannot be read becomes a notice.
	Snapshot(ctx context.Context) (*model.Snapshot, error)
}

// Explainer looks closer at one session, on demand. What it cannot find out,
// its results say in words.
type Explainer interface {
	Details(ctx context.Context, target model.Target) model.Details
	Explain(ctx context.Context, target model.Target) model.Plan
}

// Killer ends a connection or its statement, after checking that the target
// is still what was seen.
type Killer interface {
	// KillSome kills the first few of a group after one recheck of them all. It is called again for the rest.
	KillSome(ctx context.Context, targets []model.Target, mode model.KillMode) []model.Kill
}

// Watched is what a monitor needs of a running server.
type Watched interface {
	Source
	Explainer
	Killer
	// Sample is a reading of only the waits. SampleGap is the least time from one reading to the next.
	Sample(ctx context.Context) (*model.Snapshot, error)
	SampleGap() time.Duration
}

// Live is all that a running server can be asked.
type Live interface {
	Watched
	// Holders is about a DDL on the tables, or else about the statements of a plan.
	Holders(ctx context.Context, tables []string, plan ...model.Planned) (model.Holders, error)
	// Doctor says what the server and the account hide.
	Doctor(ctx context.Context) ([]doctor.Check, error)
	// Replicas counts those that have reported no address as unnamed.
	Replicas(ctx context.Context) (addresses []string, unnamed int, err error)
}

// Status is news of a timeline: it has grown, or could not.
type Status struct {
	// Err says why the last attempt at a reading failed.
	Err error
	// Next is the time until the next attempt.
	Next time.Duration
	// Warning is a lasting trouble that does not stop the readings.
	Warning string
}

// Timeline is past readings, kept in memory or in a recording.
type Timeline interface {
	// Marks lists the readings, oldest first, with consecutive Seq.
	Marks() []model.Mark
	Reading(seq int) (*model.Snapshot, error)
	Journal() model.Journal
}
