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
		wanted = append(wanted, r.locksTakenBy(r.parse("ALTER TABLE "+sqltext.QuoteName(schema)+"."+sqltext.QuoteName(name)+" FORCE", ""))...)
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
	listed := map[*session]bool{}
	for _, l := range found {
		if s := l.owner; !listed[s] {
			listed[s] = true
			lock := l.describe(l.mode)
			hold := r.holdOf(s, lock, l.origin)
			r.holders = append(r.holders, model.Holder{Session: s.Session, Hold: hold, Evidence: l.evidence, Seconds: max(s.age(), hold.Seconds)})
		}
	}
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
	if m.grantsListed && (m.server.Flavor == model.MariaDB || m.server.DataLocks || m.count(unlisted) == 0) {
		return
	}
	if m.readHistory(m.mayHoldLocks()); m.mustAsk() {
		return
	}
	m.inferGrants()
	opaque := m.where(func(s *session) bool { return !s.pastKnown() && !listed[s] })
	for _, l := range wanted {
		if l.namespace != tableSpace {
			continue
		}
		m.conjectureTransactions(l.object, opaque, 0)
		if m.mayBeUnderLockTables(l.object) {
			for _, locker := range m.silentLockers(l.object, 0) {
				m.locks.add(locker)
			}
		}
		for _, s := range m.where(func(s *session) bool {
			return s.waitsForMetadata() && m.running(s).kind == sqltext.DDL && m.running(s).names(l.name)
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
