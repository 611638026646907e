package present

import "locktop/internal/reason"

var auditWords = wording{
	reason.OnlySlowStatements.Code: "the log has only the slow statements, so its transactions are not whole",
	reason.LogIsSampled.Code:       "the server logged only a sample of the statements, so its transactions are not whole",
	reason.NothingLocks.Code:       "the log has no transaction, and no statement that locks a row",
	reason.LogEverything.Code: "For a whole log, run this on the test server before the application connects:\n  SET GLOBAL " +
		"long_query_time = 0, min_examined_row_limit = 0, log_slow_admin_statements = ON, slow_query_log = ON;\nOn MariaDB and Percona, " +
		"log_slow_rate_limit must be 1.",
	reason.RunsStoredCode.Code:   "the log does not show the statements that it runs",
	reason.TableNotInSchema.Code: "the schema has no table {table}; give a --schema or a server that has it, with an account that may see it",
	reason.LocksEveryRow.Code:    "the {verb} locks every row of {table} as it scans it{1}",
	reason.LocksManyRows.Code:    "one transaction locks {count:row}, most of them in {table}",
	reason.IdlesWithLock.Code:    "a transaction spends {time} outside the database while it holds a lock on {table}",
	reason.SlowWithLock.Code:     "a transaction holds a lock on {table} for {time} between two statements, probably outside the database",
	reason.MayLackKeys.Code: "only the log defines {table}, and it may lack the ALTERs that add its keys; give --schema, or log them " +
		"with log_slow_admin_statements",
}
