package mysql

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"locktop/internal/link"
	"locktop/internal/paste"
	"locktop/model"
	"locktop/source/mysql/internal/facts"
)

// This file reads sys.innodb_lock_waits, or the like join of the manual or of pt-stalk.
// They join on the transaction's id, so each of MariaDB's readers gets the rows of all.

const readersMixed = "MariaDB gives every read-only transaction the id 0, so this join shows each of them with the rows of all"

// joinedWait is what the join's rows say of one waiter.
type joinedWait struct {
	waiter    *pastedTrx
	statement string
	wanted    facts.Lock
	// severalLocks is set where its rows disagree on what it wants.
	severalLocks bool
	blockers     []joinedBlocker
}

type joinedBlocker struct {
	*pastedTrx
	lock string
}

func (p *pasted) readJoinedWaits() {
	withEdges := !p.edgesKnown
	settledElsewhere := !withEdges && p.has(paste.InnoDBTrx)
	waits, mixed := p.joinedWaits()
	for _, w := range waits {
		p.addJoinedRequest(w)
	}
	for _, w := range waits {
		holders, byReader := map[*pastedTrx]bool{}, false
		for _, blocker := range w.blockers {
			if withEdges {
				p.addEdge(facts.Edge{Request: w.waiter.Request, RequestTrx: w.waiter.ID, Lock: cmp.Or(blocker.lock, blocker.Request), Trx: blocker.ID})
			}
			if blocker.Request == "" {
				holders[blocker.pastedTrx] = true
			}
			byReader = byReader || blocker.ID == facts.ReaderID
		}
		withOthersRows := p.mayBeReader(w.waiter) && (w.severalLocks || len(holders) > 1)
		mixed = mixed || withOthersRows
		if (byReader || withOthersRows && w.waiter.ID == facts.ReaderID) && !settledElsewhere {
			p.mixedUp[w.waiter.Connection] = readersMixed
		}
	}
	if mixed && !settledElsewhere { // without the ids, any row may be a reader's
		p.requireColumns(model.KindRow, paste.SysLockWaits, "waiting_trx_id", "blocking_trx_id")
	}
}

// joinedWaits leaves out the rows that are plainly another reader's, and reports whether there were any.
func (p *pasted) joinedWaits() (waits []*joinedWait, mixed bool) {
	byWaiter := map[*pastedTrx]*joinedWait{}
	p.Each(paste.SysLockWaits, func(row link.Row) {
		// The view of table locks has columns of the same names.
		if waiter := p.threads[row.Text("waiting_pid")]; waiter != nil && waiter.isListedAsWaiting() {
			return
		}
		if !slices.ContainsFunc(row.Columns, isOfInnoDB) {
			p.requireColumns(model.KindRow, paste.SysLockWaits, "waiting_trx_id")
		}
		waiter, blocker := p.joinedTrx(row, "waiting"), p.joinedTrx(row, "blocking")
		if p.mayBeReader(waiter) && (waiter == blocker || showsNoWait(row) || p.wantsAnotherLock(waiter, row)) {
			mixed = true
			return
		}
		if began := serverTime(row.Text("wait_started")); !began.IsZero() && row.Text("wait_age_secs") != "" {
			waiter.waiting, p.clock = began, cmp.Or(p.clock, began.Add(time.Duration(row.Int("wait_age_secs"))*time.Second))
		}
		wanted := innoDBLock(row.Text("waiting_lock_id"), row.Text("waiting_lock_mode"), row.Text("locked_table"), row.Text("locked_index"))
		w := byWaiter[waiter]
		if w == nil {
			w = &joinedWait{waiter: waiter, statement: row.Text("waiting_query"), wanted: wanted}
			byWaiter[waiter], waits = w, append(waits, w)
		}
		w.severalLocks = w.severalLocks || wanted != w.wanted
		w.blockers = append(w.blockers, joinedBlocker{blocker, row.Text("blocking_lock_id")})
	})
	return waits, mixed
}

func isOfInnoDB(column string) bool {
	return strings.Contains(column, "_trx_") || strings.HasPrefix(column, "locked_") || strings.HasSuffix(column, "_lock_mode")
}

func (p *pasted) mayBeReader(waiter *pastedTrx) bool {
	withIDs := p.hasColumn(paste.SysLockWaits, "waiting_trx_id") && p.hasColumn(paste.SysLockWaits, "blocking_trx_id")
	return waiter.ID == facts.ReaderID || !withIDs && !p.hasTablesOfMySQL8()
}

// showsNoWait goes by the time of waiting, or else by whether the waiter runs anything.
func showsNoWait(row link.Row) bool {
	for _, column := range []string{"wait_started", "wait_age", "wait_age_secs", "wait_time", "waiting_query"} {
		if slices.Contains(row.Columns, column) {
			return row.Text(column) == ""
		}
	}
	return false
}

func (p *pasted) wantsAnotherLock(waiter *pastedTrx, row link.Row) bool {
	listed := row.Text("waiting_lock_id")
	known := waiter.Request != "" && p.hasColumn(paste.InnoDBTrx, "trx_requested_lock_id")
	return known && listed != "" && listed != waiter.Request
}

// joinedTrx takes in the "waiting" or the "blocking" side of a row.
func (p *pasted) joinedTrx(row link.Row, side string) *pastedTrx {
	connection := cmp.Or(row.Text(side+"_pid"), row.Text(side+"_thread"))
	t := p.trx(cmp.Or(row.Text(side+"_trx_id"), "of "+connection), connection)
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
