package present

import "locktop/internal/reason"

var doctorWords = wording{
	reason.ProxyHides.Code:   "Behind a proxy, each statement may reach another server, and kills are refused.",
	reason.ProcessHides.Code: "InnoDB's transactions, row locks and deadlocks, so nearly every wait.",
	reason.PerformanceSchemaPrivilegeHides.Code: "The holders of locks, which are then inferred, and the statements that they have run. Its" +
		" instruments cannot be checked either.",
	reason.ReplicationHides.Code: "A replica's lag, and the error on which it has stopped.",
	reason.TablePrivilegeHides.Code: "The names of a key's columns, and the tables behind a view. Of two locking statements on one table, the right" +
		" one is then a guess, unless it was seen to wait. The grant shows no rows.",
	reason.KillPrivilegeHides.Code: "Nothing, but a kill of another account's connection is refused.",
	reason.MetadataLocksHide.Code: "Who holds a metadata lock, LOCK TABLES or the global read lock. Behind an ALTER, the holder is then one of" +
		" several guesses.",
	reason.ThreadInstancesHide.Code: "All that performance_schema would show of the connections for which it had no room.",
	reason.CountersHide.Code:        "The counts of deadlocks and timeouts, or the purge backlog.",
	reason.DeadlockLogHides.Code: "Each deadlock that the next one replaces before a reading. With the fix, the error log has them all, and locktop" +
		" deadlock reads it.",
	reason.HistoryHides.Code:           "What a holder has run. Its locking statement is then known only if locktop saw it wait, and where its time went is not.",
	reason.PerformanceSchemaHides.Code: "Each client's program and process, and all that the checks of statements below need.",
	reason.TimersHide.Code:             "When each statement ran, so the timed transaction and the order of a deadlock's steps.",
	reason.StoredCodeHides.Code:        "The procedure, function, trigger or event that took a lock.",
	reason.HistoryLengthHides.Code: "A transaction's earlier statements. A savepoint counts as one, and a prepared statement as up to three. So an" +
		" ORM's locking statement has often gone, unless locktop saw it wait.",
	reason.TextLengthHides.Code: "The end of a long statement, with its table, its locking clause and its trailing tags, unless locktop saw it run.",
	reason.PreparedTextHides.Code: "The text of the binary prepared statements that clients send, unless locktop saw them wait. Before MySQL 9 the" +
		" history has none.",
	reason.SendPlainText.Code: "Have the driver send plain text: interpolateParams=true in Go, PDO::ATTR_EMULATE_PREPARES in PHP," +
		" useServerPrepStmts=false in JDBC.",
	reason.TagsHide.Code: "The file, route or job that a statement comes from. None of the statements that the server shows now has such tags.",
	reason.AddTags.Code: "Have the application add sqlcommenter's or marginalia's comments. The manual's page on origins has the lines for Rails," +
		" Django, Laravel and GORM.",
	reason.SummariesHide.Code:   "a transaction's earlier statements, and so the one that took the lock",
	reason.GlobalKillHides.Code: "nothing, but a kill works only on the node that locktop has reached",
	reason.LongHistoryHides.Code: "All but the last ten statements of a transaction, and so often the one that took the lock, and a " +
		"deadlock's steps.",
}
