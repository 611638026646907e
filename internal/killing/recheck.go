package killing

import (
	"cmp"
	"slices"

	"locktop/internal/words"
	"locktop/model"
)

// Differs says why a fresh reading no longer shows the same connection in the
// same transaction, or returns "".
func Differs(t model.Target, fresh *model.Snapshot) string {
	t = t.Facts()
	if !t.Server.Run.Same(fresh.Server.Run) {
		return "this is a different server, or it has restarted"
	}
	then, now := &t.Session, fresh.Session(t.Session.ID)
	if now == nil {
		return "the connection has already gone"
	}
	if now.User != then.User || now.Host != then.Host || now.Node != then.Node {
		return "the id now belongs to another connection"
	}
	unmoved := unmoved(t, fresh)
	unseen := slices.ContainsFunc(fresh.Notices, func(n model.Notice) bool { return n.Section == model.SectionTransactions })
	switch {
	case then.Trx != nil && now.Trx != nil && then.Trx.ID != "" && now.Trx.ID != "":
		if !then.Trx.Same(now.Trx) {
			return "it is now in a different transaction"
		}
	case unseen, then.Trx != nil && now.Trx != nil:
		if !unmoved {
			return "it has run something since, and its transaction cannot be checked"
		}
	case then.Trx != nil:
		return "its transaction has already ended"
	case now.Trx != nil && !unmoved:
		return "it has since begun a transaction"
	}
	return ""
}

// Changed says what in a fresh reading forbids the kill, or returns "".
func Changed(t model.Target, fresh *model.Snapshot, mode model.KillMode) string {
	t = t.Facts()
	now := fresh.Session(t.Session.ID)
	if now != nil && Protected((model.Target{Session: *now})) != "" {
		return Protected(model.Target{Session: *now})
	}
	if why := Differs(t, fresh); why != "" {
		return why
	}
	switch {
	case mode == model.KillQuery && now.Idle:
		return "it is running no statement"
	case mode == model.KillQuery && !unmoved(t, fresh):
		return "it has moved on to another statement"
	case mode == model.KillConnection && RollbackHasGrown(t.Session.Trx.RowsChanged(), now.Trx.RowsChanged()):
		return "it has now changed " + words.Count(now.Trx.RowsChanged(), "row") + ", so the rollback would be far longer than was shown"
	}
	return cmp.Or(partChanged(t, fresh), workChanged(t, fresh))
}

// RollbackHasGrown reports whether a kill would undo far more rows than was agreed to.
func RollbackHasGrown(shown, now int64) bool { return now >= model.LargeRows && now > 2*shown }

// workChanged says why a holder that still blocks is no longer at the work that was shown.
func workChanged(t model.Target, fresh *model.Snapshot) string {
	if len(t.Waits()) == 0 || unmoved(t, fresh) {
		return ""
	}
	longest := &t.Waits()[0]
	const rounding = 1 // the server counts whole seconds
	wasStalled := t.Session.Idle && t.Session.Seconds+rounding >= longest.Seconds
	keptByTransaction := t.Session.Trx != nil && longest.HeldByTransaction()
	shownGrant, grant := t.Session.GrantOf(longest.Lock), fresh.Session(t.Session.ID).GrantOf(longest.Lock)
	sameGrant := grant != 0 && grant == shownGrant
	switch {
	case sameGrant && longest.Lock.Kind == model.KindNamed: // a daemon holds one while it works
	case wasStalled:
		return "it was shown as idle, and has begun other work since; look again"
	case keptByTransaction, sameGrant:
	case grant != 0 && shownGrant != 0:
		return "it has let go of the lock, and taken it again for other work"
	case !aWaiterStayed(t, fresh):
		return "it has run something since, and may have let go of the lock and taken it again for other work;" +
			" look again, and confirm before its waiters time out"
	}
	return ""
}

// aWaiterStayed suggests that the lock was never released: that waiter would have got it, unless a write lock went first.
func aWaiterStayed(t model.Target, fresh *model.Snapshot) bool {
	shown := make(map[string]*model.Wait, len(t.Waits()))
	for i := range t.Waits() {
		shown[t.Waits()[i].Waiter] = &t.Waits()[i]
	}
	elapsed := fresh.TakenAt.Sub(t.SeenAt).Seconds()
	return slices.ContainsFunc(fresh.Waits, func(now model.Wait) bool {
		then := shown[now.Waiter]
		return then != nil && then.Lock.Object == now.Lock.Object && now.Seconds+1 >= then.Seconds+elapsed
	})
}

// partChanged says why the target is no longer the blocker, or the waiter, that was shown.
func partChanged(t model.Target, fresh *model.Snapshot) string {
	if t.Shown == nil {
		return ""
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
		return "it is no longer waiting"
	case len(t.Shown.Blocks) == 0, slices.ContainsFunc(now.Blocks, t.Shown.Covers):
	case cutShort && unmoved(t, fresh): // the reading cannot name it, but it has done nothing that could release a lock
	case len(now.Blocks) > 0:
		return "it has released the lock that was shown, and others now wait for another"
	default:
		return "it blocks nobody now"
	}
	return ""
}

// OutcomeOf says what a reading after a kill shows of it.
func OutcomeOf(t model.Target, after *model.Snapshot, mode model.KillMode) (model.Outcome, string) {
	t, after = t.Facts(), after.Facts()
	now := after.Session(t.Session.ID)
	if trx := t.Session.Trx; now == nil && trx != nil {
		now = after.Session("trx:" + trx.ID) // it can outlive its connection
	}
	switch {
	case !t.Server.Run.Same(after.Server.Run):
		return model.Unconfirmed, "the server has restarted, or is another one"
	case now == nil && after.Blind(model.SectionTransactions) == nil:
		return model.Gone, "the connection has ended, and its locks are released"
	case now == nil:
		return model.Unconfirmed, "the connection has ended, but its transaction could not be read"
	case now.Trx != nil && now.Trx.RollingBack:
		return model.RollingBack, now.Trx.UndoWords() + "; it keeps its locks until then"
	case now.Trx != nil && now.Trx.Prepared && mode == model.KillConnection:
		return model.Unconfirmed, "its prepared XA transaction lives on, and keeps its locks"
	case mode == model.KillQuery && !unmoved(t, after):
		return model.Gone, "the statement has ended; an open transaction keeps its locks"
	}
	return model.Unconfirmed, "KILL was sent, but it is still there"
}

// unmoved reports whether the session is in the same statement or the same idle spell.
func unmoved(t model.Target, fresh *model.Snapshot) bool {
	then, now := &t.Session, fresh.Session(t.Session.ID)
	if then.StatementID != "" && now.StatementID != "" && then.StatementID != now.StatementID {
		return false
	}
	// The server counts whole seconds, and a reading takes time.
	slack := 1.5 + max(t.Cost(), fresh.Cost).Seconds()
	elapsed := fresh.TakenAt.Sub(t.SeenAt).Seconds()
	return now.Idle == then.Idle && now.Statement == then.Statement && now.Seconds+slack >= then.Seconds+elapsed
}

// Protected says why the session may never be killed, or returns "".
func Protected(t model.Target) string {
	switch {
	case t.Session.ID == model.Unknown:
		return "the holder is not known"
	case t.Session.Role == model.System:
		return "it is a system or replication thread"
	case t.Session.Role == model.Detached:
		return "it is a transaction with no connection"
	case t.Session.Role == model.Job:
		return "it is a DDL job, not a connection; ADMIN CANCEL DDL JOBS cancels it"
	case t.Session.Trx != nil && t.Session.Trx.RollingBack:
		return "it is already rolling back, and a second kill does not shorten that"
	}
	return ""
}
