package remedy

// For a transaction that keeps its locks too long.
var (
	CommitAlways    = define("Commit on every code path, and move remote calls and user input out of the transaction.")
	MoveWorkOut     = define("Move the work between the lock and its COMMIT out of the transaction.")
	LockLast        = define("Run the %s last in its transaction, just before the COMMIT.")
	Batches         = define("Change rows in batches of a few thousand, and commit each.")
	ShortPieces     = define("Split the work into short transactions that each commit.")
	ShortStatement  = define("The statement itself holds the lock: make it faster, or work in smaller batches.")
	OneConnection   = define("Run both statements on one connection, or commit the first before the second begins.")
	RollBackOnError = define("Roll back when a statement fails: an error undoes that statement alone, and the locks stay.")
	RecoverXA       = define("Make the transaction manager recover its prepared branches after a crash.")
	TiDBIdleTimeout = define("From 7.6, tidb_idle_transaction_timeout ends such a transaction by itself.")
	TiDBLockTTL     = define("A lower performance.max-txn-ttl lets others clear its locks sooner.")
)

// For a row that many want.
var (
	SplitRow       = define("Too many want that row: split it into several, or batch the changes.")
	OneUpdate      = define("In place of the locking read and its write, run one UPDATE of %s that tests the value in its WHERE, just before the COMMIT.")
	NoWait         = define("NOWAIT on the read lets callers fail at once instead of queueing.")
	OwnTransaction = define("If that row of %s only hands out ids, take the id in a transaction of its own, and commit that before the work begins. A rollback then leaves a gap in the numbers.")
	SkipLocked     = define("If any job will do, end the SELECT with FOR UPDATE SKIP LOCKED, so that each worker takes a free one.")
	SelectToClaim  = define("Pick the jobs with SELECT ... FROM %s ... FOR UPDATE SKIP LOCKED, with the same WHERE, ORDER BY and LIMIT, and then update those by primary key.")
	ClaimAlone     = define("Mark the job as taken in a transaction of its own, and commit that before the work begins.")
)

// For a lock that covers more than its statement needs.
var (
	AddIndex    = define("Add the index that it lacks: %s")
	StillScans  = define("It wants so much of the table that the optimizer may scan all the same. If so, find the primary keys with a plain SELECT, and change each row by its key.")
	EnableIndex = define("Let the optimizer use that index again: %s")
	CheckIndex  = define("It needs an index on (%s). Whether there is one is not known: SHOW INDEX and EXPLAIN will tell.")
	QuoteValue  = define("Write the value for %s in quotes, or bind it as a string.")
	Escape      = define(`If the underscore is meant as itself, write it as \_ in the pattern for %s.`)
	SelectFirst = define("Find the primary keys with a plain SELECT, which locks nothing, and then lock or change each row by its key.")
	LockOf      = define("Write %s in place of %s, unless the transaction needs that row to stay as it was read.")
	ReadApart   = define("Read %s with a plain SELECT of its own, and leave it out of the locking statement, unless the transaction needs those rows to stay as they were read.")
	LowerLevel  = define("Lower the isolation, so that a plain SELECT locks nothing. Each write then needs a unique key or its own WHERE to guard it: SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ;")
	NoGapLocks  = define("Use READ COMMITTED, which takes almost no gap locks. Only a unique key then stops a duplicate, and binlog_format must not be STATEMENT: SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED;")
	CopyFreely  = define("The copy locks nothing of its source under READ COMMITTED, which works unless binlog_format is STATEMENT: SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED;")
	SplitParent = define("Keep the often changed columns of %s in a table that no foreign key refers to.")
	NoTrigger   = define("Move the change of %s out of the trigger, into a short transaction of its own.")
)

// For a lock on a table or on the server.
var (
	ShortTimeout = define("Give the %s a short timeout, and retry it until it gets through: SET SESSION lock_wait_timeout = 1;")
	UnlockSooner = define("Unlock as soon as the files are copied.")
	AvoidQueries = define("Run the %s when no long query is running.")
	NoLockTables = define("Use a transaction in place of LOCK TABLES, so that it locks only its own rows.")
	UseInnoDB    = define("Move the table to InnoDB, which locks rows instead: %s")
	Interleave   = define("Set innodb_autoinc_lock_mode=2, which needs a restart and row-based binary logging.")
	ReleaseName  = define("Release the lock as soon as the work is done, on every code path: COMMIT does not, and a pooled connection keeps it.")
)

// For backup and migration tools.
var (
	Snapshot      = define("Dump InnoDB tables with %s --single-transaction, and without an option that locks or flushes tables.")
	AfterBackup   = define("Run DDL outside the backup's hours. locktop holders tells whether a backup is in the way.")
	BackUpReplica = define("Take the backup from a replica.")
	QueryGuard    = define("Give mydumper --long-query-guard 5, so that it gives up instead of flushing behind a query that has run for longer.")
	PerconaLimit  = define("Give pt-online-schema-change --set-vars lock_wait_timeout=1, so that it steps back after a second and tries again.")
	QuietCutOver  = define("Cut over at a quiet time: gh-ost waits for that with --postpone-cut-over-flag-file.")
)

// For replication.
var (
	MoreReplicas  = define("Keep more semi-synchronous replicas than a commit waits for, and a timeout that the application can bear.")
	MoreAppliers  = define("Keep transactions small, and give the slowest node more wsrep_slave_threads.")
	RollingDDL    = define("Change large tables with pt-online-schema-change, or node by node with wsrep_OSU_method=RSU.")
	KeepMajority  = define("Keep a majority reachable, and use group_replication_consistency=AFTER only where it is needed.")
	SmallOnSource = define("Keep transactions on the source small, and give every table a primary key.")
	QuietReplica  = define("Keep locking reads and long transactions off the replica.")
	OneWriter     = define("There is no cycle, so no lock order helps. Send all writes of those rows to one node, and retry.")
)

// For deadlocks.
var (
	TableOrder    = define("Lock %s in the same order in every transaction.")
	RowOrder      = define("Lock the rows of %s in the same order in every transaction, such as by ascending primary key.")
	SortBatch     = define("Sort the rows that each transaction writes to %s by the key of the index %s, before it sends them.")
	ByPrimaryKey  = define("Look up the primary keys with a plain SELECT first, and then lock and change the rows of %s by primary key.")
	LockFirst     = define("Take the exclusive lock first: read the row of %s with FOR UPDATE, and not with a shared lock.")
	ReadShared    = define("After an INSERT has failed on a duplicate, read the row back with LOCK IN SHARE MODE, and not FOR UPDATE. To change it, use INSERT ... ON DUPLICATE KEY UPDATE from the start.")
	ParentsFirst  = define("Lock the rows of %s first, with FOR UPDATE and in one order, and only then write their children.")
	TakeTurns     = define("Have the writers of %s take turns: each first locks a row that they share, such as the parent, with FOR UPDATE.")
	UniqueKey     = define("Give %s a unique key on the columns that the subquery tests, and send a plain INSERT: error 1062 then says that the row is there.")
	UpdateInstead = define("Replace the DELETE and the INSERT with one UPDATE of %s. An upsert after the DELETE can deadlock as before.")
	ShorterChains = define("This may be no true cycle. Cut the number of transactions that wait for one another, and retry.")
	Retry         = define("Retry the whole transaction on error 1213. No change is advised, since the cause is not known.")
)
