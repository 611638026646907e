package resolve

import (
	"cmp"
	"slices"
	"strings"

	"locktop/internal/lockmode"
	"locktop/internal/reason"
	"locktop/internal/sqltext"
	"locktop/model"
)

// infer explains the waits that the server's list does not, by working out the
// locks that the sessions' statements must have taken.
func (m *metadataWaits) infer(waiters []*session) {
	waiters = slices.DeleteFunc(waiters, m.blockOnNamedLock)
	if len(waiters) == 0 {
		return
	}
	m.readCurrent(first(waiters, mostTimed))
	if m.grantsListed && !m.mustAsk() {
		if waiters = m.placeAndBlock(waiters); len(waiters) == 0 {
			return
		}
	}
	if m.readHistory(m.mayHoldLocks()); m.mustAsk() {
		return
	}
	m.inferGrants()
	m.conjectureGrants(waiters)
	// Thousands can wait alike, with as many to suspect.
	type likeness struct {
		lockKey
		kind model.Kind
	}
	suspects := map[likeness][]metadataLock{}
	for _, s := range m.placeAndBlock(waiters) {
		request := m.requests[s]
		key := likeness{lockKey{object: request.object, mode: request.mode}, s.waitKind}
		if _, known := suspects[key]; !known {
			suspects[key] = first(slices.SortedStableFunc(slices.Values(m.lastResort(request)), likeliestFirst), 2*mostBlockers+1)
		}
		m.blockBy(request, slices.Clone(suspects[key]))
	}
}

func (m *metadataWaits) blockOnNamedLock(s *session) bool {
	if s.waitKind != model.KindNamed {
		return false
	}
	request, listed := m.requests[s]
	if !listed {
		request = metadataLock{object: object{lockmode.UserLockSpace, m.running(s).LockName}, mode: lockmode.Exclusive, owner: s}
	}
	var holders []metadataLock
	if request.name != "" {
		for _, id := range ask(m.resolver, m.Facts.NamedLocks, request.name).Rows { // a failure leaves the holder unknown
			if holder := m.sessions[id]; holder != nil {
				holders = append(holders, metadataLock{owner: holder, mode: lockmode.Exclusive, granted: true, certainty: model.Sure})
			}
		}
	}
	m.blockBy(request, holders)
	return true
}

// mayHoldLocks lists the sessions whose history is worth reading. On a small
// server that is all of them: a transaction that has used no InnoDB table is not listed as one.
func (m *metadataWaits) mayHoldLocks() []*session {
	if len(m.all) <= fewStatements {
		return m.all
	}
	return append(m.lockers(), m.where(func(s *session) bool { return s.Trx != nil })...)
}

// inferGrants adds the locks of each session's explicit locks, open transaction and running statement.
func (m *metadataWaits) inferGrants() {
	for _, s := range m.all {
		grant := func(e event, keep func(metadataLock) bool, evidence func(metadataLock) model.Reason) {
			for _, l := range m.locksTakenBy(m.ran(e)) {
				if keep(l) && !l.onlyAtCommit() {
					l.owner, l.granted, l.pointer, l.certainty = s, true, pointer{event: e.ID + 1, inferred: true}, model.Guess(evidence(l))
					m.locks.add(l)
				}
			}
		}
		all := func(metadataLock) bool { return true }
		for _, e := range s.past.events().explicitLocks() {
			grant(e, all, func(metadataLock) model.Reason {
				return reason.NotSeenToUnlock.With(model.Args{Name: m.ran(e).Shape})
			})
		}
		statements, _ := s.inTransaction()
		for _, e := range statements {
			grant(e, metadataLock.outlivesStatement, func(l metadataLock) model.Reason { return reason.TransactionUsed.With(model.Args{Table: l.name}) })
		}
		if s.isRunning() && !s.waitsForMetadata() {
			reached := func(l metadataLock) bool { return l.namespace != lockmode.CommitSpace }
			grant(s.runningEvent(), reached, runningEvidence)
		}
		if m.copies(s) {
			l := lockOn(lockmode.TableSpace, m.running(s).tables[0], lockmode.NoWrite)
			l.owner, l.granted, l.pointer = s, true, pointer{event: s.runningEvent().ID + 1}
			m.locks.add(l)
		}
	}
}

func (l metadataLock) onlyAtCommit() bool {
	return l.namespace == lockmode.CommitSpace && l.mode == lockmode.IntentionExclusive
}

func runningEvidence(l metadataLock) model.Reason {
	if l.name == "" {
		return reason.StatementTakesLock
	}
	return reason.StatementUses.With(model.Args{Table: l.name})
}

// alternatives are the locks of a waiter's statement, and which of them its state allows it to be waiting for.
func (m *metadataWaits) alternatives(s *session) (locks []metadataLock, possible []int) {
	if request, listed := m.requests[s]; listed && request.certainty.IsSure() {
		return []metadataLock{request}, []int{0}
	}
	space, st := s.waitSpace, m.running(s)
	for _, l := range m.locksTakenBy(st) {
		locks = append(locks, m.onEachObject(l, st.Database)...)
	}
	fallbacks := []lockmode.Metadata{lockmode.IntentionExclusive}
	switch {
	case space == lockmode.BackupSpace && m.isMariaDB():
		fallbacks = []lockmode.Metadata{lockmode.BackupTransDML, lockmode.BackupDML, lockmode.BackupCommit}
		if st.Kind != sqltext.Write && st.Kind != sqltext.ExclusiveRead && st.Text != "" { // the commit that it begins with
			fallbacks = fallbacks[2:]
		}
	case slices.ContainsFunc(locks, func(l metadataLock) bool { return l.namespace == space }):
		fallbacks = nil
	case space == lockmode.TableSpace:
		fallbacks = []lockmode.Metadata{lockmode.SharedWrite}
	case space == lockmode.FunctionSpace, space == lockmode.ProcedureSpace:
		fallbacks = []lockmode.Metadata{lockmode.Shared}
	}
	for _, mode := range fallbacks {
		locks = append(locks, m.onEachObject(lockOn(space, "", mode), "")...)
	}
	for i := range locks {
		locks[i].owner = s
		if locks[i].namespace == space {
			possible = append(possible, i)
		}
	}
	return locks, possible
}

// onEachObject spreads a lock whose object is not known over all that are locked.
func (m *metadataWaits) onEachObject(l metadataLock, schema string) []metadataLock {
	locks := []metadataLock{l}
	if l.name != "" || l.namespace == lockmode.GlobalSpace || l.namespace == lockmode.CommitSpace || l.namespace == lockmode.BackupSpace || l.namespace == lockmode.BinlogSpace {
		return locks
	}
	for _, l.name = range m.locks.namesIn(l.namespace) {
		if l.name != "" && (schema == "" || strings.HasPrefix(l.name, schema+".")) {
			locks = slices.Insert(locks, len(locks)-1, l)
		}
	}
	return locks
}

// placeAndBlock finds each waiter's request: the first lock of its statement that
// something is in the way of. It holds those before that. The waiters that are
// left with nothing in their way are returned.
func (m *metadataWaits) placeAndBlock(waiters []*session) []*session {
	slices.SortStableFunc(waiters, func(a, b *session) int { return cmp.Compare(b.Time.About(), a.Time.About()) })
	unplaced := slices.Clone(waiters)
	for before := -1; len(unplaced) != before; {
		before = len(unplaced)
		unplaced = slices.DeleteFunc(unplaced, func(s *session) bool { return m.place(s, false) })
	}
	// One that nothing explains can still be what the later ones queue behind.
	for _, s := range unplaced {
		m.place(s, true)
	}
	return slices.DeleteFunc(waiters, func(s *session) bool { return m.blockBehindFlush(s) || m.block(m.requests[s]) })
}

func (m *metadataWaits) place(s *session, anyway bool) bool {
	if _, placed := m.requests[s]; placed && m.locks.blocks(m.requests[s]) {
		return true
	}
	locks, possible := m.alternatives(s)
	// A conjecture about its first table must not hide who is known to hold its second.
	at := slices.IndexFunc(possible, func(i int) bool { return m.locks.blocksByEvidence(locks[i]) })
	if at < 0 {
		at = slices.IndexFunc(possible, func(i int) bool { return m.locks.blocks(locks[i]) })
	}
	if at < 0 && !anyway {
		return false
	}
	chosen := possible[max(at, 0)]
	if at < 0 && locks[chosen].mode == lockmode.Upgradable && len(possible) > 1 {
		chosen = possible[1]
	}
	if old, placed := m.requests[s]; placed && old.object == locks[chosen].object && old.mode == locks[chosen].mode {
		return true
	}
	// MariaDB's DDL lets go of its tables while it waits for the backup lock.
	holdsNothing := m.grantsListed || locks[chosen].mode == lockmode.BackupDDL
	for _, l := range locks[:chosen] {
		if !holdsNothing && !l.onlyAtCommit() {
			l.granted, l.pointer, l.certainty = true, pointer{event: s.runningEvent().ID + 1, inferred: true}, model.Guess(runningEvidence(l))
			m.locks.add(l)
		}
	}
	request := locks[chosen]
	request.certainty = model.Guess(reason.RequestGoesFirst)
	m.request(request)
	return true
}

// blockBehindFlush explains the waits for a FLUSH TABLES WITH READ LOCK of MariaDB's that has no lock yet.
func (m *metadataWaits) blockBehindFlush(s *session) bool {
	if s.State != behindAnotherFlush && s.State != pausedApplier {
		return false
	}
	var ahead []metadataLock
	for _, other := range m.where(func(other *session) bool { return other.State != behindAnotherFlush && other.isRunning() }) {
		if m.running(other).Kind == sqltext.GlobalReadLock {
			ahead = append(ahead, metadataLock{owner: other, mode: lockmode.BackupFTWRL1, certainty: model.Sure})
		}
	}
	if len(ahead) > 0 {
		m.blockBy(m.requests[s], ahead)
	}
	return len(ahead) > 0
}
