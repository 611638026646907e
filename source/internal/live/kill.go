package live

import (
	"context"
	"slices"
	"time"

	"locktop/internal/killing"
	"locktop/internal/link"
	"locktop/internal/reason"
	"locktop/model"
)

const (
	// One recheck covers at most so many kills, and only for as long as it took to make, or trustedFor.
	maxBatch   = 100
	trustedFor = 100 * time.Millisecond
	// batchPatience is how long a batch is watched while others wait their turn.
	batchPatience = 300 * time.Millisecond
)

// KillSome rechecks all the targets in one reading, and kills while that is
// fresh. It answers for the first few, and is called again for the rest.
func (a Actions) KillSome(ctx context.Context, targets []model.Target, mode model.KillMode) []model.Kill {
	attempts := make([]attempt, len(targets))
	for i, target := range targets {
		attempts[i].Kill = model.Kill{
			At: time.Now(), Target: target, Mode: mode, Certainty: model.Sure, Outcome: model.Refused, Detail: killing.Protected(&target.Session),
		}
	}
	began := time.Now()
	err := a.with(ctx, link.Kill, targets, func(ctx context.Context, conn *link.Conn, reading Reading) error {
		if err := conn.Lost(); err != nil {
			return err
		}
		stale := time.Now().Add(max(trustedFor, time.Since(began)))
		recheck(reading, attempts)
		attempts = attempts[:send(ctx, conn, attempts, stale)]
		patience := a.Patience + a.Link.KillSlack
		if len(attempts) < len(targets) {
			patience = batchPatience
		}
		watch(ctx, reading, attempts, patience)
		return nil
	})
	kills := make([]model.Kill, len(attempts))
	for i, one := range attempts {
		kills[i] = one.Kill
		if one.Detail.IsZero() && err != nil {
			kills[i].Detail = model.ReasonOf(err)
		}
	}
	return kills
}

// attempt is one target's kill. Its session is set for as long as nothing forbids or has ended it.
type attempt struct {
	model.Kill
	session Session
}

func (a *attempt) stop(why error) { a.session, a.Detail = nil, model.ReasonOf(why) }

// recheck leaves a session in each attempt that may go ahead.
func recheck(reading Reading, attempts []attempt) {
	var shown, now int64
	for i := range attempts {
		a := &attempts[i]
		if !a.Detail.IsZero() {
			continue
		}
		found, err := reading.Find(a.Target)
		if err != nil {
			a.stop(err)
			continue
		}
		fresh := found.Fresh()
		if why := killing.Changed(a.Target, fresh, a.Mode); !why.IsZero() {
			a.stop(why.Err())
			continue
		}
		a.session = found
		shown += a.Target.Session.Trx.RowsChanged()
		now += fresh.Session(a.Target.Session.ID).Trx.RowsChanged()
	}
	if attempts[0].Mode != model.KillConnection || !killing.RollbackHasGrown(shown, now) {
		return
	}
	for i := range attempts {
		if attempts[i].session != nil {
			attempts[i].stop(reason.GroupHasGrown.With(model.Args{Count: now}).Err())
		}
	}
}

// send returns how many attempts it has dealt with before the recheck went stale.
func send(ctx context.Context, conn *link.Conn, attempts []attempt, stale time.Time) int {
	sent := 0
	for i := range attempts {
		a := &attempts[i]
		if a.session == nil {
			continue
		}
		if sent == maxBatch || sent > 0 && time.Now().After(stale) || conn.Lost() != nil {
			return i
		}
		sent++
		a.At = time.Now()
		err := a.session.Kill(ctx, a.Mode)
		if err == nil || conn.Lost() != nil { // the server may have acted first
			a.Outcome = model.Unconfirmed
		}
		if err != nil {
			a.stop(err)
		}
	}
	return len(attempts)
}

// watch follows the kills that were sent until all have gone, or patience has run out.
func watch(ctx context.Context, reading Reading, attempts []attempt, patience time.Duration) {
	deadline := time.Now().Add(patience)
	underWay := func(a attempt) bool { return a.session != nil && a.Outcome != model.Gone }
	for pause := 20 * time.Millisecond; slices.ContainsFunc(attempts, underWay); pause = min(2*pause, 300*time.Millisecond) {
		reading.Follow(ctx)
		for i := range attempts {
			if a := &attempts[i]; underWay(*a) {
				a.Outcome, a.Detail = a.session.Outcome(ctx, a.Mode)
			}
		}
		if time.Now().After(deadline) || slices.ContainsFunc(attempts, underWay) && !link.Pause(ctx, pause) {
			return
		}
	}
}
