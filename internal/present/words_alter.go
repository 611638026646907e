package present

import "locktop/internal/reason"

var alterWords = wording{
	reason.AsksForCopy.Code:       "ALGORITHM=COPY, IGNORE or the server's old_alter_table asks for a copy",
	reason.AsksForLock.Code:       "it asks for LOCK={name}",
	reason.MayCopyOnline.Code:     "from 11.2, MariaDB allows writes during most copies, but not all",
	reason.LocksAllRows.Code:      "it locks every row until it commits",
	reason.OtherEngine.Code:       "the engine {name} cannot be changed while it is written",
	reason.ChecksNewKey.Code:      "a new foreign key is checked against every row",
	reason.ChecksEveryRow.Code:    "a new CHECK is tested on every row",
	reason.MovesRows.Code:         "it moves the rows",
	reason.ClauseNotKnown.Code:    "locktop has no rule for one of its clauses",
	reason.RebuildsSpecial.Code:   "a table with a {name} index cannot be rebuilt while it is written",
	reason.AddsSpecial.Code:       "it adds a {name} index",
	reason.NotStrict.Code:         "it may have to replace the NULLs in a column",
	reason.DropsPrimaryKey.Code:   "it leaves the table without its primary key",
	reason.FillsColumn.Code:       "it works out {column} for every row",
	reason.VirtualWithOthers.Code: "it adds or drops the virtual column {column} beside another change, or among partitions",
	reason.NoSuchColumn.Code:      "the table has no column {column}",
	reason.ChangesType.Code:       "it changes the type of {column}",
	reason.ChangesCharset.Code:    "it changes the character set or collation of {column}",
	reason.GrowsPast255.Code:      "{column} grows past 255 bytes",
	reason.MovesVirtual.Code:      "it moves the virtual column {column}",
	reason.DDLRuns.Code:           "its {verb} of {table} has run for {time}, and the server does not say how far it is",
	reason.DDLIsSoFar.Code:        "its {verb} is {count}% done, with about {time} left",
	reason.FinishOrCancelDDL.Code: "Let it finish, or KILL QUERY {connection}: that loses {time} of work, and leaves {table} as it was.",
	reason.MetadataDeadlock.Code:  "a metadata deadlock with its {verb} of {table}, as when a transaction reads that table and then writes it",
	reason.DDLRanThen.Code:        "that DDL ran at the time, and the server keeps no report of a metadata deadlock",
	reason.UnderLockTables.Code:   "it runs under LOCK TABLES",
	reason.MayLockManyRows.Code:   "nothing in its text bounds the rows that it locks",
}
