package live

import (
	"context"
	"errors"
	"time"

	"locktop/internal/link"
	"locktop/internal/reason"
	"locktop/model"
)

// Reading is a fresh look for some targets, on one pinned connection.
type Reading interface {
	// Find says in its error why the target is no longer what was seen.
	Find(target model.Target) (Session, error)
	// Follow looks once at what the kills have done so far.
	Follow(ctx context.Context)
}

// Session is a target that has just been found again.
type Session interface {
	// Fresh is the reading in which it was found.
	Fresh() *model.Snapshot
	Details(ctx context.Context) model.Details
	Explain(ctx context.Context, plan *model.Plan) error
	// Kill sends the kill. Its error says why nothing was killed.
	Kill(ctx context.Context, mode model.KillMode) error
	// Outcome is what the reading's last Follow showed of the kill.
	Outcome(ctx context.Context, mode model.KillMode) (model.Outcome, model.Reason)
}

// Actions are a source's Details, Explain and Kill.
type Actions struct {
	Link *link.Link
	// Read reads the targets afresh, and for the Kill job the waits too.
	Read func(ctx context.Context, conn *link.Conn, job link.Job, targets []model.Target) Reading
	// Patience is how long a killed connection is watched.
	Patience time.Duration
}

func (a Actions) with(ctx context.Context, job link.Job, targets []model.Target, work func(context.Context, *link.Conn, Reading) error) error {
	return a.Link.Use(ctx, job, func(ctx context.Context, conn *link.Conn) error {
		if conn.Proxy != "" {
			return errors.New("behind " + conn.Proxy + " the id could be another connection's; connect to the server itself")
		}
		return work(ctx, conn, a.Read(ctx, conn, job, targets))
	})
}

func (a Actions) inspect(ctx context.Context, target model.Target, work func(context.Context, Session) error) error {
	return a.with(ctx, link.Inspect, []model.Target{target}, func(ctx context.Context, _ *link.Conn, reading Reading) error {
		found, err := reading.Find(target)
		if err != nil {
			return err
		}
		return work(ctx, found)
	})
}

// Details reads more about a session than a poll does.
func (a Actions) Details(ctx context.Context, target model.Target) model.Details {
	var d model.Details
	asked := time.Now()
	err := a.inspect(ctx, target, func(ctx context.Context, s Session) error {
		d = s.Details(ctx)
		return nil
	})
	d.At, d.Session = asked, target.Session.ID
	if err != nil {
		d.Notes = append(d.Notes, reason.NothingMore.With(model.Args{Parts: []model.Reason{model.ReasonOf(err)}}))
	}
	return d
}

// Explain finds a plan for the session's statement, or says why there is none.
func (a Actions) Explain(ctx context.Context, target model.Target) model.Plan {
	plan := model.Plan{At: time.Now(), Session: target.Session.ID, Statement: target.Session.Latest()}
	err := a.inspect(ctx, target, func(ctx context.Context, s Session) error { return s.Explain(ctx, &plan) })
	if err != nil && len(plan.Steps) == 0 {
		plan.Refusal = model.ReasonOf(err)
	}
	return plan
}
