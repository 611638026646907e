package mysql

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"locktop/internal/innodb"
	"locktop/internal/link"
	"locktop/internal/lockmode"
	"locktop/internal/paste"
	"locktop/model"
	"locktop/source/mysql/internal/facts"
)

// readJoinedWaits reads sys.innodb_lock_waits, or the like join of the manual or of pt-stalk.
// They join on the transaction's id, so each of MariaDB's readers gets the rows of all.
func (p *pasted) readJoinedWaits() {
	withEdges := !p.edgesKnown
	waitingReaders, theirBlockers, blockingReaders := map[*pastedTrx]bool{}, map[*pastedTrx]bool{}, map[*pastedTrx]bool{}
	p.Each(paste.SysLockWaits, func(row link.Row) {
		// The view of table locks has columns of the same names.
		if waiter := p.threads[row.Text("waiting_pid")]; waiter != nil && waiter.isListedAsWaiting() {
			return
		}
		if !slices.ContainsFunc(row.Columns, isOfInnoDB) {
			p.requireColumns(model.KindRow, paste.SysLockWaits, "waiting_trx_id")
		}
		waiter, blocker := p.joinedTrx(row, "waiting"), p.joinedTrx(row, "blocking")
		if waiter.ID == facts.ReaderID {
			if showsNoWait(row) {
				return
			}
			waitingReaders[waiter], theirBlockers[blocker] = true, true
		}
		if blocker.ID == facts.ReaderID {
			blockingReaders[blocker] = true
		}
		p.addJoinedRequest(row, waiter)
		if withEdges {
			p.addEdge(facts.Edge{Request: waiter.Request, RequestTrx: waiter.ID, Lock: cmp.Or(row.Text("blocking_lock_id"), blocker.Request), Trx: blocker.ID})
		}
	})
	p.MariaDB = p.MariaDB || len(waitingReaders)+len(blockingReaders) > 0
	timed := p.hasColumn(paste.SysLockWaits, "wait_started") || p.hasColumn(paste.SysLockWaits, "wait_time")
	mixedUp := len(blockingReaders) > 1 || len(waitingReaders) > 1 && (len(theirBlockers) > 1 || !timed)
	settledElsewhere := !withEdges && p.has(paste.InnoDBTrx)
	if mixedUp && !settledElsewhere {
		p.lacking[model.KindRow] = "MariaDB gives every read-only transaction the id 0, so this join shows each of them with the rows of all"
	}
}

func isOfInnoDB(column string) bool {
	return strings.Contains(column, "_trx_") || strings.HasPrefix(column, "locked_") || strings.HasSuffix(column, "_lock_mode")
}

// showsNoWait goes by the time of waiting, or else by whether the waiter runs anything.
func showsNoWait(row link.Row) bool {
	for _, column := range []string{"wait_started", "wait_time", "waiting_query"} {
		if slices.Contains(row.Columns, column) {
			return row.Text(column) == ""
		}
	}
	return false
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
	return t
}

func (p *pasted) addJoinedRequest(row link.Row, waiter *pastedTrx) {
	if began := serverTime(row.Text("wait_started")); !began.IsZero() && row.Text("wait_age_secs") != "" {
		waiter.waiting, p.clock = began, cmp.Or(p.clock, began.Add(time.Duration(row.Int("wait_age_secs"))*time.Second))
	}
	waiter.Request = cmp.Or(waiter.Request, row.Text("waiting_lock_id"), p.madeUpID(waiter.ID, row.Text("waiting_query")))
	if _, known := p.locks[waiter.Request]; !known && row.Text("locked_table") != "" {
		lock := facts.Lock{ID: waiter.Request, Mode: lockmode.InnoDB(row.Text("waiting_lock_mode"))}
		lock.Index.Schema, lock.Index.Table, lock.Partition, _ = innodb.CutTable(row.Text("locked_table"))
		lock.Index.Name = row.Text("locked_index")
		p.locks[lock.ID] = lock
	}
}
