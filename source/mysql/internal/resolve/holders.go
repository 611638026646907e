package resolve

import (
	"cmp"
	"slices"
	"strings"

	"locktop/internal/lockmode"
	"locktop/internal/reason"
	"locktop/internal/sqltext"
	"locktop/internal/tools"
	"locktop/model"
)

// findHolders lists those who are in the way of the plan's statements. It only reads lists of locks.
func (r *resolver) findHolders() {
	m := r.listMetadataLocks()
	wanted := make([][]metadataLock, len(r.Plan))
	for i, step := range r.Plan {
		wanted[i] = m.locksNeededBy(r.parse(statementKey{sql: string(step.Statement), schema: step.Schema}))
		for _, indirect := range step.SetsOff {
			wanted[i] = append(wanted[i], m.locksNeededBy(r.parse(statementKey{sql: string(indirect.Statement), schema: indirect.Schema}))...)
		}
	}
	inTransaction := r.where(func(s *session) bool { return s.Trx != nil })
	r.readHistory(inTransaction)
	if r.readPrograms(inTransaction); r.mustAsk() {
		return
	}
	m.inferHoldersOf(slices.Concat(wanted...))
	m.admitUnlistedWaits(slices.Concat(wanted...))
	var found []obstacle
	for i, locks := range wanted {
		found = append(found, m.obstaclesTo(i, locks)...)
	}
	slices.SortStableFunc(found, func(a, b obstacle) int { return likeliestFirst(a.metadataLock, b.metadataLock) })
	position := map[*session]int{}
	for _, o := range found {
		s := o.owner
		at, listed := position[s]
		if !listed {
			r.readHistory([]*session{s})
			r.readPrograms([]*session{s})
			at, position[s] = len(r.holders.Holders), len(r.holders.Holders)
			hold := r.holdOf(s, o.describe(o.mode), o.pointer)
			holder := model.Holder{Session: s.Session, Hold: hold, Certainty: o.certainty, Age: model.Longer(s.age(), hold.Held)}
			r.holders.Holders = append(r.holders.Holders, holder)
		}
		holder := &r.holders.Holders[at]
		holder.Explicit, holder.Breaks = holder.Explicit || o.isExplicit(), holder.Breaks || o.breaks
		if !slices.Contains(holder.Stops, o.step) {
			holder.Stops = append(holder.Stops, o.step)
		}
	}
	if !m.grantsListed {
		r.holders.Caveat = reason.MetadataNotListed
	}
}

// admitUnlistedWaits adds the requests that the server does not list. It also admits to a wait whose holder may be out of sight.
func (m *metadataWaits) admitUnlistedWaits(wanted []metadataLock) {
	usesRows := slices.ContainsFunc(wanted, func(l metadataLock) bool { return l.mode == lockmode.SharedRead || l.mode == lockmode.SharedWrite })
	for _, s := range m.where(func(s *session) bool { return s.waitKind != "" && s.waitKind != model.KindNamed }) {
		if s.waitsForMetadata() && !m.requestsListed {
			m.place(s, true)
		}
		request := m.requests[s]
		forTheSame := slices.ContainsFunc(wanted, func(l metadataLock) bool { return l.object == request.object })
		if s.waitKind == model.KindFlush && usesRows || s.waitsForMetadata() && !m.grantsListed && forTheSame && !m.locks.blocks(request) {
			problem := reason.AlreadyWaits.With(model.Args{Connection: s.ID, Name: s.State})
			m.Add(model.Notice{Section: model.SectionMetadata, Problem: problem, Fix: reason.SeeWhoBlocks, Blind: true})
			return
		}
	}
}

// obstacle is a lock in the way of one of the plan's statements. With breaks, it is a dump that has yet to take it.
type obstacle struct {
	metadataLock
	step   int
	breaks bool
}

// mayShareRows is the evidence of a request that stands for row locks, since no list says which rows a statement will want.
var mayShareRows = reason.MayShareRows

func (m *metadataWaits) locksNeededBy(st *statement) (locks []metadataLock) {
	for _, l := range m.locksTakenBy(st) {
		if !l.onlyAtCommit() {
			locks = append(locks, l)
		}
	}
	f := m.footprint(st)
	for _, table := range f.WritersInWay() {
		locks = append(locks, lockOn(lockmode.TableSpace, table, lockmode.ReadOnly))
	}
	for _, v := range f.Visits() {
		locks = append(locks, metadataLock{object: object{lockmode.TableSpace, v.Table}, mode: lockmode.ReadOnly, certainty: model.Guess(mayShareRows)})
	}
	return locks
}

func (m *metadataWaits) obstaclesTo(step int, wanted []metadataLock) (found []obstacle) {
	st := sqltext.Parse(string(m.Plan[step].Statement), false)
	var onObjects []metadataLock
	for _, l := range wanted {
		onObjects = append(onObjects, m.onEachObject(l, st.Database)...)
	}
	for _, l := range onObjects {
		holders := m.locks.holders(l)
		if l.certainty.Reason.Is(mayShareRows) { // a shared read has the same metadata lock as a plain one
			readers := m.locks.find(l, true, []lockmode.Metadata{lockmode.SharedRead})
			holders = append(holders, slices.DeleteFunc(readers, func(read metadataLock) bool { return read.owner.Trx.RowsLocked() == 0 })...)
		}
		for _, held := range slices.Concat(holders, m.locks.ahead(l), m.locks.upgraded(l)) {
			held.certainty = held.certainty.And(l.certainty)
			found = append(found, obstacle{metadataLock: held, step: step})
		}
		changesTable := st.Kind == sqltext.DDL && (st.Verb != "CREATE" || st.Object == "INDEX") && st.Names(m.Plan[step].Schema, l.name)
		if !changesTable || l.namespace != lockmode.TableSpace || l.mode != lockmode.Exclusive {
			continue
		}
		for _, s := range m.where((*session).dumpsASnapshot) {
			if !slices.ContainsFunc(holders, func(held metadataLock) bool { return held.owner == s && !held.conjectured }) {
				found = append(found, obstacle{metadataLock{object: l.object, owner: s, granted: true, certainty: model.Sure}, step, true})
			}
		}
	}
	return found
}

// dumpsASnapshot is true of a dump that holds no lock on a table until it gets there. By then the table must be as it was.
func (s *session) dumpsASnapshot() bool { return s.Trx != nil && s.tool().Kind == tools.Dump }

func (s *session) tool() tools.Tool {
	statements := []*sqltext.Statement{sqltext.Parse(s.Statement, s.Cut)}
	for _, e := range s.past.events() {
		statements = append(statements, sqltext.Parse(e.SQL, e.Cut))
	}
	return tools.Of(s.Program, statements...)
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
	return len(askCatalog(r, &r.next.baseTables, r.Facts.BaseTables, name)) == 0 && len(r.onServer().WithBaseTables([]string{name})) == 1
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
	unlisted := func(s *session) bool { return s.Trx != nil && !listed[s] && s.age().About() >= 1 }
	locksUnlisted := m.count(unlisted) > 0 || m.tablesLockedIdle() > 0
	if m.grantsListed && (m.isMariaDB() || m.server.DataLocks || !locksUnlisted) {
		return
	}
	if m.readHistory(m.mayHoldLocks()); m.mustAsk() {
		return
	}
	m.inferGrants()
	doubtful := m.where(func(s *session) bool { return !listed[s] && !s.isMonitor() && m.mayUseMoreTables(s) })
	for _, l := range wanted {
		if l.namespace != lockmode.TableSpace {
			continue
		}
		m.conjectureTransactions(l.object, doubtful, model.Clocked(0))
		if m.mayBeUnderLockTables(l.object) {
			for _, locker := range m.possibleLockTablesHolders(l.object, model.Clocked(0)) {
				m.locks.add(locker)
			}
		}
		for _, s := range m.where(func(s *session) bool {
			return s.waitsForMetadata() && m.running(s).Kind == sqltext.DDL && m.running(s).names(l.name)
		}) {
			m.locks.add(metadataLock{object: l.object, mode: lockmode.Upgradable, owner: s, granted: true, certainty: model.Guess(reason.DDLAlreadyWaits.With(model.Args{Table: l.name}))})
		}
	}
}

// listLocksOf is what a session holds, as far as the server can say without a stall.
func (r *resolver) listLocksOf(s *session) (locks []model.LockCount, notes []model.Reason) {
	m := r.listMetadataLocks()
	for _, held := range m.locks {
		if at := slices.IndexFunc(held, func(l metadataLock) bool { return l.owner == s && l.granted }); at >= 0 {
			locks = append(locks, model.LockCount{Lock: held[at].describe(held[at].mode), Count: 1})
		}
	}
	if !m.grantsListed {
		notes = append(notes, reason.TurnOnMetadata)
	}
	switch {
	case s.Trx == nil || s.Trx.RowsLocked() == 0:
	case !r.server.DataLocks || !r.server.PerformanceSchema:
		notes = append(notes, reason.RowLocksOnlyIfWaited)
	// From 8.4 one small transaction's locks can be listed beside another's millions.
	case s.Trx.RowsLocked() > fewRowLocks, !r.dataLocksSafe() && !r.server.CheapTrx, s.Trx.ID == "":
		notes = append(notes, reason.RowLocksWouldStall.With(model.Args{Count: r.rowLocks()}))
	default:
		reply := ask(r, r.Facts.TrxLocks, s.Trx.ID)
		if reply.Err != nil {
			notes = append(notes, reason.RowLocksFailed.With(model.Args{Parts: []model.Reason{reply.Err.Why}}))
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
