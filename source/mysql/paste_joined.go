package mysql

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"locktop/internal/link"
	"locktop/internal/paste"
	"locktop/internal/reason"
	"locktop/model"
	"locktop/source/mysql/internal/facts"
)

// This file reads sys.innodb_lock_waits, or the like join of the manual or of pt-stalk.
// They join on the transaction's id, so each of MariaDB's readers gets the rows of all.

// joinedRow is one waiter with one blocker.
type joinedRow struct {
	waiter    *pastedTrx
	statement string
	wanted    facts.Lock
	blocker   joinedBlocker
	// began and now are zero where the row does not have both.
	began, now time.Time
	// looksBorrowed is set where it seems to be another reader's row.
	looksBorrowed bool
}

// joinedWait is what the join's rows say of one waiter.
type joinedWait struct {
	waiter    *pastedTrx
	statement string
	wanted    facts.Lock
	// severalLocks is set where its rows disagree on what it wants.
	severalLocks bool
	blockers     []joinedBlocker
	waitsFor     map[*pastedTrx]bool
}

type joinedBlocker struct {
	*pastedTrx
	lock string
}

func (p *pasted) readJoinedWaits() {
	withEdges := !p.edgesKnown
	settledElsewhere := !withEdges && p.has(paste.InnoDBTrx)
	rows := p.joinedRows()
	own := withoutBorrowed(rows)
	mixed := len(own) < len(rows)
	waits, byWaiter := p.joinedWaits(own)
	readers := 0
	for _, w := range waits {
		p.addJoinedRequest(w)
		if w.waiter.ID == facts.ReaderID {
			readers++
		}
	}
	// A reader that is only at work then looks like one that waits.
	someMayOnlyWork := readers > 1 && p.waitTimeColumn() == "" && !p.hasColumn(paste.InnoDBTrx, "trx_state")
	for _, w := range waits {
		byReader := false
		for _, blocker := range w.blockers {
			if withEdges {
				p.addEdge(facts.Edge{Request: w.waiter.Request, RequestTrx: w.waiter.ID, Lock: cmp.Or(blocker.lock, blocker.Request), Trx: blocker.ID})
			}
			byReader = byReader || blocker.ID == facts.ReaderID
		}
		w.clearReadersBehind(byWaiter)
		withOthersRows := p.mayBeReader(w.waiter, w.wanted.ID) && (w.severalLocks || w.hasSeveralHolders(byWaiter))
		mixed = mixed || withOthersRows
		doubtedReader := w.waiter.ID == facts.ReaderID && (withOthersRows || someMayOnlyWork)
		if (byReader || doubtedReader) && !settledElsewhere {
			p.mixedUp[w.waiter.Connection] = reason.ReadersMixed
		}
	}
	if mixed && !settledElsewhere { // without the ids, any row may be a reader's
		p.requireColumns(model.KindRow, paste.SysLockWaits, "waiting_trx_id", "blocking_trx_id")
	}
}

func (p *pasted) joinedRows() (rows []joinedRow) {
	// A join without the ids means the transactions that innodb_trx has for its connections.
	ids := map[string]string{}
	p.Each(paste.InnoDBTrx, func(row link.Row) { ids[row.Text("trx_mysql_thread_id")] = row.Text("trx_id") })
	delete(ids, "")
	delete(ids, "0") // prepared transactions share it
	p.Each(paste.SysLockWaits, func(row link.Row) {
		// The view of table locks has columns of the same names.
		if waiter := p.threads[row.Text("waiting_pid")]; waiter != nil && waiter.isListedAsWaiting() {
			return
		}
		if !slices.ContainsFunc(row.Columns, isOfInnoDB) {
			p.requireColumns(model.KindRow, paste.SysLockWaits, "waiting_trx_id")
		}
		rows = append(rows, p.scanJoinedRow(row, p.joinedTrx(row, "waiting", ids), p.joinedTrx(row, "blocking", ids)))
	})
	return rows
}

func (p *pasted) scanJoinedRow(row link.Row, waiter, blocker *pastedTrx) joinedRow {
	r := joinedRow{waiter: waiter, statement: row.Text("waiting_query"), blocker: joinedBlocker{blocker, row.Text("blocking_lock_id")}}
	r.wanted = innoDBLock(row.Text("waiting_lock_id"), row.Text("waiting_lock_mode"), row.Text("locked_table"), row.Text("locked_index"))
	r.looksBorrowed = p.mayBeReader(waiter, r.wanted.ID) && (waiter == blocker || p.showsNoWait(waiter, row) || p.wantsAnotherLock(waiter, r.wanted.ID))
	if began := serverTime(row.Text("wait_started")); !began.IsZero() && row.Text("wait_age_secs") != "" {
		r.began, r.now = began, began.Add(time.Duration(row.Int("wait_age_secs"))*time.Second)
	}
	return r
}

// withoutBorrowed leaves out the rows that are plainly another reader's. Such a row
// is a copy, so it counts as one only beside a true row with the same blocker.
func withoutBorrowed(rows []joinedRow) []joinedRow {
	trulyBlocks := map[*pastedTrx]bool{}
	for _, row := range rows {
		if !row.looksBorrowed {
			trulyBlocks[row.blocker.pastedTrx] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(rows), func(row joinedRow) bool {
		blocker := row.blocker.pastedTrx
		return row.looksBorrowed && (trulyBlocks[blocker] || row.waiter == blocker)
	})
}

func (p *pasted) joinedWaits(rows []joinedRow) (waits []*joinedWait, byWaiter map[*pastedTrx]*joinedWait) {
	byWaiter = map[*pastedTrx]*joinedWait{}
	for _, row := range rows {
		if !row.began.IsZero() {
			row.waiter.waiting, p.clock = row.began, cmp.Or(p.clock, row.now)
		}
		w := byWaiter[row.waiter]
		if w == nil {
			w = &joinedWait{waiter: row.waiter, statement: row.statement, wanted: row.wanted, waitsFor: map[*pastedTrx]bool{}}
			byWaiter[row.waiter], waits = w, append(waits, w)
		}
		w.severalLocks = w.severalLocks || row.wanted != w.wanted
		w.blockers = append(w.blockers, row.blocker)
		w.waitsFor[row.blocker.pastedTrx] = true
	}
	return waits, byWaiter
}

// hasSeveralHolders takes a blocker for only ahead in the queue if it waits for another of them.
func (w *joinedWait) hasSeveralHolders(byWaiter map[*pastedTrx]*joinedWait) bool {
	holders := 0
	for blocker := range w.waitsFor {
		its := byWaiter[blocker]
		if its == nil || !slices.ContainsFunc(its.blockers, func(b joinedBlocker) bool { return w.waitsFor[b.pastedTrx] }) {
			holders++
		}
	}
	return holders > 1
}

// clearReadersBehind is for a wait that another reader can account for. One
// that waits for this waiter is then no holder, as InnoDB would have ended that cycle.
func (w *joinedWait) clearReadersBehind(byWaiter map[*pastedTrx]*joinedWait) {
	var behind []*pastedTrx
	accounted := false
	for blocker := range w.waitsFor {
		switch its := byWaiter[blocker]; {
		case blocker.ID != facts.ReaderID:
		case its == nil:
			accounted = true
		case its.waitsFor[w.waiter] && !blocker.counted:
			behind = append(behind, blocker)
		}
	}
	if !accounted {
		return
	}
	for _, reader := range behind {
		reader.Locked = 1 // the lock that it wants
	}
}

func isOfInnoDB(column string) bool {
	return strings.Contains(column, "_trx_") || strings.HasPrefix(column, "locked_") || strings.HasSuffix(column, "_lock_mode")
}

func (p *pasted) mayBeReader(waiter *pastedTrx, wantedLock string) bool {
	withIDs := p.hasColumn(paste.SysLockWaits, "waiting_trx_id") && p.hasColumn(paste.SysLockWaits, "blocking_trx_id")
	return waiter.ID == facts.ReaderID || !withIDs && !p.hasTablesOfMySQL8() && !isLockOfMySQL8(wantedLock)
}

// waitTimeColumn is "" for a join that has none.
func (p *pasted) waitTimeColumn() string {
	for _, column := range []string{"wait_started", "wait_age", "wait_age_secs", "wait_time"} {
		if p.hasColumn(paste.SysLockWaits, column) {
			return column
		}
	}
	return ""
}

// showsNoWait goes by the time of waiting, or else by innodb_trx, or else by whether the waiter runs anything.
func (p *pasted) showsNoWait(waiter *pastedTrx, row link.Row) bool {
	if column := p.waitTimeColumn(); column != "" {
		return row.Text(column) == ""
	}
	if waiter.ID == facts.ReaderID && p.hasColumn(paste.InnoDBTrx, "trx_state") {
		return waiter.Request == ""
	}
	// A replica's applier is at work with no statement.
	thread := p.threads[waiter.Connection]
	return slices.Contains(row.Columns, "waiting_query") && row.Text("waiting_query") == "" && (thread == nil || thread.Command == "Sleep")
}

func (p *pasted) wantsAnotherLock(waiter *pastedTrx, listed string) bool {
	known := waiter.Request != "" && p.hasColumn(paste.InnoDBTrx, "trx_requested_lock_id")
	return known && listed != "" && listed != waiter.Request
}

// joinedTrx takes in the "waiting" or the "blocking" side of a row.
func (p *pasted) joinedTrx(row link.Row, side string, ids map[string]string) *pastedTrx {
	connection := cmp.Or(row.Text(side+"_pid"), row.Text(side+"_thread"))
	t := p.trx(cmp.Or(row.Text(side+"_trx_id"), ids[connection], "of "+connection), connection)
	if connection != "0" && slices.Contains(row.Columns, side+"_query") {
		p.thread(connection).runs(fromSys(row.Text(side + "_query")))
	}
	if t.started.IsZero() && row.Text(side+"_trx_rows_locked") != "" {
		t.started, t.counted = serverTime(row.Text(side+"_trx_started")), true
		t.Locked, t.Changed = row.Int(side+"_trx_rows_locked"), row.Int(side+"_trx_rows_modified")
	}
	if t.ID == facts.ReaderID {
		p.MariaDB = true
		if side == "blocking" && !t.counted { // it may hold a lock, besides one that it wants
			t.Locked = 2
		}
	}
	return t
}

// addJoinedRequest names no lock where the rows give a choice of several.
func (p *pasted) addJoinedRequest(w *joinedWait) {
	lock := w.wanted
	if w.severalLocks {
		lock = facts.Lock{}
	}
	w.waiter.Request = cmp.Or(w.waiter.Request, lock.ID, p.madeUpID(w.waiter.ID, w.statement))
	lock.ID = w.waiter.Request
	if _, known := p.locks[lock.ID]; !known && lock.Index.Table != "" {
		p.locks[lock.ID] = lock
	}
}
