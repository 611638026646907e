package resolve

import (
	"slices"

	"locktop/internal/lockmode"
	"locktop/internal/reason"
	"locktop/model"
	"locktop/source/internal/fact"
	"locktop/source/mysql/internal/facts"
)

func (s *session) isDetachedXA() bool {
	return s.Role == model.Detached && s.Trx != nil && s.Trx.Prepared
}

// passedToXA reports whether a lock now belongs to a prepared transaction. From
// 8.0.29 that leaves its connection at XA PREPARE, but the lock is still listed
// under the connection's thread.
func (r *resolver) passedToXA(row facts.MetadataLock, owner *session, anyPrepared bool) (bool, model.Certainty) {
	switch {
	case !ofTransaction(row):
		return false, model.Sure
	case owner == nil && !anyPrepared && r.server.DataLocks && row.Schema != "performance_schema":
		return len(ask(r, r.Facts.XARecover, fact.All).Rows) > 0, model.Sure // InnoDB does not list one that has changed nothing
	case owner == nil:
		return anyPrepared, model.Sure
	case !r.server.DataLocks, owner.Trx != nil && (owner.Trx.Prepared || !anyPrepared):
		return false, model.Sure
	}
	r.readHistory([]*session{owner})
	switch {
	case owner.past != nil:
		return owner.preparedAfter(row, anyPrepared), model.Sure
	case owner.Idle:
		return anyPrepared && owner.Trx == nil, model.Sure
	}
	// Only a history could tell the running statement's lock from a prepared transaction's.
	return anyPrepared && owner.Trx == nil, model.Guess(reason.MayBePrepared)
}

// preparedAfter goes by the connection's history.
func (s *session) preparedAfter(row facts.MetadataLock, anyPrepared bool) bool {
	past := s.past.events()
	preparedSince := slices.ContainsFunc(past, func(e event) bool { return e.Name == "xa_prepare" && e.Errno == 0 && e.EndID+1 >= row.Event })
	beforeHistory := len(past) > 0 && row.Event < past[0].ID
	return preparedSince || anyPrepared && beforeHistory && (s.Trx == nil || s.historyComplete())
}

func ofTransaction(row facts.MetadataLock) bool {
	return row.Granted && (row.Mode == lockmode.SharedRead || row.Mode == lockmode.SharedWrite)
}

// addForXA gives the lock to the prepared transaction that its thread began.
// Where several might have, data_locks says which, if it is safe to ask.
func (m *metadataWaits) addForXA(l metadataLock, thread string, prepared []*session) {
	if len(prepared) == 0 { // InnoDB does not list one that has changed nothing
		s := m.detached("xa")
		s.Trx = &model.Transaction{Prepared: true}
		prepared = []*session{s}
	}
	if len(prepared) > 1 && len(prepared) <= mostLockLookups && m.dataLocksSafe() {
		begun := slices.DeleteFunc(slices.Clone(prepared), func(s *session) bool {
			return !slices.ContainsFunc(ask(m.resolver, m.Facts.TrxLocks, s.Trx.ID).Rows, func(c facts.LockCount) bool { return c.Index == "" && c.Thread == thread })
		})
		if len(begun) > 0 {
			prepared = begun
		}
	}
	if len(prepared) > 1 {
		l.certainty = model.Guess(reason.SomePrepared)
	}
	l.pointer = pointer{}
	for _, l.owner = range prepared {
		m.locks.add(l)
	}
}

// listPrepared lists the prepared XA transactions, when one of them blocks somebody.
func (r *resolver) listPrepared(blockers []*session) {
	if !slices.ContainsFunc(blockers, func(s *session) bool {
		return s.Trx != nil && s.Trx.Prepared && s.Role != model.System && !s.isRunning()
	}) {
		return
	}
	reply := ask(r, r.Facts.XARecover, fact.All)
	r.snap.Prepared = reply.Rows
	if reply.Err != nil {
		const errXAFatal = 1401 // how MySQL 8 reports the missing privilege
		failure := *reply.Err
		failure.Denied = failure.Denied || failure.Number == errXAFatal
		r.Failed(&failure, model.SectionWaits, model.Quote("XA RECOVER"), "XA_RECOVER_ADMIN ON *.*")
	}
}
