package resolve

import (
	"math"
	"slices"
	"strings"

	"locktop/internal/lockmode"
	"locktop/internal/reason"
	"locktop/internal/sqltext"
	"locktop/model"
	"locktop/source/internal/fact"
)

// This file names candidates where no statement ties anyone to a lock.

// contended is each object that a waiter may want, with the longest wait for it.
func (m *metadataWaits) contended(waiters []*session) (objects []object, waited map[object]model.Interval) {
	waited = map[object]model.Interval{}
	type likeness struct {
		statement model.SQL
		space     lockmode.Namespace
	}
	seen := map[likeness]bool{}
	for _, s := range waiters {
		if key := (likeness{s.Statement, s.waitSpace}); !seen[key] {
			seen[key] = true
			locks, possible := m.alternatives(s)
			for _, i := range possible {
				if _, known := waited[locks[i].object]; !known {
					objects = append(objects, locks[i].object)
				}
				waited[locks[i].object] = model.Longer(waited[locks[i].object], s.Time)
			}
		}
	}
	return objects, waited
}

// conjectureGrants lets each session whose past is not known hold every contended object that it could.
func (m *metadataWaits) conjectureGrants(waiters []*session) {
	objects, waited := m.contended(waiters)
	// Before MySQL 8, a prepared transaction loses its metadata locks with its connection.
	doubtful := m.where(func(s *session) bool {
		return !s.historyComplete() && !s.isMonitor() && (m.server.DataLocks || !s.isDetachedXA())
	})
	for _, o := range first(objects, mostHistories) {
		if o.namespace == lockmode.TableSpace || o.namespace == lockmode.FunctionSpace {
			m.conjectureTransactions(o, doubtful, waited[o])
		}
		if m.mayBeUnderLockTables(o) {
			for _, l := range m.possibleLockTablesHolders(o, waited[o]) {
				m.locks.add(l)
			}
		}
	}
}

func (m *metadataWaits) conjectureTransactions(o object, doubtful []*session, waited model.Interval) {
	l := metadataLock{object: o, mode: lockmode.SharedWrite, granted: true}
	holdsRows := m.knownToHoldRowsOf(o.name)
	for _, l.owner = range doubtful {
		l.conjectured, l.remoteness = !holdsRows[l.owner.ID], 0
		switch {
		case !l.conjectured:
			l.certainty = model.Guess(reason.HoldsRowsOf.With(model.Args{Table: o.name}))
		case m.Purpose == Holders:
			l.certainty = model.Guess(reason.TablesNotAllKnown)
		case l.owner.mayBeOlder(waited) && (o.name == "" || l.owner.worksIn(o.name)):
			l.certainty, l.remoteness = l.owner.guessByAge(), l.owner.transactionRemoteness(waited)
		default:
			continue
		}
		m.locks.add(l)
	}
}

// mayBeUnderLockTables reports whether more threads have a table open than their statements explain.
func (m *metadataWaits) mayBeUnderLockTables(o object) bool {
	anyTable := o.namespace == lockmode.GlobalSpace || o.namespace == lockmode.BackupSpace
	// A wait's own search goes by the history where there is one, and falls back on every silent connection.
	historyWillDo := m.readInstruments(false).History && m.Purpose != Holders
	if m.grantsListed || historyWillDo || o.namespace != lockmode.TableSpace && !anyTable {
		return false
	}
	var tables []string
	if !anyTable { // a view is never listed as open
		tables = m.onServer().WithBaseTables([]string{o.name})
	}
	listed := 0
	for _, open := range ask(m.resolver, m.Facts.OpenTables, fact.All).Rows {
		listed += open.InUse
		if (anyTable || slices.Contains(tables, open.Table)) && open.InUse > m.statementsUsing(open.Table) {
			return true
		}
	}
	// That list omits the tables on which the account has no privilege. InnoDB counts them, but does not name them.
	return m.status != nil && m.next.settings.lockTablesUsed && m.tablesLockedIdle() > listed
}

// tablesLockedIdle counts those that InnoDB sees locked with no transaction. A trigger's DDL waits with its table so.
func (r *resolver) tablesLockedIdle() int {
	if r.status == nil || r.status.TablesLockedIdle == 0 {
		return 0
	}
	return r.status.TablesLockedIdle - r.count(func(s *session) bool { return s.waitsForMetadata() && r.running(s).Object == "TRIGGER" })
}

func (m *metadataWaits) statementsUsing(table string) int {
	mayBeLocked := m.next.settings.lockTablesUsed && (m.status == nil || m.tablesLockedIdle() > 0)
	return m.count(func(s *session) bool {
		// An ALTER waits with its table open, unless it is LOCK TABLES that it waits for.
		altering := m.running(s).Kind == sqltext.DDL && !mayBeLocked
		return s.isRunning() && (!s.waitsForMetadata() || altering) && m.running(s).names(table)
	})
}

// possibleLockTablesHolders are the clients that could hold LOCK TABLES or a global read
// lock unseen, because their history does not show otherwise. The likeliest is first.
func (r *resolver) possibleLockTablesHolders(o object, waited model.Interval) (locks []metadataLock) {
	l := metadataLock{
		object: o, mode: lockmode.NoReadWrite, granted: true, conjectured: true,
		certainty: model.Guess(reason.RankedByTime.Of(r.silence())),
	}
	inStage := o.namespace == lockmode.BackupSpace && r.seemsInBackupStage()
	switch {
	case inStage:
		l.mode, l.certainty = lockmode.BackupWaitCommit, model.Guess(reason.StageNotListed)
	case o.namespace == lockmode.BackupSpace && r.isMariaDB():
		l.mode = lockmode.BackupDDL
	case o.namespace == lockmode.GlobalSpace:
		l.mode = lockmode.IntentionExclusive
	}
	usualMemory := r.usualMemory()
	stopsWriters := (o.namespace == lockmode.GlobalSpace || o.namespace == lockmode.CommitSpace || o.namespace == lockmode.BackupSpace) && !r.isWantedExclusively(o)
	for _, s := range r.where(r.mayLockUnseen) {
		if stopsWriters && (s.request != nil || s.Trx.RowsChanged() > 0) { // it could not write either
			continue
		}
		lock := l
		lock.owner, lock.remoteness = s, remoteness(s, waited)
		if inItsSchema := strings.HasPrefix(o.name, s.DB+"."); r.Purpose == Paste && !inItsSchema { // which breaks the ties of whole seconds
			lock.remoteness += 0.5
		}
		switch {
		case s.tool().BacksUp() && !s.age().Exceeds(s.Time): // one that reads a snapshot keeps no such lock
			lock.remoteness, lock.certainty = -2, model.Guess(reason.FirstIsABackup.Of(r.silence()))
		case inStage && s.DB == "" && s.hasLockTablesMemory(usualMemory): // as mariabackup's have, of which the latest at work has the stage
			lock.remoteness = -1 / (1 + s.Time.About())
		case s.hasLockTablesMemory(usualMemory):
			// A DDL can leave such a block behind. So it goes before an old transaction only if InnoDB sees a locked table.
			lock.remoteness = 1 - 1/(1+lock.remoteness)
			if r.tablesLockedIdle() > 0 {
				lock.remoteness--
			}
			if o.namespace != lockmode.BackupSpace {
				lock.certainty = model.Guess(reason.FirstTookMemory.Of(r.silence()))
			}
		}
		locks = append(locks, lock)
	}
	slices.SortStableFunc(locks, likeliestFirst)
	return locks
}

// isWantedExclusively reports whether a FLUSH, a backup or a switch to read_only waits for a lock on the server. Writers can be in its way.
func (r *resolver) isWantedExclusively(o object) bool {
	return r.count(func(s *session) bool {
		kind := sqltext.Other
		if s.waitsForMetadata() && s.waitSpace == o.namespace {
			kind = r.running(s).Kind
		}
		return kind == sqltext.GlobalReadLock || kind == sqltext.SetReadOnly || kind == sqltext.BackupLock || kind == sqltext.BackupStage
	}) > 0
}

// seemsInBackupStage tells MariaDB's BLOCK_COMMIT from a global read lock, which has the same state. That would stop a write before it changed a row.
func (r *resolver) seemsInBackupStage() bool {
	stoppedEarly := func(s *session) bool {
		return s.waitKind == model.KindBackup && r.running(s).Kind.LocksRows() && s.Trx.RowsChanged() == 0
	}
	return r.next.settings.backupStagesUsed && r.count(stoppedEarly) == 0 && !r.isWantedExclusively(object{namespace: lockmode.BackupSpace})
}

// usualMemory is the median of what the idle connections have taken.
func (r *resolver) usualMemory() int64 {
	var sizes []int64
	for _, s := range r.all {
		if s.Idle {
			sizes = append(sizes, s.memory)
		}
	}
	if len(sizes) == 0 {
		return 0
	}
	slices.Sort(sizes)
	return sizes[(len(sizes)-1)/2]
}

// hasLockTablesMemory goes by MariaDB keeping the list of locked tables in a block of 8 KB.
// Idle connections are otherwise much alike, but for a second such block. SET NAMES takes that, and a cached thread passes it on.
func (s *session) hasLockTablesMemory(usual int64) bool {
	const least, most, secondBlock = 7500, 11000, 8184
	isOneBlock := func(size int64) bool { return size >= least && size <= most }
	extra := s.memory - usual
	return s.Idle && s.Trx == nil && (isOneBlock(extra) || isOneBlock(extra-secondBlock))
}

// mayLockUnseen is false of one that waits for a table, since under LOCK TABLES it could use no other.
func (r *resolver) mayLockUnseen(s *session) bool {
	noHistory := s.past == nil && (s.thread == "" || !r.readInstruments(false).History)
	waitsForTable := s.waitKind != "" && s.waitKind != model.KindNamed
	return s.Role == model.Client && !s.isMonitor() && !waitsForTable && (noHistory || len(s.past.events()) >= historyLength) && (s.Idle || s.Statement != "")
}

// remoteness is how long before the wait a session last began or ended a statement: waits
// follow soon after a lock is taken. One that has been at work since comes after those, and one that waits comes last.
func remoteness(s *session, waited model.Interval) float64 {
	const year = 365 * 24 * 3600
	switch {
	case s.waitKind != "" || s.request != nil:
		return 3 * year
	case waited.Exceeds(s.Time):
		return 2*year + waited.About() - s.Time.About()
	}
	return min(1+math.Abs(s.Time.About()-waited.About()), year)
}

// mayBeOlder reports whether its transaction may have begun before a wait. One of
// which a paste has only the id is left out: its connection is a candidate already.
func (s *session) mayBeOlder(waited model.Interval) bool {
	onlyAnID := model.NamesTrx(s.ID) && s.Role != model.Detached && !s.age().Known()
	return !onlyAnID && !waited.Exceeds(s.age())
}

func (s *session) guessByAge() model.Certainty {
	if !s.age().Known() {
		return model.Guess(reason.OpenOfNoAge)
	}
	return model.Guess(reason.OpenSinceBefore)
}

// transactionRemoteness is 0 for a transaction that surely began before the wait.
func (s *session) transactionRemoteness(waited model.Interval) float64 {
	if s.Time.About() >= waited.About() || s.age().Exceeds(waited) {
		return 0
	}
	return remoteness(s, waited)
}

// lastResort lists anyone who could hold a lock that nothing else explains.
func (m *metadataWaits) lastResort(request metadataLock) []metadataLock {
	s := request.owner
	var waited model.Interval
	for _, other := range m.all {
		if other.waitKind == s.waitKind && m.requests[other].object == request.object {
			waited = model.Longer(waited, other.Time)
		}
	}
	candidates := m.possibleLockTablesHolders(request.object, model.Clocked(waited.About()))
	if listed := m.listedAsReaders(request, candidates); len(listed) > 0 {
		return listed
	}
	if request.mode.WaitsFor(lockmode.SharedWrite) {
		for _, other := range m.where(func(other *session) bool {
			return other.Trx != nil && !other.isMonitor() && other.mayBeOlder(waited)
		}) {
			candidates = append(candidates, metadataLock{
				owner: other, granted: true, conjectured: true, certainty: other.guessByAge(),
				remoteness: other.transactionRemoteness(model.Clocked(waited.About())),
			})
		}
	}
	return slices.DeleteFunc(candidates, func(l metadataLock) bool {
		return l.owner.waitKind == s.waitKind && m.requests[l.owner].object == request.object
	})
}

// listedAsReaders keeps the candidates whom MySQL 8 lists on the table. It shows LOCK TABLES … READ LOCAL as a plain read.
// Elsewhere the list may have been turned on after the lock was taken.
func (m *metadataWaits) listedAsReaders(request metadataLock, candidates []metadataLock) (listed []metadataLock) {
	if !m.server.DataLocks || !m.requestsListed {
		return nil
	}
	reads := m.locks.find(request, true, []lockmode.Metadata{lockmode.SharedRead})
	for _, l := range candidates {
		if slices.ContainsFunc(reads, func(read metadataLock) bool { return read.owner == l.owner && read.certainty.IsSure() }) {
			l.certainty = model.Guess(reason.ListedAsReader)
			listed = append(listed, l)
		}
	}
	return listed
}

// silence says why a lock's holder has to be guessed at.
func (r *resolver) silence() model.Reason {
	if r.Purpose == Paste {
		return reason.EvidenceLacksHolders
	}
	return reason.ServerLacksHolders
}
