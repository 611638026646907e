package tidb

import (
	"time"

	"locktop/model"
	"locktop/source/internal/fact"
)

// The key under which a CLUSTER_ table's local twin is filed. It has only the node that was reached.
const localOnly = "local"

// facts are the cluster's replies to one reading.
type facts struct {
	takenAt time.Time
	server  model.Server
	grantee string
	proxy   string
	// hasMDL is unset before 6.3.
	hasMDL bool
	// warnings are those that came with a table's rows: a node that does not answer makes only a warning.
	warnings map[fact.Name][]string

	processes    fact.Table[process]
	transactions fact.Table[transaction]
	lockWaits    fact.Table[lockWait]
	mdlInfo      fact.Table[mdlInfo]
	jobs         fact.Table[ddlJob]
	// texts is by digest, and tableIDs by schema.table.
	texts       fact.Table[string]
	tableIDs    fact.Table[string]
	deadlockIDs fact.Table[deadlockEdge]
	deadlocks   fact.Table[deadlockEdge]
	errors      fact.Table[errorCount]
	retries     fact.Table[model.Retry]
	gcLifeTime  fact.Table[time.Duration]
}

func newFacts(takenAt time.Time) *facts {
	f := &facts{takenAt: takenAt, warnings: map[fact.Name][]string{}}
	f.processes.Name, f.transactions.Name, f.lockWaits.Name = "processlist", "tidb_trx", "data_lock_waits"
	f.mdlInfo.Name, f.jobs.Name, f.gcLifeTime.Name = "tidb_mdl_info", "tidb_ddl_job", "tidb_gc_life_time"
	f.texts.Name, f.tableIDs.Name = "the statement digests", "the table ids"
	f.deadlockIDs.Name, f.deadlocks.Name = "the deadlock ids", "deadlocks"
	f.errors.Name, f.retries.Name = "client_errors_summary_global", "statements_summary"
	return f
}

type process struct {
	node, id, user, host, db string
	idle                     bool
	time                     model.Interval
	statement, digest        string
	// trx is its transaction's start timestamp, and clock the node's time in Unix seconds.
	trx   string
	clock float64
}

type transaction struct {
	node, id, session, user, db, state string
	// keys counts those that are only locked too.
	keys int64
	// digests are of its first statements.
	digests, tableIDs []string
	listsTables       bool
	// lockingAfter is how long after its start its current lock call began, if it is in one.
	lockingAfter *float64
}

type lockWait struct{ waiter, holder, key, keyInfo string }

// mdlInfo is a DDL job that waits for every node to take up its schema change.
type mdlInfo struct {
	// version is that of the schema, which each step of the job raises.
	job, version string
	tableIDs     []string
}

type ddlJob struct {
	id, schema, table, query string
	// began is the timestamp at which it left the queue of jobs.
	began              string
	state, schemaState int64
}

type deadlockEdge struct {
	node, stamp                             string
	number                                  int64
	retryable                               bool
	waiter, holder, key, keyInfo, statement string
}

type errorCount struct{ number, count int64 }
