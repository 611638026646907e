package model

import (
	"cmp"
	"math"
	"slices"

	"locktop/internal/words"
)

// Differs says why a fresh reading no longer shows the same connection in the
// same transaction, or returns "".
func (t Target) Differs(fresh *Snapshot) string {
	t = t.facts()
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
	unmoved := t.unmoved(fresh)
	unseen := slices.ContainsFunc(fresh.Notices, func(n Notice) bool { return n.Section == SectionTransactions })
	switch {
	case then.Trx != nil && now.Trx != nil && then.Trx.ID != "" && now.Trx.ID != "":
		if !then.Trx.same(now.Trx) {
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
func (t Target) Changed(fresh *Snapshot, mode KillMode) string {
	t = t.facts()
	now := fresh.Session(t.Session.ID)
	if now != nil && (Target{Session: *now}).Protected() != "" {
		return Target{Session: *now}.Protected()
	}
	if why := t.Differs(fresh); why != "" {
		return why
	}
	switch {
	case mode == KillQuery && now.Idle:
		return "it is running no statement"
	case mode == KillQuery && !t.unmoved(fresh):
		return "it has moved on to another statement"
	case mode == KillConnection && RollbackHasGrown(t.Session.Trx.RowsChanged(), now.Trx.RowsChanged()):
		return "it has now changed " + words.Count(now.Trx.RowsChanged(), "row") + ", so the rollback would be far longer than was shown"
	}
	return cmp.Or(t.partChanged(fresh), t.workChanged(fresh))
}

// RollbackHasGrown reports whether a kill would undo far more rows than was agreed to.
func RollbackHasGrown(shown, now int64) bool { return now >= largeRows && now > 2*shown }

// workChanged says why a holder that still blocks is no longer at the work that was shown.
func (t Target) workChanged(fresh *Snapshot) string {
	if len(t.waits) == 0 || t.unmoved(fresh) {
		return ""
	}
	longest := &t.waits[0]
	const rounding = 1 // the server counts whole seconds
	wasStalled := t.Session.Idle && t.Session.Seconds+rounding >= longest.Seconds
	keptByTransaction := t.Session.Trx != nil && heldByTransaction(longest)
	shownGrant, grant := t.Session.GrantOf(longest.Lock), fresh.Session(t.Session.ID).GrantOf(longest.Lock)
	sameGrant := grant != 0 && grant == shownGrant
	switch {
	case sameGrant && longest.Lock.Kind == KindNamed: // a daemon holds one while it works
	case wasStalled:
		return "it was shown as idle, and has begun other work since; look again"
	case keptByTransaction, sameGrant:
	case grant != 0 && shownGrant != 0:
		return "it has let go of the lock, and taken it again for other work"
	case !t.aWaiterStayed(fresh):
		return "it has run something since, and may have let go of the lock and taken it again for other work;" +
			" look again, and confirm before its waiters time out"
	}
	return ""
}

// aWaiterStayed suggests that the lock was never released: that waiter would have got it, unless a write lock went first.
func (t Target) aWaiterStayed(fresh *Snapshot) bool {
	shown := make(map[string]*Wait, len(t.waits))
	for i := range t.waits {
		shown[t.waits[i].Waiter] = &t.waits[i]
	}
	elapsed := fresh.TakenAt.Sub(t.SeenAt).Seconds()
	return slices.ContainsFunc(fresh.Waits, func(now Wait) bool {
		then := shown[now.Waiter]
		return then != nil && then.Lock.Object == now.Lock.Object && now.Seconds+1 >= then.Seconds+elapsed
	})
}

// partChanged says why the target is no longer the blocker, or the waiter, that was shown.
func (t Target) partChanged(fresh *Snapshot) string {
	if t.Shown == nil {
		return ""
	}
	waits, waiting, cutShort := make([]*Wait, len(fresh.Waits)), false, false
	for i := range fresh.Waits {
		w := &fresh.Waits[i]
		waits[i], waiting = w, waiting || w.Waiter == t.Session.ID
		cutShort = cutShort || (w.More || len(w.Blockers) == 0) && t.Shown.blocks(w.Lock)
	}
	now := cmp.Or(partOf(t.Session.ID, waits, waiting), &Part{})
	switch {
	case len(t.Shown.Blocks) == 0 && !now.Waits:
		return "it is no longer waiting"
	case len(t.Shown.Blocks) == 0, slices.ContainsFunc(now.Blocks, t.Shown.blocks):
	case cutShort && t.unmoved(fresh): // the reading cannot name it, but it has done nothing that could release a lock
	case len(now.Blocks) > 0:
		return "it has released the lock that was shown, and others now wait for another"
	default:
		return "it blocks nobody now"
	}
	return ""
}

// blocks allows for a reading that could not name a lock's object.
func (p *Part) blocks(l Lock) bool {
	return slices.ContainsFunc(p.Blocks, func(shown Lock) bool {
		return shown.Kind == l.Kind && (shown.Object == l.Object || shown.Object == "" || l.Object == "")
	})
}

// Outcome says what a reading after a kill shows of it.
func (t Target) Outcome(after *Snapshot, mode KillMode) (Outcome, string) {
	t, after = t.facts(), cmp.Or(after.unmasked, after)
	now := after.Session(t.Session.ID)
	if trx := t.Session.Trx; now == nil && trx != nil {
		now = after.Session("trx:" + trx.ID) // it can outlive its connection
	}
	switch {
	case !t.Server.Run.Same(after.Server.Run):
		return Unconfirmed, "the server has restarted, or is another one"
	case now == nil && after.Blind(SectionTransactions) == nil:
		return Gone, "the connection has ended, and its locks are released"
	case now == nil:
		return Unconfirmed, "the connection has ended, but its transaction could not be read"
	case now.Trx != nil && now.Trx.RollingBack:
		return RollingBack, now.Trx.undoWords() + "; it keeps its locks until then"
	case now.Trx != nil && now.Trx.Prepared && mode == KillConnection:
		return Unconfirmed, "its prepared XA transaction lives on, and keeps its locks"
	case mode == KillQuery && !t.unmoved(after):
		return Gone, "the statement has ended; an open transaction keeps its locks"
	}
	return Unconfirmed, "KILL was sent, but it is still there"
}

func (t *Transaction) undoWords() string {
	left := words.Count(t.Changed, "row") + " left to undo"
	if t.UndoSeconds > 0 {
		left += ", about " + words.Span(math.Ceil(t.UndoSeconds))
	}
	return left
}

// unmoved reports whether the session is in the same statement or the same idle spell.
func (t Target) unmoved(fresh *Snapshot) bool {
	then, now := &t.Session, fresh.Session(t.Session.ID)
	if then.StatementID != "" && now.StatementID != "" && then.StatementID != now.StatementID {
		return false
	}
	// The server counts whole seconds, and a reading takes time.
	slack := 1.5 + max(t.cost, fresh.Cost).Seconds()
	elapsed := fresh.TakenAt.Sub(t.SeenAt).Seconds()
	return now.Idle == then.Idle && now.Statement == then.Statement && now.Seconds+slack >= then.Seconds+elapsed
}

func (t *Transaction) same(other *Transaction) bool {
	return t.ID == other.ID && (t.Started == other.Started || t.Started == 0 || other.Started == 0)
}
