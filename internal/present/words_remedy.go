package present

import "locktop/internal/remedy"

// Where a remedy gives up a guarantee, it says which, and what guards it instead. These are shared by several.
const (
	resumable = " That gives up atomicity, so have each batch skip the rows that are done, and the job can run again if it stops halfway."
	recheck   = " Then lock or change each row by its key and the same WHERE again, and skip one that no longer matches: it can change in between." +
		" Run that SELECT before the transaction or at READ COMMITTED, or an old snapshot hides newer rows from it."
	unguarded = " The rows that are only read can then change before the COMMIT. If that would make the write wrong, lock them first, with FOR UPDATE."
)

var remedyWords = wording{
	remedy.CommitAlways.Code: "End the transaction on every code path: commit on success, and roll back on failure. Move remote calls and user input out of it." +
		" A row can then change in between, so repeat what was read in the WHERE of its UPDATE.",
	remedy.MoveWorkOut.Code: "Move the work between the lock and its COMMIT out of the transaction." +
		" That is not atomic: commit first, and undo the write if the work fails. Later writes must repeat what was read in the WHERE.",
	remedy.LockLast.Code: "Run the {1} last in its transaction, just before the COMMIT, and roll back if it fails, or if a test in its WHERE matches no row." +
		" Its lock then guards nothing before it, so move it only past statements that do not rely on it or write its children.",
	remedy.Batches.Code:        "Change rows in batches of a few thousand, and commit each." + resumable,
	remedy.ShortPieces.Code:    "Split the work into short transactions that each commit. That gives up atomicity, so keep changes that belong together in one.",
	remedy.ShortStatement.Code: "The statement itself holds the lock: make it faster, or work in smaller batches." + resumable,
	remedy.OneConnection.Code: "Run both statements on one connection, or commit the first before the second begins." +
		" A commit between them gives up atomicity, so undo the first if the second fails.",
	remedy.RollBackOnError.Code: "Roll back when a statement fails: an error undoes that statement alone, and the locks stay. To try again, begin from the start.",
	remedy.RecoverXA.Code:       "Make the transaction manager recover its prepared branches after a crash.",
	remedy.TiDBIdleTimeout.Code: "From 7.6, tidb_idle_transaction_timeout rolls such a transaction back by itself.",
	remedy.TiDBLockTTL.Code:     "A lower performance.max-txn-ttl lets others clear its locks sooner, but any longer transaction can then fail to commit.",
	remedy.SplitRow.Code: "Too many want that row. If it is a counter, split it into several, and read their sum." +
		" No single row then has the total, so share out any limit among them, and test it in the WHERE of each UPDATE.",
	remedy.OneUpdate.Code: "In place of the locking read and its write, run one UPDATE of {1} that tests the value in its WHERE, just before the COMMIT." +
		" Roll back if it matches no row. Keep the read if other statements need its value or its lock.",
	remedy.NoWait.Code: "NOWAIT on the read lets callers fail at once instead of queueing; they must then roll back.",
	remedy.OwnTransaction.Code: "If that row of {1} only hands out ids, raise it and read it in a transaction of its own, and commit that before the work begins." +
		" A rollback then leaves a gap in the numbers, and they no longer commit in order.",
	remedy.SkipLocked.Code: "If any job will do, end the SELECT with FOR UPDATE SKIP LOCKED, so that each worker takes a free one." +
		" Mark it in the same transaction. Jobs then no longer run in strict order.",
	remedy.SelectToClaim.Code: "In one transaction, pick the jobs with SELECT ... FROM {1} ... FOR UPDATE SKIP LOCKED, with the same WHERE, ORDER BY and LIMIT," +
		" and then update those by primary key. Jobs then no longer run in strict order.",
	remedy.ClaimAlone.Code: "Read the job FOR UPDATE and mark it as taken in a transaction of its own, and commit that before the work begins." +
		" No rollback then frees the job of a worker that dies, so note when it was taken, and free it once it is overdue." +
		" A slow worker's job can then run twice, so make it safe to repeat.",
	remedy.AddIndex.Code:    "Add the index that it lacks: {1}",
	remedy.StillScans.Code:  "It wants so much of the table that the optimizer may scan all the same. If so, find the primary keys with a plain SELECT." + recheck,
	remedy.EnableIndex.Code: "Let the optimizer use that index again: {1}",
	remedy.CheckIndex.Code:  "It needs an index on ({1}). Whether there is one is not known: SHOW INDEX and EXPLAIN will tell.",
	remedy.QuoteValue.Code:  "Write the value for {1} in quotes, or bind it as a string. It then matches that spelling alone, so first mend any with leading zeros or spaces.",
	remedy.Escape.Code:      `If the underscore is meant as itself, write it as \_ in the pattern for {1}.`,
	remedy.SelectFirst.Code: "Find the primary keys with a plain SELECT, which locks nothing." + recheck,
	remedy.LockOf.Code:      "Write {1} in place of {2}." + unguarded,
	remedy.ReadApart.Code:   "Read {1} with a plain SELECT of its own, and leave it out of the locking statement." + unguarded,
	remedy.LowerLevel.Code: "Lower the isolation, so that a plain SELECT locks nothing. What it has read can then change, so each write needs a unique key," +
		" its own WHERE or a read FOR UPDATE to guard it: SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ;",
	remedy.NoGapLocks.Code: "Use READ COMMITTED, which takes almost no gap locks. That gives up the repeatable read: lock what must not change with FOR UPDATE." +
		" Only a unique key then stops a duplicate, and binlog_format must not be STATEMENT: SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED;",
	remedy.CopyFreely.Code: "The copy locks nothing of its source under READ COMMITTED, unless binlog_format is STATEMENT. The source can then change," +
		" so a later DELETE or UPDATE of it must match the copied rows, value for value: SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED;",
	remedy.SplitParent.Code: "Keep the often changed columns of {1} in a table that no foreign key refers to.",
	remedy.NoTrigger.Code: "Move the change of {1} out of the trigger, into a short transaction of its own. That gives up atomicity:" +
		" have the trigger insert a row for the change that is due, and the other transaction lock that row, apply it and delete it.",
	remedy.ShortTimeout.Code:   "Give the {1} a short timeout, and retry it until it gets through. Before it, run: SET SESSION lock_wait_timeout = 1;",
	remedy.CheckMigration.Code: "Check each migration first with locktop holders --sql, which gives a form of it that blocks no writes.",
	remedy.UnlockSooner.Code:   "Unlock as soon as the files are copied.",
	remedy.AvoidQueries.Code:   "Run the {1} when no long query is running.",
	remedy.NoLockTables.Code: "Use a transaction in place of LOCK TABLES, and read with FOR UPDATE whatever it goes on to change. That guards only those rows," +
		" and only in InnoDB. Where the whole table must stand still, have all its writers take turns by GET_LOCK.",
	remedy.UseInnoDB.Code: "Move the table to InnoDB, which locks rows instead. Writes wait while it is copied, and can deadlock afterwards, so retry on error 1213: {1}",
	remedy.Interleave.Code: "Set innodb_autoinc_lock_mode=2, which needs a restart and row-based binary logging." +
		" The ids of one INSERT ... SELECT are then not consecutive, so read them back, and do not count from LAST_INSERT_ID().",
	remedy.ReleaseName.Code: "Release the lock as soon as the work is committed, on every code path: COMMIT does not release it, and a pooled connection keeps it.",
	remedy.Snapshot.Code: "Dump InnoDB tables with {1} --single-transaction, and without an option that locks or flushes tables." +
		" Tables of other engines are then not consistent, and none may be altered meanwhile.",
	remedy.AfterBackup.Code:   "Run DDL outside the backup's hours. locktop holders tells whether a backup is in the way.",
	remedy.BackUpReplica.Code: "Take the backup from a replica. It then lacks what the replica has yet to apply.",
	remedy.QueryGuard.Code:    "Give mydumper --long-query-guard 5, so that it gives up instead of flushing behind a query that has run for longer.",
	remedy.PerconaLimit.Code:  "Give pt-online-schema-change --set-vars lock_wait_timeout=1, so that it steps back after a second and tries again.",
	remedy.QuietCutOver.Code:  "Cut over at a quiet time: gh-ost waits for that with --postpone-cut-over-flag-file.",
	remedy.MoreReplicas.Code: "Keep more semi-synchronous replicas than a commit waits for, and a timeout that the application can bear." +
		" After a timeout, a commit is on no replica.",
	remedy.MoreAppliers.Code: "Keep transactions small, and give the slowest node more wsrep_slave_threads.",
	remedy.RollingDDL.Code: "Change large tables with pt-online-schema-change, or node by node with wsrep_OSU_method=RSU." +
		" The nodes then differ for a while, so the change must suit both the old rows and the new.",
	remedy.KeepMajority.Code: "Keep a majority reachable, and use group_replication_consistency=AFTER only where it is needed." +
		" Without it, a read on another member can miss a commit.",
	remedy.SmallOnSource.Code: "Keep transactions on the source small, and give every table a primary key.",
	remedy.QuietReplica.Code:  "Keep locking reads and long transactions off the replica.",
	remedy.OneWriter.Code:     "There is no cycle, so no lock order helps. Send all writes of those rows to one node, and retry.",
	remedy.TableOrder.Code:    "Lock {1} in the same order in every transaction.",
	remedy.RowOrder.Code:      "Lock all the rows of {1} that a transaction needs first, with FOR UPDATE, and in the same order everywhere: that of {2}.",
	remedy.SortBatch.Code:     "Sort the rows that each transaction writes to {1} by the key of the index {2}, before it sends them. Keep the order of those with one key.",
	remedy.ByPrimaryKey.Code:  "Look up the primary keys of {1} with a plain SELECT first." + recheck,
	remedy.LockFirst.Code:     "Take the exclusive lock first: update the row of {1}, or read it with FOR UPDATE, before any shared read of it or write of its children.",
	remedy.ReadShared.Code:    "After an INSERT has failed on a duplicate, read the row back with LOCK IN SHARE MODE, and not FOR UPDATE. To change it, use INSERT ... ON DUPLICATE KEY UPDATE from the start.",
	remedy.ParentsFirst.Code:  "Update the rows of {1} first, or lock them with FOR UPDATE, in one order, and only then write their children.",
	remedy.TakeTurns.Code:     "Have the writers of {1} take turns: each begins its transaction by locking a row that they share, such as the parent, with FOR UPDATE.",
	remedy.UniqueKey.Code:     "Send a plain INSERT: error 1062 then says that the row is there. Only a unique key stops a duplicate then, so first make sure that {1} has one on ({2}).",
	remedy.PlainInsert.Code:   "Send a plain INSERT: the key {1} of {2} already stops a duplicate, and error 1062 then says that the row is there.",
	remedy.UpdateInstead.Code: "Replace the DELETE and the INSERT with one UPDATE of {1} that sets every column, or with an upsert alone if the row may be missing." +
		" No delete then cascades to its children.",
	remedy.ShorterChains.Code: "This may be no true cycle. Cut the number of transactions that wait for one another, and retry the whole transaction.",
	remedy.Retry.Code:         "Retry the whole transaction on error 1213, from its first read. No change is advised, since the cause is not known.",
}
