package paste

import (
	"slices"
	"strings"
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
	InnoDBStatus     Kind = "innodb-status"
	DeadlockReport   Kind = "deadlock"
	ApplicationError Kind = "error"
)

// forms know a table by columns without which it is of no use. The first that fits counts.
var forms = []struct {
	kind    Kind
	columns []string
}{
	{SysTableWaits, []string{"object_name", "waiting_pid", "blocking_pid", "waiting_lock_type", "blocking_lock_type"}},
	{SysLockWaits, []string{"waiting_pid", "blocking_pid", "waiting_query"}},
	// The join of the server's manual.
	{SysLockWaits, []string{"waiting_thread", "blocking_thread", "waiting_query"}},
	{DataLockWaits, []string{"requesting_engine_transaction_id", "blocking_engine_transaction_id"}},
	{InnoDBLockWaits, []string{"requesting_trx_id", "requested_lock_id", "blocking_trx_id"}},
	{MetadataLocks, []string{"object_name", "lock_type", "lock_status", "owner_thread_id"}},
	{DataLocks, []string{"object_name", "lock_mode", "lock_status", "lock_data", "engine_transaction_id"}},
	{InnoDBLocks, []string{"lock_id", "lock_trx_id", "lock_mode", "lock_table"}},
	{InnoDBTrx, []string{"trx_id", "trx_state", "trx_mysql_thread_id"}},
	{MetadataLockInfo, []string{"thread_id", "lock_mode", "lock_type", "table_name"}},
	{Threads, []string{"thread_id", "processlist_id"}},
	{Processlist, []string{"id", "command", "time", "state", "info"}},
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

// holdsSQL is true of a column whose values can have any character, and several lines.
func holdsSQL(column string) bool {
	return strings.HasSuffix(column, "info") || strings.HasSuffix(column, "_query") || strings.HasSuffix(column, "_statement") || column == "info_binary" || column == "lock_data"
}

// Table is a statement's result. Its columns are in lower case, and NULL is empty.
type Table struct {
	Kind    Kind
	Columns []string
	Rows    [][]string
	bytes   int
}

func (t *Table) add(row []string) {
	for i, cell := range row {
		if cell == "NULL" {
			row[i] = ""
		}
		const perCell = 16
		t.bytes += len(cell) + perCell
	}
	t.Rows = append(t.Rows, row)
}

func (t *Table) showsWait() bool {
	telling := slices.IndexFunc(t.Columns, func(column string) bool {
		return slices.Contains([]string{"state", "processlist_state", "trx_state", "lock_status"}, column)
	})
	return slices.ContainsFunc(t.Rows, func(row []string) bool {
		if telling < 0 {
			return true
		}
		state := strings.ToLower(row[telling])
		return state == "pending" || state == "lock wait" || state == "waiting" || strings.HasPrefix(state, "waiting for table") || strings.HasSuffix(state, " lock")
	})
}
