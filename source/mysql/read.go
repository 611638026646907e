package mysql

import (
	"context"
	"time"

	"locktop/internal/link"
	"locktop/model"
	"locktop/source/internal/fact"
	"locktop/source/internal/live"
	"locktop/source/mysql/internal/facts"
)

// reader sends one reading's statements. It decides nothing.
type reader struct {
	ctx   context.Context
	conn  *link.Conn
	facts *facts.Facts
	// prove makes innodb_trx show that it was filled for this reading.
	prove bool
	// deadline is the end of the reading's budget.
	deadline time.Time
}

func (r reader) outOfTime() bool { return time.Now().After(r.deadline) }

// read answers a need, or as much of it as one statement can.
func (r reader) read(need fact.Need) {
	switch f, keys := r.facts, need.Keys; need.Table {
	case f.GlobalStatus.Name:
		r.globalStatus()
	case f.Metrics.Name:
		r.metrics()
	case f.Instruments.Name:
		r.instruments()
	case f.DeadlockErrors.Name:
		fill(r, &f.DeadlockErrors, fact.All, func(row link.Row) int64 { return row.Int("raised") },
			"SELECT sum_error_raised AS raised FROM performance_schema.events_errors_summary_global_by_error WHERE error_number = 1213")
	case f.Threads.Name:
		r.threads(keys)
	case f.Processlist.Name:
		r.processlist(keys)
	case f.Stages.Name:
		each(keys, r.stage)
	case f.Programs.Name:
		r.programs(keys)
	case f.History.Name:
		r.statements(&f.History, keys)
	case f.LongHistory.Name:
		r.longHistory(keys)
	case f.LongHistoryByText.Name:
		r.longHistoryByText(keys)
	case f.Current.Name:
		r.statements(&f.Current, keys)
	case f.StillRunning.Name:
		r.statements(&f.StillRunning, keys)
	case f.PreparedStatements.Name:
		r.preparedStatements(keys)
	case f.Failures.Name:
		r.failures(keys)
	case f.Kills.Name:
		events, err := r.events(shortHistory+"(event_name = 'statement/sql/kill' AND mysql_errno = 0 OR mysql_errno = 1317)", nil)
		f.Kills.Put(fact.All, events, err)
	case f.Lockers.Name:
		r.lockers()
	case f.InnoDBStatus.Name:
		r.innoDBStatus(keys[0])
	case f.InnoDBTrx.Name:
		r.innoDBTrx(keys[0])
	case f.LockWaits.Name:
		r.lockWaits(keys)
	case f.ThreadLockWaits.Name:
		r.probe(&f.ThreadLockWaits, "requesting_thread_id", keys, func(e facts.Edge) string { return e.RequestThread })
	case f.Locks.Name:
		r.locks(keys)
	case f.TrxLocks.Name:
		r.trxLocks(keys[0])
	case f.XARecover.Name:
		r.xaRecover()
	case f.MetadataLocks.Name:
		r.metadataLocks()
	case f.MetadataLockInfo.Name:
		r.metadataLockInfo()
	case f.TableHandles.Name:
		r.tableHandles()
	case f.OpenTables.Name:
		r.openTables()
	case f.NamedLocks.Name:
		each(keys, r.namedLock)
	case f.Columns.Name:
		each(keys, r.columns)
	case f.ForeignKeys.Name:
		r.foreignKeys()
	case f.Views.Name:
		each(keys, r.view)
	case f.BaseTables.Name:
		r.baseTables(keys)
	case f.ReplicaStatus.Name:
		r.replicaStatus()
	case f.Member.Name:
		r.member()
	case f.Appliers.Name:
		r.appliers()
	case f.Settings.Name:
		r.settings()
	case f.Grants.Name:
		grants, err := readGrants(r.ctx, r.conn)
		f.Grants.Put(fact.All, grants, err)
	case f.LatelyRun.Name:
		r.latelyRun()
	default:
		panic("unread: " + need.Table)
	}
}

func each(keys []string, read func(key string)) {
	for _, key := range keys {
		read(key)
	}
}

// fill files a statement's rows under one key.
func fill[Row any](r reader, table *fact.Table[Row], key string, scan func(link.Row) Row, statement string, args ...any) {
	rows, err := live.Rows(r.ctx, r.conn, scan, statement, args...)
	table.Put(key, rows, err)
}

func column(name string) func(link.Row) string {
	return func(row link.Row) string { return row.Text(name) }
}

func (r reader) isMariaDB() bool { return r.conn.Flavor == model.MariaDB }

// scanVariable gives a switch that is on the value 1.
func scanVariable(row link.Row) facts.Variable {
	v := facts.Variable{Name: row.Text("variable_name"), Value: row.Int("value")}
	if row.Text("value") == "ON" || row.Text("value") == "YES" {
		v.Value = 1
	}
	return v
}

func (r reader) globalStatus() {
	fill(r, &r.facts.GlobalStatus, fact.All, scanVariable, `SHOW GLOBAL STATUS WHERE Variable_name IN ('Threads_connected', 'Performance_schema_thread_instances_lost', 'Com_lock_tables',
		'Questions', 'Uptime', 'Com_backup', 'Com_kill', 'Handler_rollback', 'Max_execution_time_exceeded', 'Max_statement_time_exceeded',
		'Innodb_row_lock_current_waits', 'Innodb_row_lock_waits', 'Innodb_row_lock_time')`)
}

func (r reader) metrics() {
	fill(r, &r.facts.Metrics, fact.All, func(row link.Row) facts.Metric {
		return facts.Metric{
			Name: row.Text("name"), Count: row.Int("count"),
			Disabled:       row.Text("status") == "disabled" || row.Text("enabled") == "0", // MySQL's column, and MariaDB's
			MaxConnections: int(row.Int("max_connections")), StatusOutputLocks: row.Int("output_locks") == 1,
		}
	}, `SELECT m.*, @@max_connections AS max_connections, @@innodb_status_output_locks AS output_locks
		FROM information_schema.innodb_metrics m WHERE name IN ('lock_deadlocks', 'lock_timeouts', 'lock_row_lock_waits', 'trx_rseg_history_len')`)
}

// instruments takes a failure for "off": the notices say how to turn them on.
func (r reader) instruments() {
	var on facts.Instruments
	if r.facts.Server.PerformanceSchema {
		_ = r.conn.Each(r.ctx, `SELECT (SELECT enabled FROM performance_schema.setup_instruments WHERE name = ?) AS metadata,
			(SELECT MAX(enabled = 'NO') FROM performance_schema.setup_consumers WHERE name IN ('global_instrumentation',
			'thread_instrumentation', 'events_statements_current', 'events_statements_history')) AS history_off,
			(SELECT enabled FROM performance_schema.setup_consumers WHERE name = ?) AS long_history,
			@@performance_schema_events_statements_history_long_size AS long_size`, func(row link.Row) {
			on.Metadata, on.History = row.Text("metadata") == "YES", row.Text("history_off") == "0"
			on.LongHistory, on.LongHistorySize = on.History && row.Text("long_history") == "YES", row.Int("long_size")
		}, facts.MetadataInstrument, facts.LongHistoryConsumer)
	}
	if r.isMariaDB() {
		_ = r.conn.Each(r.ctx, "SELECT 1 FROM information_schema.plugins WHERE plugin_name = 'METADATA_LOCK_INFO' AND plugin_status = 'ACTIVE'",
			func(link.Row) { on.Plugin = true })
	}
	r.facts.Instruments.Put(fact.All, []facts.Instruments{on}, nil)
}
