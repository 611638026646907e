package diagnose

import (
	"locktop/internal/reason"
	"locktop/internal/remedy"
	"locktop/model"
)

// blocksByTransaction is false for a guess that nothing shows to be in a transaction.
func (s suspect) blocksByTransaction() bool {
	return s.first(func(w *model.Wait) bool {
		// Any idle connection has an earlier statement. It counts only where the lock was worked out from it.
		tookLock := len(s.Earlier) > 0 && (w.Lock.Kind == model.KindRow || w.Held != "")
		return w.HeldByTransaction() && (s.Trx != nil || !w.Inferred() || tookLock)
	}) != nil
}

func rollingBack(s suspect) *Finding {
	if !s.RollsBack() {
		return nil
	}
	return &Finding{
		Summary: reason.RollingBack.Of(reason.UndoLeft(s.Trx)),
		Now:     reason.WaitForRollback,
		ForGood: remedy.Batches.For(),
	}
}

func idleTransaction(s suspect) *Finding {
	if !s.Idle || s.Time.About() < 1 && !s.recurs && s.Time.Bounded() || s.quick || !s.blocksByTransaction() || flushedTableLock(s) != nil || s.RunsAs().BacksUp() {
		return nil
	}
	f := &Finding{
		Summary: reason.IdleFor.With(model.Args{Time: s.Time}),
		Now:     s.commit(),
		ForGood: remedy.CommitAlways.For().And(s.onTiDB(remedy.TiDBIdleTimeout)),
	}
	if !s.Time.Bounded() {
		f.Summary = reason.Idle
	}
	if s.recurs && s.Time.About() < 1 {
		f.Summary, f.ForGood = reason.HoldsOutside, remedy.MoveWorkOut.For()
	}
	return f
}

// waitOfItsOwn is the only wait from the holder's own program, if the holder has run nothing since that began. A program
// that waits for itself is stuck there, and so cannot have two. The gap is from the holder's last statement to the wait.
func (s suspect) waitOfItsOwn() (own *model.Wait, gap float64) {
	if !s.Idle || s.Time.About() < 1 || s.Host == "" || !s.blocksByTransaction() {
		return nil, 0
	}
	for _, w := range s.waits {
		other := s.waiter(w)
		if other.Host != s.Host || other.PID != s.PID || s.PID == "" && other.User != s.User {
			continue
		}
		if own != nil {
			return nil, 0
		}
		own = w
	}
	if own == nil || own.Age.Exceeds(s.Time) {
		return nil, 0
	}
	return own, s.Time.About() - own.Age.About()
}

// soonAfter is the longest that a program is taken to spend between two statements.
const soonAfter = 5

func selfBlock(s suspect) *Finding {
	w, gap := s.waitOfItsOwn()
	if w == nil || s.PID == "" || gap > soonAfter || w.Inferred() && len(w.Blockers) > 1 {
		return nil
	}
	return &Finding{
		Summary: reason.WaitsForItself.With(model.Args{Connection: w.Waiter, Name: s.PID}),
		Now:     reason.KillOrStopProgram.With(model.Args{Connection: s.ID}),
		ForGood: remedy.OneConnection.For(),
	}
}

// maybeSelfBlock is only a hint, so it comes after the idle transaction.
func maybeSelfBlock(s suspect) *Finding {
	w, gap := s.waitOfItsOwn()
	if w == nil || s.PID == "" && gap > 1 {
		return nil
	}
	evidence := reason.WentIdleAsItBegan.With(model.Args{Connection: w.Waiter})
	if s.PID != "" {
		evidence = reason.SamePID.With(model.Args{Connection: w.Waiter})
	}
	return &Finding{
		Summary: reason.MayWaitForItself.Of(evidence),
		Now:     s.commit(),
		ForGood: remedy.OneConnection.For(),
	}
}

func (s suspect) onTiDB(r *remedy.Remedy) remedy.Advice {
	if s.server().Flavor != model.TiDB {
		return remedy.Advice{}
	}
	return r.For()
}

func longTransaction(s suspect) *Finding {
	if s.Trx == nil || s.Trx.Age.About() <= s.limits.Transaction.Seconds() || s.first((*model.Wait).HeldByTransaction) == nil || !s.inTransaction() || s.RunsAs().BacksUp() {
		return nil
	}
	return &Finding{
		Summary: reason.OpenFor.With(model.Args{Time: s.Trx.Age}),
		Now:     s.commit(),
		ForGood: remedy.ShortPieces.For().And(s.onTiDB(remedy.TiDBLockTTL)),
	}
}

func largeTransaction(s suspect) *Finding {
	if s.Trx == nil || s.Trx.Changed < model.LargeRows || len(s.waits) == 0 || s.recurs && s.scan != nil {
		return nil
	}
	f := &Finding{
		Summary: reason.ChangedMany.With(model.Args{Count: s.Trx.Changed}),
		Now:     reason.RollbackIsSlow,
		ForGood: remedy.Batches.For(),
	}
	if s.server().Flavor == model.TiDB {
		f.Summary = reason.WroteManyKeys.With(model.Args{Count: s.Trx.Changed})
		f.Now = reason.KillLosesWork
	}
	return f
}

func preparedXA(s suspect) *Finding {
	if s.Trx == nil || !s.Trx.Prepared || s.Role == model.System || s.Statement != "" {
		return nil
	}
	xids := s.graph.Snapshot.Prepared
	now := reason.FindXID
	if len(xids) > 0 {
		var choices []model.Reason
		for _, xid := range xids {
			choices = append(choices, reason.CommitOrRollBackXID.With(model.Args{Said: string(xid)}))
		}
		now = reason.AsDecided.Of(choices...)
	}
	if len(xids) > 1 {
		now = reason.WhichXID.Of(now)
	}
	whose := reason.NoConnectionToKill
	if s.Role == model.Client {
		whose, now = reason.OutlivesKill, reason.OnItsConnection.Of(now)
	}
	return &Finding{
		Summary: reason.PreparedXA.With(model.Args{Time: s.Trx.Age, Parts: []model.Reason{whose}}),
		Now:     now,
		ForGood: remedy.RecoverXA.For(),
	}
}
