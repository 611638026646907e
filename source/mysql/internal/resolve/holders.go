package resolve

import (
	"cmp"
	"slices"
	"strings"

	"locktop/internal/lockmode"
	"locktop/internal/sqltext"
	"locktop/internal/words"
	"locktop/model"
)

// findHolders lists those whom an ALTER of the tables would wait for. It only reads lists of locks.
func (r *resolver) findHolders() {
	m := r.listMetadataLocks()
	var wanted []metadataLock
	for _, table := range r.Tables {
		schema, name, _ := strings.Cut(table, ".")
		alter := "ALTER TABLE " + sqltext.QuoteName(schema) + "." + sqltext.QuoteName(name) + " FORCE"
		wanted = append(wanted, r.locksTakenBy(r.parse(statementKey{sql: alter}))...)
		// A write to a child locks rows of its parent, and before MySQL 8 only InnoDB knows of that.
		if _, children := r.relatives(table); !r.server.DataLocks {
			wanted = append(wanted, onTables(children, lockmode.ReadOnly)...)
		}
	}
	if r.mustAsk() {
		return
	}
	m.inferHoldersOf(wanted)
	var found []metadataLock
	for _, l := range wanted {
		if !l.onlyAtCommit() {
			found = append(found, m.locks.holders(l)...)
		}
	}
	slices.SortStableFunc(found, likeliestFirst)
	r.readHistory(owners(found))
	r.readPrograms(owners(found))
	position := map[*session]int{}
	for _, l := range found {
		s := l.owner
		at, listed := position[s]
		if !listed {
			at, position[s] = len(r.holders.Holders), len(r.holders.Holders)
			hold := r.holdOf(s, l.describe(l.mode), l.pointer)
			holder := model.Holder{Session: s.Session, Hold: hold, Evidence: l.evidence, Seconds: max(s.age(), hold.Seconds)}
			r.holders.Holders = append(r.holders.Holders, holder)
		}
		if l.isExplicit() {
			r.holders.Holders[at].Explicit = true
		}
	}
	if !m.grantsListed {
		r.holders.Caveat = "This server does not list metadata locks. So a transaction that has opened the table and read no InnoDB row " +
			"can be missed, and so can an open HANDLER or a global read lock."
	}
}

// isExplicit reports whether the lock outlasts the statements and transactions of its holder.
func (l metadataLock) isExplicit() bool {
	return l.mode.IsLockTables() || l.mode == lockmode.NoWrite || l.mode == lockmode.BackupFTWRL2 || l.mode.IsBackupStage() ||
		l.mode == lockmode.Shared && l.name == ""
}

// mayUseMoreTables reports whether a transaction can have opened a table that its statements do not name.
func (r *resolver) mayUseMoreTables(s *session) bool {
	statements, _ := s.inTransaction()
	if s.isRunning() && s.past != nil {
		statements = append(slices.Clone(statements), s.runningEvent())
	}
	doubtful := !s.historyComplete()
	for _, e := range statements {
		st := r.ran(e)
		// A trigger's tables are opened even when no row sets it off.
		unfired := st.Kind == sqltext.Write && e.Rows == 0 && e.EndID > 0
		doubtful = doubtful || e.Nested || unfired || isOpaque(e)
		for _, table := range st.tables {
			doubtful = r.mayBeHiddenView(table) || doubtful
		}
	}
	return doubtful
}

// mayBeHiddenView is true of a name that is no known table, and whose definition the account cannot read.
func (r *resolver) mayBeHiddenView(name string) bool {
	schema, _, _ := strings.Cut(strings.ToLower(name), ".")
	if schema == "information_schema" || schema == "performance_schema" {
		return false
	}
	return len(askCatalog(r, &r.next.baseTables, r.Facts.BaseTables, name)) == 0 && len(r.withBaseTables([]string{name})) == 1
}

// inferHoldersOf adds the locks that the server does not list.
func (m *metadataWaits) inferHoldersOf(wanted []metadataLock) {
	listed := map[*session]bool{}
	for _, locks := range m.locks {
		for _, l := range locks {
			listed[l.owner] = true
		}
	}
	// 5.7's instrument never shows a lock that was taken before it was turned on.
	unlisted := func(s *session) bool { return s.Trx != nil && !listed[s] && s.age() >= 1 }
	locksUnlisted := m.count(unlisted) > 0 || m.status != nil && m.status.TablesLockedIdle > 0
	if m.grantsListed && (m.isMariaDB() || m.server.DataLocks || !locksUnlisted) {
		return
	}
	if m.readHistory(m.mayHoldLocks()); m.mustAsk() {
		return
	}
	m.inferGrants()
	doubtful := m.where(func(s *session) bool { return !listed[s] && m.mayUseMoreTables(s) })
	for _, l := range wanted {
		if l.namespace != tableSpace {
			continue
		}
		m.conjectureTransactions(l.object, doubtful, 0)
		if m.mayBeUnderLockTables(l.object) {
			for _, locker := range m.possibleLockTablesHolders(l.object, 0) {
				m.locks.add(locker)
			}
		}
		for _, s := range m.where(func(s *session) bool {
			return s.waitsForMetadata() && m.running(s).Kind == sqltext.DDL && m.running(s).names(l.name)
		}) {
			m.locks.add(metadataLock{object: l.object, mode: lockmode.Upgradable, owner: s, granted: true, evidence: "its DDL is already waiting for " + l.name})
		}
	}
}

// listLocksOf is what a session holds, as far as the server can say without a stall.
func (r *resolver) listLocksOf(s *session) (locks []model.LockCount, notes []string) {
	m := r.listMetadataLocks()
	for _, held := range m.locks {
		if at := slices.IndexFunc(held, func(l metadataLock) bool { return l.owner == s && l.granted }); at >= 0 {
			locks = append(locks, model.LockCount{Lock: held[at].describe(held[at].mode), Count: 1})
		}
	}
	if !m.grantsListed {
		notes = append(notes, "This server does not list metadata locks; the ! key says what to turn on.")
	}
	switch {
	case s.Trx == nil || s.Trx.RowsLocked() == 0:
	case !r.server.DataLocks || !r.server.PerformanceSchema:
		notes = append(notes, "This server lists a row lock only when someone waits for it.")
	// From 8.4 one small transaction's locks can be listed beside another's millions.
	case s.Trx.RowsLocked() > fewRowLocks, !r.dataLocksSafe() && !r.server.CheapTrx, s.Trx.ID == "":
		notes = append(notes, "Its row locks are not listed, because with "+words.Count(r.rowLocks(), "lock")+" on the server that could stall it.")
	default:
		reply := ask(r, r.Facts.TrxLocks, s.Trx.ID)
		if reply.Err != nil {
			notes = append(notes, "Its row locks could not be listed: "+reply.Err.Text+".")
		}
		for _, row := range reply.Rows {
			lock := model.Lock{Kind: model.KindRow, Object: row.Table, Index: row.Index, Mode: string(row.Mode)}
			if row.Index == "" {
				lock.Kind = model.KindTable
			}
			locks = append(locks, model.LockCount{Lock: lock, Count: row.Count})
		}
	}
	slices.SortFunc(locks, func(a, b model.LockCount) int {
		return cmp.Or(cmp.Compare(a.Lock.Object, b.Lock.Object), cmp.Compare(a.Lock.Kind, b.Lock.Kind), cmp.Compare(a.Lock.Index, b.Lock.Index), cmp.Compare(a.Lock.Mode, b.Lock.Mode))
	})
	return locks, notes
}
