package paste

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"locktop/internal/link"
	"locktop/internal/sqltext"
)

// Kind is one sort of evidence.
type Kind string

// The kinds. Their values are those of the JSON.
const (
	Processlist      Kind = "processlist"
	Threads          Kind = "threads"
	InnoDBTrx        Kind = "innodb-trx"
	DataLocks        Kind = "data-locks"
	DataLockWaits    Kind = "data-lock-waits"
	InnoDBLocks      Kind = "innodb-locks"
	InnoDBLockWaits  Kind = "innodb-lock-waits"
	MetadataLocks    Kind = "metadata-locks"
	MetadataLockInfo Kind = "metadata-lock-info"
	SysLockWaits     Kind = "sys-innodb-lock-waits"
	SysTableWaits    Kind = "sys-schema-table-lock-waits"
	TiDBLockWaits    Kind = "tidb-lock-waits"
	TiDBTrx          Kind = "tidb-trx"
	TiDBDeadlocks    Kind = "tidb-deadlocks"
	InnoDBStatus     Kind = "innodb-status"
	DeadlockReport   Kind = "deadlock"
	ApplicationError Kind = "error"
)

// form knows a table by columns without which it is of no use.
type form struct {
	kind    Kind
	columns []string
}

// Of the forms, the first that fits counts.
var forms = []form{
	{TiDBLockWaits, []string{"key", "trx_id", "current_holding_trx_id"}},
	{TiDBDeadlocks, []string{"deadlock_id", "occur_time", "try_lock_trx_id", "trx_holding_lock"}},
	{TiDBTrx, []string{"id", "state", "session_id", "mem_buffer_keys"}},
	{SysTableWaits, []string{"object_name", "waiting_pid", "blocking_pid"}},
	{SysLockWaits, []string{"waiting_pid", "blocking_pid", "waiting_query"}},
	// The join of the server's manual.
	{SysLockWaits, []string{"waiting_thread", "blocking_thread", "waiting_query"}},
	{DataLockWaits, []string{"requesting_engine_transaction_id", "blocking_engine_transaction_id"}},
	{InnoDBLockWaits, []string{"requesting_trx_id", "requested_lock_id", "blocking_trx_id"}},
	{MetadataLocks, []string{"object_name", "lock_type", "lock_status", "owner_thread_id"}},
	{DataLocks, []string{"lock_mode", "lock_status", "engine_transaction_id"}},
	{InnoDBLocks, []string{"lock_id", "lock_trx_id", "lock_mode", "lock_table"}},
	{InnoDBTrx, []string{"trx_id", "trx_state"}},
	{InnoDBTrx, []string{"trx_state", "trx_mysql_thread_id"}},
	{MetadataLockInfo, []string{"thread_id", "lock_mode", "lock_type", "table_name"}},
	{Threads, []string{"thread_id", "processlist_id"}},
	{Processlist, []string{"id", "command", "time", "state"}},
	{Processlist, []string{"id", "state", "info"}},
	// sys.processlist and sys.session.
	{Processlist, []string{"thd_id", "conn_id", "command", "time", "state", "current_statement"}},
}

func kindOf(columns []string) Kind {
	for _, form := range forms {
		if !slices.ContainsFunc(form.columns, func(needed string) bool { return !slices.Contains(columns, needed) }) {
			return form.kind
		}
	}
	return ""
}

func isNeeded(kind Kind, column string) bool {
	return slices.ContainsFunc(forms, func(f form) bool { return f.kind == kind && slices.Contains(f.columns, column) })
}

// holdsSQL is true of a column whose values can have any character, and several lines.
func holdsSQL(column string) bool {
	return slices.ContainsFunc(textColumnEnds, func(end string) bool { return strings.HasSuffix(column, end) })
}

var textColumnEnds = []string{"info", "_query", "_statement", "info_binary", "lock_data", "_text"}

// What a column of ids or counts may have. With anything else in it, the row's cells are out of place.
var (
	wholeNumber = regexp.MustCompile(`^-?\d*$`)
	// Before 5.6, a transaction's id is hexadecimal.
	trxID  = regexp.MustCompile(`^[0-9A-F]*$`)
	lockID = regexp.MustCompile(`^[0-9A-F:.…]*$`)
)

// formOfValues is nil for a column of names or of text.
func formOfValues(column string) *regexp.Regexp {
	endsIn := func(ends ...string) bool {
		return slices.ContainsFunc(ends, func(end string) bool { return strings.HasSuffix(column, end) })
	}
	switch {
	case endsIn("lock_id"):
		return lockID
	case endsIn("trx_id", "transaction_id"):
		return trxID
	case endsIn("thread_id", "_pid", "_thread", "_rows_locked", "_rows_modified", "_secs"), slices.Contains(numberColumns, column):
		return wholeNumber
	}
	return nil
}

var numberColumns = []string{"id", "time", "conn_id", "thd_id", "session_id", "processlist_id", "processlist_time", "deadlock_id", "trx_holding_lock"}

// Table is a statement's result. Its columns are in lower case, and NULL is empty.
type Table struct {
	Kind    Kind
	Columns []string
	Rows    [][]string
	// Partial is set where rows are seen to be missing, or could not be read.
	Partial bool
	// headless is set where the rows came with no heading.
	headless bool
	bytes    int
	// forms are those of each column's values.
	forms []*regexp.Regexp
}

func (t *Table) fits(row []string) bool {
	if t.forms == nil {
		for _, column := range t.Columns {
			t.forms = append(t.forms, formOfValues(column))
		}
	}
	for i, form := range t.forms {
		if cell := strings.TrimSpace(row[i]); form != nil && cell != "NULL" && !form.MatchString(cell) {
			return false
		}
	}
	return true
}

// add refuses a row that does not fit.
func (t *Table) add(row []string) bool {
	if !t.fits(row) {
		return false
	}
	for i, cell := range row {
		switch column := t.Columns[i]; {
		case cell == "NULL", t.forms[i] == lockID && strings.ContainsAny(cell, ".…"): // one that was shortened by hand joins nothing
			row[i] = ""
		case strings.HasSuffix(column, "_query") && strings.TrimSpace(cell) == "": // only NULL says that nothing runs
			row[i] = "..."
		}
		const perCell = 16
		t.bytes += len(cell) + perCell
	}
	t.Rows = append(t.Rows, row)
	return true
}

func (t *Table) isBlanked(column string) bool {
	at := slices.Index(t.Columns, column)
	return at >= 0 && !slices.ContainsFunc(t.Rows, func(row []string) bool { return strings.TrimSpace(row[at]) != "" })
}

// hidesStates is true where the column that would show a wait has been blanked. Only an idle connection has no state.
func (t *Table) hidesStates() bool {
	runs := slices.ContainsFunc(t.Rows, func(row []string) bool { return slices.Contains(row, "Query") })
	return t.isBlanked("trx_state") || t.isBlanked("lock_status") || t.Kind == Processlist && runs && t.isBlanked("state")
}

// hidesIDs is true of a table of waits that no longer says whose they are.
func (t *Table) hidesIDs() bool {
	ids := []string{"requesting_engine_transaction_id", "blocking_engine_transaction_id", "engine_transaction_id", "requesting_trx_id", "blocking_trx_id"}
	isLost := func(column string) bool { return isNeeded(t.Kind, column) && t.isBlanked(column) }
	return slices.ContainsFunc(ids, isLost) || t.Kind == SysTableWaits && t.isBlanked("blocking_pid") && !t.isBlanked("waiting_pid")
}

// IsWaitingState reports whether a thread's state is that of a wait for a lock above InnoDB.
func IsWaitingState(state string) bool {
	return state == "User lock" || strings.HasPrefix(state, "Waiting for ") && (strings.HasSuffix(state, " lock") || strings.HasSuffix(state, " flush"))
}

// trouble ranks the moments of one kind of table: 2 shows a wait, and 1 a write that has taken a second.
func (t *Table) trouble() (rank int) {
	if len(t.Rows) > 0 && t.Kind != Processlist && t.Kind != Threads && !slices.Contains(t.Columns, "trx_state") && !slices.Contains(t.Columns, "lock_status") {
		return 2 // each of its rows is a wait
	}
	link.Rows(t.Columns, t.Rows, func(row link.Row) {
		switch status := row.Text("trx_state") + row.Text("lock_status"); {
		case status == "LOCK WAIT", status == "PENDING", status == "WAITING", IsWaitingState(cmp.Or(row.Text("state"), row.Text("processlist_state"))):
			rank = 2
		case rank == 0 && row.Float("time") >= 1 && sqltext.Parse(row.Text("info"), false).Kind.LocksRows():
			rank = 1
		}
	})
	return rank
}
