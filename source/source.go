// Package source says where readings come from. Its subpackages hold all of
// locktop's knowledge of lock tables.
package source

import (
	"context"
	"time"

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
	Kill(ctx context.Context, target model.Target, mode model.KillMode) (model.Outcome, string)
}

// Live is a running server.
type Live interface {
	Source
	Explainer
	Killer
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
