package resolve

import (
	"slices"

	"locktop/internal/lockmode"
	"locktop/internal/sqltext"
	"locktop/model"
	"locktop/source/internal/fact"
	"locktop/source/mysql/internal/facts"
)

// This file names candidates where no statement ties anyone to a lock.

// contended is each object that a waiter may want, with the longest wait for it.
func (m *metadataWaits) contended(waiters []*session) (objects []object, waited map[object]float64) {
	waited = map[object]float64{}
	seen := map[statementKey]bool{}
	for _, s := range waiters {
		if key := (statementKey{s.Statement, s.State}); !seen[key] {
			seen[key] = true
			locks, possible := m.alternatives(s)
			for _, i := range possible {
				if _, known := waited[locks[i].object]; !known {
					objects = append(objects, locks[i].object)
				}
				waited[locks[i].object] = max(waited[locks[i].object], s.Seconds)
			}
		}
	}
	return objects, waited
}

// conjectureGrants lets each session whose past is not known hold every contended object that it could.
func (m *metadataWaits) conjectureGrants(waiters []*session) {
	objects, waited := m.contended(waiters)
	// Before MySQL 8, a prepared transaction loses its metadata locks with its connection.
	opaque := m.where(func(s *session) bool { return !s.pastKnown() && (m.server.DataLocks || !s.isDetachedXA()) })
	for _, o := range first(objects, mostHistories) {
		if o.namespace == tableSpace || o.namespace == functionSpace {
			m.conjectureTransactions(o, opaque, waited[o])
		}
		if m.mayBeUnderLockTables(o) {
			for _, l := range m.silentLockers(o, waited[o]) {
				m.locks.add(l)
			}
		}
	}
}

func (m *metadataWaits) conjectureTransactions(o object, opaque []*session, waited float64) {
	l := metadataLock{object: o, mode: lockmode.SharedWrite, granted: true}
	holdsRows := m.knownToHoldRowsOf(o.name)
	for _, l.owner = range opaque {
		l.conjectured = !holdsRows[l.owner.ID]
		switch {
		case !l.conjectured:
			l.evidence = "it holds row locks of " + o.name
		case l.owner.age()+1 >= waited && (o.name == "" || l.owner.worksIn(o.name)):
			l.evidence = "it has had a transaction open since before the wait began"
		default:
			continue
		}
		m.locks.add(l)
	}
}

// mayBeUnderLockTables reports whether, with no history to ask, more threads have a table open than their statements explain.
func (m *metadataWaits) mayBeUnderLockTables(o object) bool {
	anyTable := o.namespace == globalSpace || o.namespace == backupSpace
	if m.grantsListed || m.readInstruments(false).History || o.namespace != tableSpace && !anyTable {
		return false
	}
	var tables []string
	if !anyTable { // a view is never listed as open
		tables = m.withBaseTables([]string{o.name})
	}
	return slices.ContainsFunc(ask(m.resolver, m.Facts.OpenTables, fact.All).Rows, func(open facts.OpenTable) bool {
		if !anyTable && !slices.Contains(tables, open.Table) {
			return false
		}
		explained := m.count(func(s *session) bool {
			// An ALTER waits with its table open, unless it is LOCK TABLES that it waits for.
			altering := m.running(s).kind == sqltext.DDL && !m.next.settings.lockTablesUsed
			return s.isRunning() && (!s.waitsForMetadata() || altering) && m.running(s).names(open.Table)
		})
		return open.InUse > explained
	})
}

// silentLockers are the clients that could hold LOCK TABLES or a global read
// lock unseen: their history does not show otherwise, and they have begun no
// statement since the wait began.
func (r *resolver) silentLockers(o object, waited float64) (locks []metadataLock) {
	l := metadataLock{
		object: o, mode: lockmode.NoReadWrite, granted: true, conjectured: true,
		evidence: "it has run nothing new since before the wait began, and this server does not list who holds such a lock",
	}
	switch {
	case o.namespace == backupSpace && r.isMariaDB():
		l.mode = lockmode.BackupDDL
	case o.namespace == globalSpace:
		l.mode = lockmode.IntentionExclusive
	}
	for _, l.owner = range r.where(func(s *session) bool {
		unseen := s.past == nil && (s.thread == "" || !r.readInstruments(false).History) || len(s.past.events()) >= historyLength
		return s.Role == model.Client && unseen && s.Seconds+1 >= waited && (s.Idle || s.Statement != "")
	}) {
		locks = append(locks, l)
	}
	return locks
}

// lastResort lists anyone who could hold a lock that nothing else explains.
func (m *metadataWaits) lastResort(request metadataLock) []metadataLock {
	s := request.owner
	waited := s.Seconds
	for _, other := range m.all {
		if other.State == s.State && m.requests[other].object == request.object {
			waited = max(waited, other.Seconds)
		}
	}
	candidates := m.silentLockers(request.object, waited)
	if request.mode.WaitsFor(lockmode.SharedWrite) {
		for _, other := range m.where(func(other *session) bool { return other.Trx != nil && other.age()+1 >= waited }) {
			candidates = append(candidates, metadataLock{
				owner: other, granted: true, conjectured: true, evidence: "it has had a transaction open since before the wait began",
			})
		}
	}
	return slices.DeleteFunc(candidates, func(l metadataLock) bool {
		return l.owner.State == s.State && m.requests[l.owner].object == request.object
	})
}
