package diagnose

import (
	"fmt"
	"strings"

	"locktop/internal/remedy"
	"locktop/internal/words"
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

func rollingBack(s suspect) *finding {
	if s.Trx == nil || !s.Trx.RollingBack {
		return nil
	}
	return &finding{
		Summary: s.who + "rolling back, with " + s.Trx.UndoWords(),
		Now:     "Wait: the locks go when the rollback ends. Neither a second kill nor a restart makes it shorter.",
		ForGood: remedy.Batches.For(),
	}
}

func idleTransaction(s suspect) *finding {
	if !s.Idle || s.Seconds < 1 && !s.recurs && !s.Untimed || s.quick || !s.blocksByTransaction() || flushedTableLock(s) != nil || s.RunsAs().BacksUp() {
		return nil
	}
	f := &finding{
		Summary: fmt.Sprintf("%sidle for %s in an open transaction", s.who, words.Span(s.Seconds)),
		Now:     s.commit(),
		ForGood: remedy.CommitAlways.For().And(s.onTiDB(remedy.TiDBIdleTimeout)),
	}
	if s.Untimed {
		f.Summary = s.who + "idle in an open transaction"
	}
	if s.recurs && s.Seconds < 1 {
		f.Summary, f.ForGood = "spends its hold outside the database, in an open transaction", remedy.MoveWorkOut.For()
	}
	return f
}

// waitOfItsOwn is the only wait from the holder's own program, if the holder has run nothing since that began. A program
// that waits for itself is stuck there, and so cannot have two. The gap is from the holder's last statement to the wait.
func (s suspect) waitOfItsOwn() (own *model.Wait, gap float64) {
	if !s.Idle || s.Seconds < 1 || s.Host == "" || !s.blocksByTransaction() {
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
	const rounding = 1
	if own == nil || s.Seconds+rounding < own.Seconds {
		return nil, 0
	}
	return own, s.Seconds - own.Seconds
}

// soonAfter is the longest that a program is taken to spend between two statements.
const soonAfter = 5

func selfBlock(s suspect) *finding {
	w, gap := s.waitOfItsOwn()
	if w == nil || s.PID == "" || gap > soonAfter || w.Inferred() && len(w.Blockers) > 1 {
		return nil
	}
	return &finding{
		Summary: fmt.Sprintf("%sprobably waits for itself: the waiter %s is of the same process, pid %s", s.who, w.Waiter, s.PID),
		Now:     "If the program has only one thread, this lasts until the wait times out. Kill " + s.ID + ", or stop the program.",
		ForGood: remedy.OneConnection.For(),
	}
}

// maybeSelfBlock is only a hint, so it comes after the idle transaction.
func maybeSelfBlock(s suspect) *finding {
	w, gap := s.waitOfItsOwn()
	if w == nil || s.PID == "" && gap > 1 {
		return nil
	}
	evidence := "went idle as " + w.Waiter + ", from the same host and account, began to wait"
	if s.PID != "" {
		evidence = "has the same pid as the waiter " + w.Waiter
	}
	return &finding{
		Summary: s.who + evidence + ", so one program may be waiting for itself",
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

func longTransaction(s suspect) *finding {
	if s.Trx == nil || s.Trx.Age <= s.limits.Transaction.Seconds() || s.first((*model.Wait).HeldByTransaction) == nil || !s.inTransaction() || s.RunsAs().BacksUp() {
		return nil
	}
	return &finding{
		Summary: fmt.Sprintf("%shas had a transaction open for %s", s.who, words.Span(s.Trx.Age)),
		Now:     s.commit(),
		ForGood: remedy.ShortPieces.For().And(s.onTiDB(remedy.TiDBLockTTL)),
	}
}

func largeTransaction(s suspect) *finding {
	if s.Trx == nil || s.Trx.Changed < model.LargeRows || len(s.waits) == 0 || s.recurs && s.scan != nil {
		return nil
	}
	f := &finding{
		Summary: fmt.Sprintf("%shas changed %s in one transaction", s.who, words.Count(s.Trx.Changed, "row")),
		Now:     "Let it commit if you can: a kill must roll back every row first, which can take longer than the work did, and the locks stay until then.",
		ForGood: remedy.Batches.For(),
	}
	if s.server().Flavor == model.TiDB {
		f.Summary = fmt.Sprintf("%shas locked or written %s in one transaction", s.who, words.Count(s.Trx.Changed, "key"))
		f.Now = "Let it commit if you can: a kill rolls back all of that work."
	}
	return f
}

func preparedXA(s suspect) *finding {
	if s.Trx == nil || !s.Trx.Prepared || s.Role == model.System || s.Statement != "" {
		return nil
	}
	xids := s.graph.Snapshot.Prepared
	now := "Find its id with XA RECOVER, then run XA COMMIT or XA ROLLBACK with that id."
	if len(xids) > 0 {
		var choices []string
		for _, xid := range xids {
			choices = append(choices, fmt.Sprintf("XA COMMIT %s; or XA ROLLBACK %s;", xid, xid))
		}
		now = strings.Join(choices, " / ") + " (as its transaction manager decided)"
	}
	if len(xids) > 1 {
		now = "The server does not say which prepared transaction this is: " + now
	}
	whose := "with no connection to kill"
	if s.Role == model.Client {
		whose, now = "which would outlive a kill", "On its connection, or once that has gone: "+now
	}
	return &finding{
		Summary: fmt.Sprintf("%sa prepared XA transaction, open for %s, %s", s.who, words.Span(s.Trx.Age), whose),
		Now:     now,
		ForGood: remedy.RecoverXA.For(),
	}
}
