package mysql

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"locktop/internal/innodb"
	"locktop/internal/link"
	"locktop/model"
)

// innodb_trx refreshes only after 100 ms in which nobody read it.
const trxCacheTime = 110 * time.Millisecond

// readTrxChecked compares innodb_trx with the status text, which is never cached.
func (r *reading) readTrxChecked(ctx context.Context) []trxRow {
	rows, ok := r.readTrx(ctx, selectTrx)
	if ok && !r.agrees(rows, r.status, r.status) {
		// A transaction may just have ended, so it takes a second look.
		if !link.Pause(ctx, trxCacheTime) || r.readStatus(ctx) != nil {
			return nil
		}
		if ok = r.trxSafe(); ok {
			rows, ok = r.readTrx(ctx, selectTrx)
		}
		if before := r.status; !ok || r.readStatus(ctx) != nil || !r.agrees(rows, before, r.status) {
			r.distrustTrx()
			return nil
		}
	}
	r.trxRead = ok
	return rows
}

func (r *reading) distrustTrx() {
	r.notice(model.SectionTransactions, "innodb_trx is stale or cut short, so it was not used: read-only transactions are missing",
		"It refreshes only when nobody has read it for 100 ms. Slow down other monitors of this server.")
}

// agrees reports whether the rows fit the status texts from around their time.
// What is younger than a second or two may rightly be in only one of them.
func (r *reading) agrees(rows []trxRow, before, after innodb.Status) bool {
	inTable, earlier := map[string]trxRow{}, map[string]innodb.Transaction{}
	for _, row := range rows {
		inTable[row.ID] = row
	}
	for _, t := range before.Transactions {
		earlier[t.ID] = t
	}
	for _, t := range after.Transactions {
		was, stayed := earlier[t.ID]
		row, found := inTable[t.ID]
		if !stayed || t.Connection == "" || t.Changed == 0 && t.Wants == nil || strings.HasPrefix(t.ID, "0x") {
			continue
		}
		stuck := was.Wants != nil && t.Wants != nil && was.QueryID == t.QueryID && was.Waited >= 2
		// A transaction gets its real id with its first write, so its age proves less than its wait.
		if was.Age >= 2 && !found && was.Changed > 0 || stuck && row.request == "" {
			return false
		}
	}
	listed := map[string]bool{}
	for _, t := range slices.Concat(before.Transactions, after.Transactions) {
		listed[t.ID] = true
	}
	return !slices.ContainsFunc(rows, func(row trxRow) bool {
		// The text lists every transaction that has a real id, and those are below 2^48.
		id, _ := strconv.ParseUint(row.ID, 10, 64)
		ended := !before.Truncated && id > 0 && id < 1<<48 && row.Age >= 2 && !listed[row.ID]
		s := r.sessions[row.connection]
		return ended || row.waited >= 3 && s != nil && s.Idle
	})
}

// readTrxProven opens a transaction of its own, and looks for its own statement in the table.
func (r *reading) readTrxProven(ctx context.Context) []trxRow {
	err := r.conn.Exec(ctx, "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
	if err == nil {
		err = r.conn.Exec(ctx, "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY")
	}
	defer r.conn.RollBack(ctx)
	for try := 0; err == nil && try < 4; try++ {
		nonce := fmt.Sprintf("/* %d */ ", time.Now().UnixNano())
		rows, ok := r.readTrx(ctx, nonce+selectTrx)
		if r.trxRead = slices.ContainsFunc(rows, func(row trxRow) bool { return strings.Contains(row.statement, nonce) }); r.trxRead {
			return rows
		}
		if !ok || !link.Pause(ctx, trxCacheTime) || r.readStatus(ctx) != nil || !r.trxSafe() {
			break
		}
	}
	r.distrustTrx()
	return nil
}
