package mysql

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"locktop/internal/innodb"
	"locktop/internal/link"
	"locktop/model"
)

// trxRow is a row of innodb_trx.
type trxRow struct {
	model.Transaction
	connection, statement string
	// request is the id of the lock that it waits for, if any.
	request string
	waited  float64
}

// readTransactions reads the status text and then, if that shows it to be
// safe, innodb_trx. With prove, it trusts innodb_trx only when it is seen to
// have been filled for this very statement.
func (r *reading) readTransactions(ctx context.Context, prove bool) {
	if err := r.readStatus(ctx); err != nil {
		n := r.conn.Failure("", "InnoDB's transactions and locks", err, needProcess)
		r.blind(n, model.SectionWaits, model.SectionTransactions, model.SectionDeadlocks)
		if !r.threadsRead { // the processlist shows only this account's own threads
			r.blind(n, model.SectionMetadata)
		}
		return
	}
	var rows []trxRow
	switch {
	case !r.trxSafe():
		r.notice(model.SectionTransactions, "innodb_trx would stall the server in a pile-up this large, so it was not read:"+
			" read-only transactions and isolation levels are missing", "")
	case prove:
		rows = r.readTrxProven(ctx)
	default:
		rows = r.readTrxChecked(ctx)
	}
	for _, t := range r.status.Transactions {
		r.addListed(t)
	}
	// MariaDB runs DDL in a second transaction of the same connection. The one that waits counts.
	slices.SortStableFunc(rows, func(a, b trxRow) int { return cmp.Compare(b.request, a.request) })
	for _, row := range rows {
		r.addTrxRow(row)
	}
}

func (r *reading) readStatus(ctx context.Context) error {
	err := r.conn.Each(ctx, "SHOW ENGINE INNODB STATUS", func(row link.Row) { r.status = innodb.ParseStatus(row.Text("status")) })
	r.edges = r.estimateEdges()
	return err
}

const selectTrx = `SELECT trx_id, trx_state, trx_mysql_thread_id, trx_requested_lock_id, trx_query, trx_isolation_level,
	trx_rows_locked, trx_rows_modified, UNIX_TIMESTAMP(trx_started) AS started, UNIX_TIMESTAMP(trx_wait_started) AS waiting,
	UNIX_TIMESTAMP() AS clock FROM information_schema.innodb_trx`

func (r *reading) readTrx(ctx context.Context, statement string) ([]trxRow, bool) {
	var rows []trxRow
	err := r.conn.Each(ctx, statement, func(row link.Row) {
		now, locked := row.Float("clock"), row.Int("trx_rows_locked")
		t := trxRow{connection: row.Text("trx_mysql_thread_id"), statement: row.Text("trx_query"), Transaction: model.Transaction{
			ID: row.Text("trx_id"), Started: int64(row.Float("started")), Age: max(now-row.Float("started"), 0), Isolation: row.Text("trx_isolation_level"),
			Locked: &locked, Changed: row.Int("trx_rows_modified"), RollingBack: row.Text("trx_state") == "ROLLING BACK",
		}}
		if t.request = row.Text("trx_requested_lock_id"); t.request != "" {
			t.waited = max(now-row.Float("waiting"), 0)
		}
		if t.Started > 0 {
			rows = append(rows, t)
		}
	})
	if link.Number(err) == errCannotConvert {
		r.notice(model.SectionTransactions, "this server cannot show innodb_trx while a statement holds an emoji or the like,"+
			" so read-only transactions and isolation levels are missing", "")
	} else if err != nil {
		r.add(r.conn.Failure(model.SectionTransactions, "innodb_trx", err, needProcess))
	}
	return rows, err == nil
}

func (r *reading) addListed(t innodb.Transaction) {
	if strings.HasPrefix(t.ID, "0x") { // an address, which the connection's next transaction gets too
		t.ID = ""
	}
	s := r.sessions[t.Connection]
	switch {
	case t.Connection == "" && t.Locked == 0 && t.Changed == 0 && !t.Prepared:
		return // InnoDB's own housekeeping
	case t.Connection == "":
		s = &session{Session: model.Session{ID: "trx:" + t.ID, Role: model.Detached}}
	case s == nil && r.link.Owns(r.conn, t.Connection):
		return
	case s == nil: // it connected after the threads were read
		s = &session{Session: model.Session{ID: t.Connection, User: t.User, Host: t.Host, State: t.State}}
	}
	if t.ID != "" {
		r.byTrx[t.ID] = s
	}
	if s.listed && t.Wants == nil {
		return
	}
	r.sessions[s.ID], s.listed = s, true
	s.Trx = &model.Transaction{ID: t.ID, Age: t.Age, Locked: &t.Locked, Changed: t.Changed, Prepared: t.Prepared, RollingBack: t.RollingBack}
	if t.Wants != nil {
		s.request = &request{spot: spotOf(t.Wants), printed: t.Wants, seconds: t.Waited}
	}
}

// addTrxRow lets the row replace the status text's entry, as the later reading.
func (r *reading) addTrxRow(row trxRow) {
	s := r.sessions[row.connection]
	if row.connection == "0" {
		s = r.sessions["trx:"+row.ID]
	}
	if s == nil {
		return
	}
	if r.byTrx[row.ID] = s; s.Trx != nil && s.Trx.Started != 0 {
		return
	}
	printed := s.request
	if s.Trx != nil && s.Trx.ID == row.ID {
		row.Prepared = s.Trx.Prepared
		*row.Locked = max(*row.Locked, s.Trx.RowsLocked()) // the count guards data_locks, and the row may be old
	}
	s.Trx, s.request = &row.Transaction, nil
	if row.request == "" {
		return
	}
	s.request = r.newRequest(row.request, row.waited)
	if place := s.request.lock.Place; printed != nil && (place == printed.spot || place == "" && printed.printed.Page == "") {
		s.request.spot, s.request.printed, s.request.seconds = printed.spot, printed.printed, printed.seconds
	}
	if !s.running() { // it began the statement after the threads were read
		s.Idle, s.Seconds, s.Statement = false, row.waited, row.statement
	}
}
