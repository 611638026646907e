package diagnose

import (
	"cmp"
	"fmt"
	"strings"

	"locktop/internal/lockmode"
	"locktop/internal/remedy"
	"locktop/internal/sqltext"
	"locktop/internal/tools"
	"locktop/internal/words"
	"locktop/model"
)

// wantsReadLock tells a FLUSH or a backup that waits for its lock from a
// writer that waits behind one.
func wantsReadLock(w *model.Wait) bool { return lockmode.Metadata(w.Lock.Mode) == lockmode.Shared }

func (s suspect) waiterOfKind(kind sqltext.Kind) *model.Wait {
	return s.first(func(w *model.Wait) bool {
		return w.Lock.Kind != model.KindRow && wantsReadLock(w) && s.graph.Session(w.Waiter).Running().Kind == kind
	})
}

func readOnlySwitch(s suspect) *finding {
	w := s.waiterOfKind(sqltext.SetReadOnly)
	if w == nil {
		return nil
	}
	return &finding{
		Summary: fmt.Sprintf("%sholds up the switch to read_only by %s, and new writes wait behind that", s.who, w.Waiter),
		Now:     "In a failover, end " + s.ID + ". Otherwise cancel the query of " + w.Waiter + ", and the writers go on.",
		ForGood: remedy.ShortTimeout.For("switch"),
	}
}

func flushedTableLock(s suspect) *finding {
	_, w := s.locking(func(h model.Hold, w *model.Wait) bool {
		return h.Parsed().Kind == sqltext.FlushAndLock || s.Idle && lockmode.Metadata(w.Held) == lockmode.NoWrite
	})
	if w == nil {
		return nil
	}
	return &finding{
		Summary: fmt.Sprintf("%shas kept %s flushed and locked %s", s.who, cmp.Or(w.Lock.Object, "a table"), s.since()),
		Now:     s.end("run UNLOCK TABLES") + " A kill spoils a copy of its files in progress.",
		ForGood: remedy.UnlockSooner.For(),
	}
}

func stuckFlush(s suspect) *finding {
	opened := s.first(func(w *model.Wait) bool { return w.Lock.Kind == model.KindFlush })
	flush := s.first(func(w *model.Wait) bool {
		waitsToFlush := w.Lock.Kind == model.KindFlush || w.Lock.Kind == model.KindGlobal && wantsReadLock(w)
		return waitsToFlush && s.waiter(w).Running().Verb == "FLUSH"
	})
	switch {
	case opened == nil && flush == nil:
		return nil
	case flush == nil && !s.Idle:
		return &finding{
			Summary: fmt.Sprintf("%shas had %s open for %s, since before an ANALYZE, a FLUSH or a DDL told everyone to reopen it",
				s.who, cmp.Or(opened.Lock.Object, "a table"), words.Span(s.Seconds)),
			Now:     "End the query of " + s.ID + ". The statement that caused this has already ended.",
			ForGood: remedy.AvoidQueries.For("ANALYZE, FLUSH or DDL"),
		}
	case s.Idle:
		return &finding{Summary: s.who + "holds up a FLUSH with tables that it keeps locked", Now: s.end("run UNLOCK TABLES"), ForGood: remedy.NoLockTables.For()}
	}
	f := &finding{
		Summary: fmt.Sprintf("%sholds up a FLUSH with a query that has run for %s", s.who, words.Span(s.Seconds)),
		Now:     "End the query of " + s.ID + ". Those that wait for the table it has open stay stuck if only the FLUSH is cancelled.",
		ForGood: remedy.AvoidQueries.For("FLUSH"),
	}
	if opened == nil {
		f.Now = "End the query of " + s.ID + ", or cancel the FLUSH, which has flushed nothing yet."
	}
	switch tool := s.waiter(flush).RunsAs(); {
	case tool.Name == tools.Mydumper:
		f.ForGood = remedy.QueryGuard.For()
	case tool.Kind == tools.Dump:
		f.ForGood = s.lockFreeDump(tool)
	}
	return f
}

func globalReadLock(s suspect) *finding {
	w := s.first(func(w *model.Wait) bool {
		return (w.Lock.Kind == model.KindGlobal || w.Lock.Kind == model.KindCommit) && !wantsReadLock(w)
	})
	if w == nil || s.Running().Kind == sqltext.SetReadOnly || dump(s) != nil {
		return nil
	}
	f := &finding{
		Summary: fmt.Sprintf("%shas held the global read lock %s, so nothing can write", s.who, s.since()),
		Now:     s.end("run UNLOCK TABLES") + " If it is a backup, a kill loses that.",
		ForGood: remedy.BackUpReplica.For(),
	}
	// One that is still in its FLUSH can unlock nothing, and the advice is that for the query in its way.
	if s.graph.Wait(s.ID) != nil {
		f.Summary = fmt.Sprintf("%sis taking the global read lock, and writes have waited behind it %s", s.who, s.since())
		f.Now, f.ForGood = "Cancelling its FLUSH lets those writes go on. If it is a backup, that is lost.", remedy.Advice{}
	}
	return f
}

func backupLock(s suspect) *finding {
	isStopped := func(w *model.Wait) bool { return w.Lock.Kind == model.KindBackup && !wantsReadLock(w) }
	stopped := s.first(isStopped)
	if stopped == nil {
		return nil
	}
	lock, unlock := "the backup lock", "UNLOCK INSTANCE"
	switch taken, state := s.graph.HoldOf(s.ID, stopped).Parsed(), s.waiter(stopped).State; {
	case s.server().Flavor == model.MariaDB:
		lock, unlock = "a backup stage", "BACKUP STAGE END"
	case strings.Contains(state, "binlog"):
		lock, unlock = "the binary log's backup lock", "UNLOCK BINLOG"
	// Only Percona has these states, and a backup lock before 8.0.
	case taken.Object == "TABLES", strings.Contains(state, "table backup"), strings.HasPrefix(s.server().Version, "5."):
		unlock = "UNLOCK TABLES"
	}
	f := &finding{
		Summary: fmt.Sprintf("%shas held %s %s, so DDL waits", s.who, lock, s.since()),
		Now:     "Let the backup finish: a kill loses it. If none is running, have the holder run " + unlock + ", or kill it.",
		ForGood: remedy.AfterBackup.For(),
	}
	if s.first(func(w *model.Wait) bool { return isStopped(w) && s.waiter(w).Running().Kind != sqltext.DDL }) != nil {
		f.Summary, f.ForGood = fmt.Sprintf("%shas held %s %s, so writes cannot commit", s.who, lock, s.since()), remedy.BackUpReplica.For()
	}
	return f
}

func tableLock(s suspect) *finding {
	w := s.first(func(w *model.Wait) bool {
		return w.Lock.Kind == model.KindTable && !w.Queued && !w.HeldByTransaction() || w.HeldByLockTables()
	})
	switch {
	case w == nil, cutOver(s) != nil, dump(s) != nil:
		return nil
	case w.Lock.InnoDB().AutoInc():
		return &finding{
			Summary: fmt.Sprintf("%shas held the AUTO-INC lock of %s %s for a bulk insert", s.who, w.Lock.Object, s.since()),
			Now:     "Let the statement of " + s.ID + " finish, or kill its query.",
			ForGood: remedy.Interleave.For(),
		}
	case !w.HeldByLockTables() && !s.Idle:
		return &finding{
			Summary: fmt.Sprintf("%shas locked all of %s %s while its statement runs", s.who, w.Lock.Object, s.since()),
			Now:     "Let the statement of " + s.ID + " finish, or kill its query.",
			ForGood: remedy.UseInnoDB.For("ALTER TABLE " + sqltext.QuoteTable(w.Lock.Object) + " ENGINE = InnoDB;"),
		}
	}
	return &finding{
		Summary: fmt.Sprintf("%shas held LOCK TABLES on %s %s", s.who, w.Lock.Object, s.since()),
		Now:     s.end("run UNLOCK TABLES"),
		ForGood: remedy.NoLockTables.For(),
	}
}

func namedLock(s suspect) *finding {
	w := s.first(func(w *model.Wait) bool { return w.Lock.Kind == model.KindNamed })
	if w == nil {
		return nil
	}
	name := cmp.Or(w.Lock.Object, "?")
	return &finding{
		Summary: fmt.Sprintf("%shas held the named lock '%s' %s", s.who, name, s.since()),
		Now:     s.end("call RELEASE_LOCK(" + sqltext.Quote(name) + ")"),
		ForGood: remedy.ReleaseName.For(),
	}
}
