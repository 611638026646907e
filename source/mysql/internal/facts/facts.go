// Package facts is what an InnoDB server said during one reading, as typed rows.
package facts

import (
	"hash/crc32"
	"reflect"
	"strconv"
	"strings"
	"time"

	"locktop/internal/innodb"
	"locktop/model"
	"locktop/source/internal/fact"
)

// Facts has a table for each statement that a reading can send. A table is
// read whole unless its comment names its key.
type Facts struct {
	Server  Server
	TakenAt time.Time

	GlobalStatus fact.Table[Variable]
	Metrics      fact.Table[Metric]
	Instruments  fact.Table[Instruments]
	// DeadlockErrors counts each 1213 that the server has raised, from MySQL 8.
	DeadlockErrors fact.Table[int64]

	// Threads is whole, or by connection.
	Threads fact.Table[Thread]
	// Processlist is whole, or by connection. By connection it is a later look, with the whole statement.
	Processlist fact.Table[Thread]
	// Stages is by connection, and has a row for a DDL that tells how far it is.
	Stages fact.Table[Stage]
	// Programs is by connection.
	Programs fact.Table[Program]
	// History, Current and PreparedStatements are by thread.
	History            fact.Table[Event]
	Current            fact.Table[Event]
	PreparedStatements fact.Table[Event]
	// LongHistory is by SpanKey, and LongHistoryByText by TextKey.
	LongHistory, LongHistoryByText fact.Table[Event]
	// StillRunning is Current once more, after the processlist has been read by connection.
	StillRunning fact.Table[Event]
	// Failures are the statements in the history that gave up on a lock: all, or by thread.
	Failures fact.Table[Event]
	// Kills are the KILL statements in the history, and those that one has cancelled.
	Kills fact.Table[Event]
	// Lockers lists the threads whose history has a lock that no transaction shows.
	Lockers fact.Table[string]

	// InnoDBStatus and InnoDBTrx are by attempt, counted from 0.
	InnoDBStatus fact.Table[innodb.Status]
	InnoDBTrx    fact.Table[Trx]
	// LockWaits is whole, or by the waiter: its lock id before MySQL 8, and then its transaction.
	LockWaits fact.Table[Edge]
	// ThreadLockWaits is by the waiter's thread.
	ThreadLockWaits fact.Table[Edge]
	// Locks is whole before MySQL 8, and then by lock id.
	Locks fact.Table[Lock]
	// TrxLocks is by transaction.
	TrxLocks  fact.Table[LockCount]
	XARecover fact.Table[model.Value]

	MetadataLocks fact.Table[MetadataLock]
	// MetadataLockInfo is MariaDB's plugin, which lists only granted locks.
	MetadataLockInfo fact.Table[MetadataLock]
	TableHandles     fact.Table[TableHandle]
	OpenTables       fact.Table[OpenTable]
	// NamedLocks is by name, and has the holder's connection.
	NamedLocks fact.Table[string]

	// Columns is by TableKey. A column has a row of its own, and one for each index that it is in.
	Columns     fact.Table[IndexColumn]
	ForeignKeys fact.Table[ForeignKey]
	// Views is by schema.table, and has the definition.
	Views fact.Table[string]
	// BaseTables is by schema.table, and has a row for a table that is no view.
	BaseTables fact.Table[string]

	ReplicaStatus fact.Table[Channel]
	Appliers      fact.Table[Applier]
	// Member is the server's own role in Group Replication.
	Member fact.Table[string]

	// Settings are the variables, counters and instruments that decide what can be seen.
	Settings fact.Table[Variable]
	// Grants has the account's lines of SHOW GRANTS.
	Grants fact.Table[Grant]
	// LatelyRun is a few hundred statements of the other connections.
	LatelyRun fact.Table[string]
}

// New returns facts of which none has been read.
func New(server Server, takenAt time.Time) *Facts {
	f := &Facts{Server: server, TakenAt: takenAt}
	f.GlobalStatus.Name = "the global status"
	f.Metrics.Name = "innodb_metrics"
	f.Instruments.Name = "setup_instruments"
	f.DeadlockErrors.Name = "the summary of errors"
	f.Threads.Name = "threads"
	f.Processlist.Name = "the processlist"
	f.Member.Name = "replication_group_members"
	f.Stages.Name = "events_stages_current"
	f.Programs.Name = "session_connect_attrs"
	f.History.Name = "events_statements_history"
	f.LongHistory.Name = LongHistoryConsumer
	f.LongHistoryByText.Name = "a statement in the long history"
	f.Current.Name = "events_statements_current"
	f.StillRunning.Name = "a running statement"
	f.PreparedStatements.Name = "prepared_statements_instances"
	f.Kills.Name = "the history of kills"
	f.Lockers.Name = "the history of explicit locks"
	f.InnoDBStatus.Name = "InnoDB's status"
	f.InnoDBTrx.Name = "innodb_trx"
	f.LockWaits.Name = "the table of lock waits"
	f.ThreadLockWaits.Name = "a thread's lock waits"
	f.Locks.Name = "the table of locks"
	f.TrxLocks.Name = "a transaction's locks"
	f.XARecover.Name = "XA RECOVER"
	f.MetadataLocks.Name = "metadata_locks"
	f.MetadataLockInfo.Name = "metadata_lock_info"
	f.TableHandles.Name = "table_handles"
	f.OpenTables.Name = "the list of open tables"
	f.NamedLocks.Name = "a named lock's holder"
	f.Columns.Name = "a table's indexes"
	f.ForeignKeys.Name = "the foreign keys"
	f.Views.Name = "a view's definition"
	f.BaseTables.Name = "the list of tables"
	f.Failures.Name = "the history of timeouts"
	f.ReplicaStatus.Name = "the replica's status"
	f.Appliers.Name = "the appliers' status"
	f.Settings.Name = "the server's settings"
	f.Grants.Name = "the account's grants"
	f.LatelyRun.Name = "the latest statements"
	return f
}

// TableKey names a table in Columns.
func TableKey(schema, table string) string { return schema + "\x00" + table }

// SpanKey names a thread's statements up to one of its events.
func SpanKey(thread string, until int64) string { return thread + " " + strconv.FormatInt(until, 10) }

// SpanOf takes a SpanKey apart.
func SpanOf(key string) (thread string, until int64) {
	thread, event, _ := strings.Cut(key, " ")
	until, _ = strconv.ParseInt(event, 10, 64) // SpanKey wrote it
	return thread, until
}

// ComparedText is how many bytes of a statement every table and report keeps.
const ComparedText = 200

// TextKey is a checksum of those.
func TextKey(statement string) string {
	return strconv.FormatUint(uint64(crc32.ChecksumIEEE([]byte(statement[:min(len(statement), ComparedText)]))), 10)
}

// Server is what the connection learnt when it opened.
type Server struct {
	model.Server
	Features
	Grantee string
	// Connection is the reading's own, and Own is all of locktop's.
	Connection string
	Own        []string
	// Thread is the reading's own in performance_schema, where an earlier reading has shown that.
	Thread                   string `json:",omitempty"`
	Proxy                    string
	PerformanceSchema        bool
	LowerCaseNames           bool
	Galera, GroupReplication bool
}

// Features is all that differs between the releases, beside their flavor.
type Features struct {
	// DataLocks is set where performance_schema lists InnoDB's locks: from MySQL 8.
	DataLocks bool
	// CopiesOnline is set where an ALTER that copies a table lets writes go on: from MariaDB 11.2.
	CopiesOnline bool `json:",omitempty"`
	// CheapTrx is set where innodb_trx does not work out every wait edge.
	CheapTrx bool
	// CheapLocks is set where one row of data_locks does not cost a scan of all.
	CheapLocks bool
	// RowWaitsTimed is set where a statement's LOCK_TIME has its waits for rows.
	RowWaitsTimed bool
	// KeepsPreparedText is set where the history has the text of a binary prepared statement.
	KeepsPreparedText bool
}

// Withhold answers a need with a failure, whichever table it is for.
func (f *Facts) Withhold(need fact.Need) {
	for _, field := range reflect.ValueOf(f).Elem().Fields() {
		if table, isTable := field.Addr().Interface().(interface{ Withhold(fact.Need) }); isTable {
			table.Withhold(need)
		}
	}
}

// Stage is the share of its work that a DDL has done, in so many seconds, or in 0 where they are not timed.
type Stage struct{ Done, Seconds float64 }
