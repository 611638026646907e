// Package killing has the rules of a kill: what forbids one, its statement, and what a later reading shows of it.
package killing

import (
	"cmp"
	"slices"

	"locktop/internal/reason"
	"locktop/internal/track"
	"locktop/model"
)

// Differs says why a fresh reading no longer shows the same connection in the
// same transaction.
func Differs(t model.Target, fresh *model.Snapshot) model.Reason {
	t = t.Facts()
	if !t.Server.Run.Same(fresh.Server.Run) {
		return reason.OtherServer
	}
	then, now := &t.Session, fresh.Session(t.Session.ID)
	if now == nil {
		return reason.AlreadyGone
	}
	if now.User != then.User || now.Host != then.Host || now.Node != then.Node {
		return reason.IDReused
	}
	unmoved := unmoved(t, fresh)
	match := track.Transaction(then.Trx, now.Trx)
	unseen := slices.ContainsFunc(fresh.Notices, func(n model.Notice) bool { return n.Section == model.SectionTransactions })
	switch {
	case then.Trx != nil && now.Trx != nil && match != track.CannotTell:
		if !match.Holds() || then.Trx.ID != now.Trx.ID { // one that has begun to write is not what was shown either
			return reason.OtherTransaction
		}
	case unseen, then.Trx != nil && now.Trx != nil:
		if !unmoved {
			return reason.TransactionUnchecked
		}
	case then.Trx != nil:
		return reason.TransactionEnded
	case now.Trx != nil && !unmoved:
		return reason.BeganTransaction
	}
	return model.Reason{}
}

// Changed says what in a fresh reading forbids the kill.
func Changed(t model.Target, fresh *model.Snapshot, mode model.KillMode) model.Reason {
	t = t.Facts()
	now := fresh.Session(t.Session.ID)
	if now != nil && !Protected(now).IsZero() {
		return Protected(now)
	}
	if why := Differs(t, fresh); !why.IsZero() {
		return why
	}
	switch {
	case mode == model.KillQuery && now.Idle:
		return reason.RunsNothing
	case mode == model.KillQuery && !unmoved(t, fresh):
		return reason.OtherStatement
	case mode == model.KillConnection && RollbackHasGrown(t.Session.Trx.RowsChanged(), now.Trx.RowsChanged()):
		return reason.HasGrown.With(model.Args{Count: now.Trx.RowsChanged()})
	}
	return cmp.Or(partChanged(t, fresh), workChanged(t, fresh))
}

// RollbackHasGrown reports whether a kill would undo far more rows than was agreed to.
func RollbackHasGrown(shown, now int64) bool { return now >= model.LargeRows && now > 2*shown }

// workChanged says why a holder that still blocks is no longer at the work that was shown.
func workChanged(t model.Target, fresh *model.Snapshot) model.Reason {
	if len(t.Waits()) == 0 || unmoved(t, fresh) {
		return model.Reason{}
	}
	longest := &t.Waits()[0]
	wasStalled := track.IdleThroughout(&t.Session, longest)
	keptByTransaction := t.Session.Trx != nil && longest.HeldByTransaction()
	shownGrant, grant := t.Session.GrantOf(longest.Lock), fresh.Session(t.Session.ID).GrantOf(longest.Lock)
	sameGrant := grant != 0 && grant == shownGrant
	switch {
	case sameGrant && longest.Lock.Kind == model.KindNamed: // a daemon holds one while it works
	case wasStalled:
		return reason.NoLongerIdle
	case keptByTransaction, sameGrant:
	case grant != 0 && shownGrant != 0:
		return reason.TookAgain
	case !aWaiterStayed(t, fresh):
		return reason.MayHaveTakenAgain
	}
	return model.Reason{}
}

// partChanged says why the target is no longer the blocker, or the waiter, that was shown.
func partChanged(t model.Target, fresh *model.Snapshot) model.Reason {
	if t.Shown == nil {
		return model.Reason{}
	}
	waits, waiting, cutShort := make([]*model.Wait, len(fresh.Waits)), false, false
	for i := range fresh.Waits {
		w := &fresh.Waits[i]
		waits[i], waiting = w, waiting || w.Waiter == t.Session.ID
		cutShort = cutShort || (w.More || len(w.Blockers) == 0) && t.Shown.Covers(w.Lock)
	}
	now := cmp.Or(model.PartOf(t.Session.ID, waits, waiting), &model.Part{})
	switch {
	case len(t.Shown.Blocks) == 0 && !now.Waits:
		return reason.NoLongerWaits
	case len(t.Shown.Blocks) == 0, slices.ContainsFunc(now.Blocks, t.Shown.Covers):
	case cutShort && unmoved(t, fresh): // the reading cannot name it, but it has done nothing that could release a lock
	case len(now.Blocks) > 0:
		return reason.OtherLock
	default:
		return reason.BlocksNobody
	}
	return model.Reason{}
}

// OutcomeOf says what a reading after a kill shows of it.
func OutcomeOf(t model.Target, after *model.Snapshot, mode model.KillMode) (model.Outcome, model.Reason) {
	t, after = t.Facts(), after.Facts()
	now := after.Session(t.Session.ID)
	if trx := t.Session.Trx; now == nil && trx != nil {
		now = after.Session(model.SessionOfTrx(trx.ID)) // it can outlive its connection
	}
	switch {
	case !t.Server.Run.Same(after.Server.Run):
		return model.Unconfirmed, reason.Restarted
	case now == nil && after.Blind(model.SectionTransactions) == nil:
		return model.Gone, reason.ConnectionEnded
	case now == nil:
		return model.Unconfirmed, reason.TransactionUnread
	case now.RollsBack():
		return model.RollingBack, reason.StillUndoing.Of(reason.UndoLeft(now.Trx))
	case now.Trx != nil && now.Trx.Prepared && mode == model.KillConnection:
		return model.Unconfirmed, reason.PreparedLivesOn
	case mode == model.KillQuery && !unmoved(t, after):
		return model.Gone, reason.StatementEnded
	}
	return model.Unconfirmed, reason.StillThere
}

// Protected says why the session may never be killed.
func Protected(s *model.Session) model.Reason {
	switch {
	case s.ID == model.Unknown:
		return reason.HolderNotKnown
	case s.Role == model.System:
		return reason.SystemThread
	case s.Role == model.Detached:
		return reason.HasNoConnection
	case s.Role == model.Job:
		return reason.IsAJob
	case s.RollsBack():
		return reason.AlreadyRollingBack
	}
	return model.Reason{}
}

func stepTo(t model.Target, fresh *model.Snapshot) track.Step {
	step := track.Between(t.SeenAt, t.Cost(), fresh)
	step.NeedsProof = true
	return step
}

// unmoved reports whether the session is in the same statement or the same idle spell.
func unmoved(t model.Target, fresh *model.Snapshot) bool {
	return stepTo(t, fresh).Statement(&t.Session, fresh.Session(t.Session.ID))
}

// aWaiterStayed suggests that the lock was never released: that waiter would have got it, unless a write lock went first.
func aWaiterStayed(t model.Target, fresh *model.Snapshot) bool {
	g, step := model.Link(fresh), stepTo(t, fresh)
	return slices.ContainsFunc(t.Waits(), func(then model.Wait) bool {
		now := g.Wait(then.Waiter)
		return now != nil && step.Wait(&then, now)
	})
}
