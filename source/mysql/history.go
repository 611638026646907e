package mysql

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"locktop/internal/link"
	"locktop/internal/sqltext"
	"locktop/model"
)

// event is one finished statement.
type event struct {
	model.Statement
	// name is the instrument without its prefix: "begin", "lock_tables", "Execute".
	name   string
	schema string
	// first and last number the events that it spans.
	first, last int64
	queryID     string
	errno       int64
	seconds     float64
	// inTransaction is set where the server says that one was open before it.
	inTransaction bool
}

// history is a thread's last statements, oldest first. A nil history is unknown.
type history []event

const (
	errDeadlock = 1213
	// inStoredProgram is the name of every statement that a procedure runs.
	inStoredProgram = "stmt"
	// mostHistories bounds the threads whose history one statement reads.
	mostHistories = 400
	// Beside the blockers, so many idle transactions get their last statement.
	mostIdleHistories = 20
)

func (r *reading) readHistory(ctx context.Context, sessions []*session) {
	var threads []string
	for _, s := range sessions {
		if s.past == nil && s.thread != "" && len(threads) < mostHistories {
			threads, s.past = append(threads, s.thread), &history{}
		}
	}
	if len(threads) == 0 {
		return
	}
	err := r.conn.Each(ctx, `SELECT thread_id, event_id, end_event_id, event_name, sql_text, current_schema, mysql_errno, rows_examined,
		rows_affected, rows_sent, message_text, timer_wait, nesting_event_type, `+r.dialect.statementID+` AS query_id
		FROM performance_schema.events_statements_history WHERE thread_id IN (`+link.IDs(threads...)+")", func(row link.Row) {
		// An UPDATE that leaves a row as it was does not count it as affected.
		var matched int64
		_, _ = fmt.Sscanf(row.Text("message_text"), "Rows matched: %d", &matched)
		name, past := row.Text("event_name"), r.byThread[row.Text("thread_id")].past
		*past = append(*past, event{
			Statement: model.Statement{SQL: row.Text("sql_text"), Examined: row.Int("rows_examined"), Rows: max(row.Int("rows_affected"), row.Int("rows_sent"), matched)},
			name:      name[strings.LastIndexByte(name, '/')+1:], schema: row.Text("current_schema"), first: row.Int("event_id"), last: row.Int("end_event_id"),
			seconds: row.Float("timer_wait") / 1e12, queryID: row.Text("query_id"), errno: row.Int("mysql_errno"), inTransaction: row.Text("nesting_event_type") == "TRANSACTION",
		})
	})
	if err != nil {
		r.add(r.conn.Failure(model.SectionServer, "the statement history", err, needPerformanceSchema))
	}
	for _, thread := range threads {
		s := r.byThread[thread]
		past := *s.past
		// A statement ends after those of the stored programs that it runs.
		slices.SortFunc(past, func(a, b event) int { return cmp.Or(cmp.Compare(a.last, b.last), cmp.Compare(b.first, a.first)) })
		// The server counts sleep from the start of the last statement, which may have waited long itself.
		if s.Idle && len(past) > 0 {
			s.Seconds = max(s.Seconds-math.Round(past[len(past)-1].seconds), 0)
		}
	}
}

// readLockers reads the history of each session that lately took a lock which
// no list of transactions would show.
func (r *reading) readLockers(ctx context.Context) {
	if r.lockersRead || !r.threadsRead {
		return
	}
	r.lockersRead = true
	var lockers []*session
	// readHistory reports a failure to read this table.
	_ = r.conn.Each(ctx, `SELECT DISTINCT thread_id FROM performance_schema.events_statements_history
		WHERE event_name IN ('statement/sql/lock_tables', 'statement/sql/flush', 'statement/sql/lock_instance', 'statement/sql/backup')
		OR event_name = 'statement/sql/select' AND (sql_text LIKE '%SHARE MODE%' OR sql_text LIKE '%FOR SHARE%')`, func(row link.Row) {
		if s := r.byThread[row.Text("thread_id")]; s != nil {
			lockers = append(lockers, s)
		}
	})
	r.readHistory(ctx, lockers)
}

// readLastStatements fills in what the blockers and the idle transactions ran.
func (r *reading) readLastStatements(ctx context.Context) {
	blocks := map[string]bool{}
	for _, s := range r.sessions {
		if s.wait != nil {
			for _, id := range s.wait.Blockers {
				blocks[id] = true
			}
		}
	}
	idle := r.where(func(s *session) bool { return s.Trx != nil && s.Idle && s.Seconds >= 1 })
	wanted := append(r.where(func(s *session) bool { return blocks[s.ID] }), idle[:min(len(idle), mostIdleHistories)]...)
	if len(wanted) == 0 && r.memory.instruments != nil && !r.memory.instruments.all() {
		r.readInstruments(ctx) // in the history's place, to see whether they have been turned on
	}
	r.readHistory(ctx, wanted)
	for _, s := range wanted {
		s.Earlier = statements(s.earlier())
	}
}

func statements(events []event) []model.Statement {
	var list []model.Statement
	for _, e := range events {
		if e.SQL != "" {
			list = append(list, e.Statement)
		}
	}
	return list
}

func (e event) begins() bool {
	return e.name == "begin" || e.name == "xa_start" || e.name == inStoredProgram && sqltext.Has(e.SQL, "START", "TRANSACTION")
}

// ends reports whether the statement leaves no transaction open.
func (e event) ends() bool {
	switch e.name {
	case "commit", "rollback", "xa_commit", "xa_rollback", "Change user", "Reset Connection":
		return true
	case inStoredProgram:
		if verb := sqltext.Verb(e.SQL); verb == "COMMIT" || verb == "ROLLBACK" && !sqltext.Has(e.SQL, "TO") {
			return true
		}
	case "set_option":
		return sqltext.Has(e.SQL, "AUTOCOMMIT") || sqltext.Has(e.SQL, "@@AUTOCOMMIT")
	}
	return e.errno == errDeadlock || sqltext.IsDDL(e.SQL) && !sqltext.Has(e.SQL, "TEMPORARY")
}

// transaction returns the statements since the last transaction boundary, and
// the boundary, which is nil when the history does not reach back to it.
func (h history) transaction() (history, *event) {
	for i, e := range slices.Backward(h) {
		if e.begins() || e.ends() {
			return h[i+1:], &h[i]
		}
	}
	return h, nil
}

// earlier is the finished statements of the open transaction. Without one, it
// is the statement that took an explicit lock, or else an idle session's last.
func (s *session) earlier() history {
	if s.past == nil || len(*s.past) == 0 {
		return nil
	}
	past := *s.past
	since, boundary := past.transaction()
	last := past[len(past)-1]
	switch lock := s.past.explicitLock(); {
	case boundary != nil && boundary.begins():
		return since
	// Under autocommit, a statement is a transaction that began with it.
	case s.Trx != nil && (s.Idle || s.Trx.Age > s.Seconds+1 || last.inTransaction):
		return since
	case lock != nil:
		return history{*lock}
	case s.Idle:
		return history{last}
	}
	return nil
}

// pastKnown reports whether every statement of its open transaction is known.
func (s *session) pastKnown() bool {
	if s.Trx == nil {
		return true
	}
	if s.past == nil { // it began with its running statement, as far as whole seconds tell
		return s.running() && s.Trx.Age <= s.Seconds+1 && s.grantedLocks() <= 0 && s.Trx.Changed == 0
	}
	since, boundary := s.past.transaction()
	alone := s.running() && len(s.earlier()) == 0 && len(*s.past) > 0
	return alone || boundary != nil && !slices.ContainsFunc(since, func(e event) bool { return e.name == "Execute" || e.name == "call_procedure" })
}

// explicitLock is the LOCK, FLUSH or BACKUP statement whose lock is still held, or nil.
func (h *history) explicitLock() *event {
	if h == nil {
		return nil
	}
	for i, e := range slices.Backward(*h) {
		switch {
		case e.errno != 0:
		case e.name == "unlock_tables", e.name == "unlock_instance", e.name == "backup" && sqltext.Has(e.SQL, "END"):
			return nil
		case e.name == "lock_tables", e.name == "lock_instance", e.name == "backup", e.name == "flush" && takesReadLock(e.SQL):
			return &(*h)[i]
		}
	}
	return nil
}

func (h *history) lockedRowsOf(table string) bool {
	if h == nil {
		return false
	}
	since, boundary := h.transaction()
	return boundary != nil && slices.ContainsFunc(since, func(e event) bool {
		return sqltext.LocksRows(e.SQL) && namesTable(e.SQL, e.schema, table)
	})
}

// everyTable follows a schema's name, to stand for any table in it.
const everyTable = ".*"

func namesTable(sql, schema, table string) bool {
	return slices.ContainsFunc(sqltext.Tables(sql, schema), func(named string) bool {
		whole, all := strings.CutSuffix(table, everyTable)
		return sqltext.SameTable(named, table) || all && strings.HasPrefix(named, whole+".")
	})
}

// names reports whether its running statement or its transaction has used the table.
func (s *session) names(table string) bool {
	return namesTable(s.Statement, s.DB, table) ||
		slices.ContainsFunc(s.earlier(), func(e event) bool { return namesTable(e.SQL, e.schema, table) })
}
