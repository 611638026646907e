package model

import (
	"cmp"
	"fmt"

	"locktop/internal/lockmode"
	"locktop/internal/sqltext"
	"locktop/internal/words"
)

func heldByLockTables(w *Wait) bool {
	return !w.Queued && lockmode.Metadata(w.Held).IsLockTables()
}

// wantsReadLock tells a FLUSH or a backup that waits for its lock from a
// writer that waits behind one.
func wantsReadLock(w *Wait) bool { return lockmode.Metadata(w.Lock.Mode) == lockmode.Shared }

func ddlQueue(s suspect) *Finding {
	g, own := s.graph, s.graph.Wait(s.ID)
	if own == nil || s.running().Kind != sqltext.DDL {
		return nil
	}
	behind := s.first(func(w *Wait) bool { return w.Lock.Kind == KindMetadata })
	if behind == nil || s.Role != Client && s.Role != Job {
		return nil
	}
	holder := cmp.Or(words.List(own.Blockers), "the holder")
	if own.Inferred() && len(own.Blockers) > 1 {
		holder = "whichever of " + holder + " holds it"
	}
	cancel := fmt.Sprintf("the query of %s), which frees %d", s.ID, g.FreesByCancel(s.ID))
	if behind.Queued && len(behind.Blockers) > 1 {
		cancel = fmt.Sprintf("the queries of %s), which together free %d", words.List(behind.Blockers), g.Blocked(s.ID))
	}
	return &Finding{
		Summary: fmt.Sprintf("%s queued behind %s %s on %s", words.Count(g.Blocked(s.ID), "connection"), s.running().Verb, s.ID, cmp.Or(own.Lock.Object, "a table")),
		Now:     fmt.Sprintf("Cancel the DDL (kill %s, or end %s.", cancel, holder),
		ForGood: ddlAdvice(s.running()),
	}
}

func (s suspect) waiterOfKind(kind sqltext.Kind) *Wait {
	return s.first(func(w *Wait) bool {
		return w.Lock.Kind != KindRow && wantsReadLock(w) && s.graph.Session(w.Waiter).running().Kind == kind
	})
}

func readOnlySwitch(s suspect) *Finding {
	w := s.waiterOfKind(sqltext.SetReadOnly)
	if w == nil {
		return nil
	}
	return &Finding{
		Summary: fmt.Sprintf("%sholds up the switch to read_only by %s, and new writes wait behind that", s.who, w.Waiter),
		Now:     "In a failover, end " + s.ID + ". Otherwise cancel the query of " + w.Waiter + ", and the writers go on.",
		ForGood: "End long writes before a switch, and give it a short lock_wait_timeout.",
	}
}

func flushedTableLock(s suspect) *Finding {
	_, w := s.locking(func(h Hold, w *Wait) bool {
		return h.parsed().Kind == sqltext.FlushAndLock || s.Idle && lockmode.Metadata(w.Held) == lockmode.NoWrite
	})
	if w == nil {
		return nil
	}
	return &Finding{
		Summary: fmt.Sprintf("%shas kept %s flushed and locked %s", s.who, cmp.Or(w.Lock.Object, "a table"), s.since()),
		Now:     s.end("run UNLOCK TABLES") + " A kill spoils a copy of its files in progress.",
		ForGood: "Unlock as soon as the files are copied, or copy them on a replica.",
	}
}

func stuckFlush(s suspect) *Finding {
	opened := s.first(func(w *Wait) bool { return w.Lock.Kind == KindFlush })
	flush := s.first(func(w *Wait) bool {
		waitsToFlush := w.Lock.Kind == KindFlush || w.Lock.Kind == KindGlobal && wantsReadLock(w)
		return waitsToFlush && s.graph.Session(w.Waiter).running().Verb == "FLUSH"
	})
	f := &Finding{
		Summary: fmt.Sprintf("%sholds up a FLUSH with a query that has run for %s", s.who, words.Span(s.Seconds)),
		Now:     "End the query of " + s.ID + ". Killing the FLUSH leaves the readers stuck.",
		ForGood: "Keep long queries away from backups. Dump InnoDB with --single-transaction and no option that flushes tables.",
	}
	switch {
	case opened == nil && flush == nil:
		return nil
	case s.Idle:
		f.Summary, f.Now = s.who+"holds up a FLUSH with tables that it keeps locked", s.end("run UNLOCK TABLES")
	case opened == nil:
		f.Now = "End the query of " + s.ID + ", or cancel the FLUSH, which has flushed nothing yet."
	case flush == nil:
		f.Summary = fmt.Sprintf("%shas had %s open for %s, since before an ANALYZE, a FLUSH or a DDL told everyone to reopen it",
			s.who, cmp.Or(opened.Lock.Object, "a table"), words.Span(s.Seconds))
		f.Now = "End the query of " + s.ID + ". The statement that caused this has already ended."
		f.ForGood = "Run ANALYZE TABLE, FLUSH TABLES and table maintenance when no long query is running."
	}
	return f
}

func globalReadLock(s suspect) *Finding {
	w := s.first(func(w *Wait) bool {
		return (w.Lock.Kind == KindGlobal || w.Lock.Kind == KindCommit) && !wantsReadLock(w)
	})
	if w == nil || s.running().Kind == sqltext.SetReadOnly {
		return nil
	}
	verb := "has held"
	if w.Queued {
		verb = "has waited for"
	}
	return &Finding{
		Summary: fmt.Sprintf("%s%s the global read lock %s, so nothing can write", s.who, verb, s.since()),
		Now:     s.end("run UNLOCK TABLES") + " A kill spoils a backup in progress.",
		ForGood: "Dump InnoDB with --single-transaction instead of FLUSH TABLES WITH READ LOCK, or back up a replica.",
	}
}

func backupLock(s suspect) *Finding {
	if s.first(func(w *Wait) bool { return w.Lock.Kind == KindBackup && !wantsReadLock(w) }) == nil {
		return nil
	}
	unlock := "UNLOCK INSTANCE"
	if s.graph.Snapshot.Server.Flavor == MariaDB {
		unlock = "BACKUP STAGE END"
	}
	return &Finding{
		Summary: fmt.Sprintf("%shas held the backup lock %s, so DDL waits", s.who, s.since()),
		Now:     "Let the backup finish. If none is running: " + s.end("run "+unlock),
		ForGood: "Schedule DDL outside the backup window. A logical dump of InnoDB needs only --single-transaction.",
	}
}

func tableLock(s suspect) *Finding {
	w := s.first(func(w *Wait) bool {
		return w.Lock.Kind == KindTable && !w.Queued && !heldByTransaction(w) || heldByLockTables(w)
	})
	switch {
	case w == nil, cutOver(s) != nil:
		return nil
	case w.Lock.innoDB().AutoInc():
		return &Finding{
			Summary: fmt.Sprintf("%shas held the AUTO-INC lock of %s %s for a bulk insert", s.who, w.Lock.Object, s.since()),
			Now:     "Let the statement of " + s.ID + " finish, or kill its query.",
			ForGood: "Insert in batches, or set innodb_autoinc_lock_mode=2 (it needs row-based binary logging).",
		}
	case !heldByLockTables(w) && !s.Idle:
		return &Finding{
			Summary: fmt.Sprintf("%shas locked all of %s %s while its statement runs", s.who, w.Lock.Object, s.since()),
			Now:     "Let the statement of " + s.ID + " finish, or kill its query.",
			ForGood: "Move the table to InnoDB, which locks rows instead.",
		}
	}
	return &Finding{
		Summary: fmt.Sprintf("%shas held LOCK TABLES on %s %s", s.who, w.Lock.Object, s.since()),
		Now:     s.end("run UNLOCK TABLES"),
		ForGood: "Use transactions instead of LOCK TABLES, and --single-transaction for dumps.",
	}
}

func namedLock(s suspect) *Finding {
	w := s.first(func(w *Wait) bool { return w.Lock.Kind == KindNamed })
	if w == nil {
		return nil
	}
	name := cmp.Or(w.Lock.Object, "?")
	return &Finding{
		Summary: fmt.Sprintf("%shas held the named lock '%s' %s", s.who, name, s.since()),
		Now:     s.end("call RELEASE_LOCK(" + sqltext.Quote(name) + ")"),
		ForGood: "Release the lock on every code path: COMMIT does not, and a pooled connection keeps it.",
	}
}
