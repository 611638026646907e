package live

import (
	"context"
	"errors"
	"time"

	"locktop/internal/link"
	"locktop/model"
)

// Session is a target that has just been found again on one pinned connection.
type Session interface {
	// Fresh is the reading in which it was found.
	Fresh() *model.Snapshot
	Details(ctx context.Context) model.Details
	Explain(ctx context.Context, plan *model.Plan) error
	// Kill sends the kill. Its error says why nothing was killed.
	Kill(ctx context.Context, mode model.KillMode) error
	// Outcome looks once at what the kill has done so far.
	Outcome(ctx context.Context, mode model.KillMode) (model.Outcome, string)
}

// Actions are a source's Details, Explain and Kill.
type Actions struct {
	Link *link.Link
	// Find reads the target afresh, and for the Kill job the waits too. Its
	// error says why the target is no longer what was seen.
	Find func(ctx context.Context, conn *link.Conn, job link.Job, target model.Target) (Session, error)
	// Patience is how long a killed connection is watched.
	Patience time.Duration
}

func (a Actions) with(ctx context.Context, job link.Job, target model.Target, work func(context.Context, *link.Conn, Session) error) error {
	return a.Link.Use(ctx, job, func(ctx context.Context, conn *link.Conn) error {
		if conn.Proxy != "" {
			return errors.New("behind " + conn.Proxy + " the id could be another connection's; connect to the server itself")
		}
		found, err := a.Find(ctx, conn, job, target)
		if err != nil {
			return err
		}
		return work(ctx, conn, found)
	})
}

// Details reads more about a session than a poll does.
func (a Actions) Details(ctx context.Context, target model.Target) model.Details {
	var d model.Details
	asked := time.Now()
	err := a.with(ctx, link.Inspect, target, func(ctx context.Context, _ *link.Conn, s Session) error {
		d = s.Details(ctx)
		return nil
	})
	d.At, d.Session = asked, target.Session.ID
	if err != nil {
		d.Notes = append(d.Notes, "Nothing more was read: "+err.Error()+".")
	}
	return d
}

// Explain finds a plan for the session's statement, or says why there is none.
func (a Actions) Explain(ctx context.Context, target model.Target) model.Plan {
	plan := model.Plan{At: time.Now(), Session: target.Session.ID, Statement: target.Session.Latest()}
	err := a.with(ctx, link.Inspect, target, func(ctx context.Context, _ *link.Conn, s Session) error { return s.Explain(ctx, &plan) })
	if err != nil && len(plan.Steps) == 0 {
		plan.Refusal = err.Error()
	}
	return plan
}

// Kill acts only if a fresh reading confirms what was shown, and reports only what it sees happen.
func (a Actions) Kill(ctx context.Context, target model.Target, mode model.KillMode) (model.Outcome, string) {
	if why := target.Protected(); why != "" {
		return model.Refused, why
	}
	outcome, detail := model.Refused, ""
	err := a.with(ctx, link.Kill, target, func(ctx context.Context, conn *link.Conn, s Session) error {
		if why := target.Changed(s.Fresh(), mode); why != "" {
			return errors.New(why)
		}
		if err := conn.Lost(); err != nil {
			return err
		}
		if err := s.Kill(ctx, mode); err != nil {
			if conn.Lost() != nil { // the server may have acted first
				outcome = model.Unconfirmed
			}
			return err
		}
		outcome, detail = a.watch(ctx, s, mode)
		return nil
	})
	if err != nil {
		return outcome, err.Error()
	}
	return outcome, detail
}

func (a Actions) watch(ctx context.Context, s Session, mode model.KillMode) (model.Outcome, string) {
	deadline := time.Now().Add(a.Patience)
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, 300*time.Millisecond) {
		outcome, detail := s.Outcome(ctx, mode)
		if outcome == model.Gone || time.Now().After(deadline) || !link.Pause(ctx, pause) {
			return outcome, detail
		}
	}
}
