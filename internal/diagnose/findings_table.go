package diagnose

import (
	"cmp"
	"strings"

	"locktop/internal/lockmode"
	"locktop/internal/reason"
	"locktop/internal/remedy"
	"locktop/internal/sqltext"
	"locktop/internal/tools"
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

func readOnlySwitch(s suspect) *Finding {
	w := s.waiterOfKind(sqltext.SetReadOnly)
	if w == nil {
		return nil
	}
	return &Finding{
		Summary: reason.HoldsUpSwitch.With(model.Args{Connection: w.Waiter}),
		Now:     reason.EndOrCancelSwitch.With(model.Args{Connection: s.ID, Other: w.Waiter}),
		ForGood: remedy.ShortTimeout.For(reason.TheSwitch),
	}
}

func flushedTableLock(s suspect) *Finding {
	_, w := s.locking(func(h model.Hold, w *model.Wait) bool {
		return h.Parsed().Kind == sqltext.FlushAndLock || s.Idle && lockmode.Metadata(w.Held) == lockmode.NoWrite
	})
	if w == nil {
		return nil
	}
	return &Finding{
		Summary: reason.KeptFlushed.With(model.Args{Table: w.Lock.Object, Time: s.held()}),
		Now:     reason.KillSpoilsCopy.Of(s.end(reason.RunUnlockTables)),
		ForGood: remedy.UnlockSooner.For(),
	}
}

func stuckFlush(s suspect) *Finding {
	opened := s.first(func(w *model.Wait) bool { return w.Lock.Kind == model.KindFlush })
	flush := s.first(func(w *model.Wait) bool {
		waitsToFlush := w.Lock.Kind == model.KindFlush || w.Lock.Kind == model.KindGlobal && wantsReadLock(w)
		return waitsToFlush && s.waiter(w).Running().Verb == "FLUSH"
	})
	switch {
	case opened == nil && flush == nil:
		return nil
	case flush == nil && !s.Idle:
		return &Finding{
			Summary: reason.OpenSinceReopen.With(model.Args{Table: opened.Lock.Object, Time: s.Time}),
			Now:     reason.EndTheOldQuery.With(model.Args{Connection: s.ID}),
			ForGood: remedy.AvoidQueries.For(reason.AnalyzeFlushOrDDL),
		}
	case s.Idle:
		return &Finding{Summary: reason.LockedAgainstFlush, Now: s.end(reason.RunUnlockTables), ForGood: remedy.NoLockTables.For()}
	}
	f := &Finding{
		Summary: reason.QueryAgainstFlush.With(model.Args{Time: s.Time}),
		Now:     reason.EndQueryNotFlush.With(model.Args{Connection: s.ID}),
		ForGood: remedy.AvoidQueries.On("FLUSH"),
	}
	if opened == nil {
		f.Now = reason.EndQueryOrFlush.With(model.Args{Connection: s.ID})
	}
	switch tool := s.waiter(flush).RunsAs(); {
	case tool.Name == tools.Mydumper:
		f.ForGood = remedy.QueryGuard.For()
	case tool.Kind == tools.Dump:
		f.ForGood = s.lockFreeDump(tool)
	}
	return f
}

func globalReadLock(s suspect) *Finding {
	w := s.first(func(w *model.Wait) bool {
		return (w.Lock.Kind == model.KindGlobal || w.Lock.Kind == model.KindCommit) && !wantsReadLock(w)
	})
	if w == nil || s.Running().Kind == sqltext.SetReadOnly || dump(s) != nil {
		return nil
	}
	f := &Finding{
		Summary: reason.HeldGlobalReadLock.With(model.Args{Time: s.held()}),
		Now:     reason.KillMayLoseBackup.Of(s.end(reason.RunUnlockTables)),
		ForGood: remedy.BackUpReplica.For(),
	}
	// One that is still in its FLUSH can unlock nothing, and the advice is that for the query in its way.
	if s.graph.Wait(s.ID) != nil {
		f.Summary = reason.TakingGlobalReadLock.With(model.Args{Time: w.Age})
		f.Now, f.ForGood = reason.CancelFlush, remedy.Advice{}
	}
	return f
}

func backupLock(s suspect) *Finding {
	isStopped := func(w *model.Wait) bool { return w.Lock.Kind == model.KindBackup && !wantsReadLock(w) }
	stopped := s.first(isStopped)
	if stopped == nil {
		return nil
	}
	lock, unlock := reason.BackupLock, "UNLOCK INSTANCE"
	switch taken, state := s.graph.HoldOf(s.ID, stopped).Parsed(), s.waiter(stopped).State; {
	case s.server().Flavor == model.MariaDB:
		lock, unlock = reason.BackupStage, "BACKUP STAGE END"
	case strings.Contains(state, "binlog"):
		lock, unlock = reason.BinlogBackupLock, "UNLOCK BINLOG"
	// Only Percona has these states, and a backup lock before 8.0.
	case taken.Object == "TABLES", strings.Contains(state, "table backup"), strings.HasPrefix(s.server().Version, "5."):
		unlock = "UNLOCK TABLES"
	}
	f := &Finding{
		Summary: reason.BackupStopsDDL.With(model.Args{Time: s.held(), Parts: []model.Reason{lock}}),
		Now:     reason.LetBackupFinish.With(model.Args{Name: unlock}),
		ForGood: remedy.AfterBackup.For(),
	}
	if s.first(func(w *model.Wait) bool { return isStopped(w) && s.waiter(w).Running().Kind != sqltext.DDL }) != nil {
		f.Summary, f.ForGood = reason.BackupStopsCommits.With(model.Args{Time: s.held(), Parts: []model.Reason{lock}}), remedy.BackUpReplica.For()
	}
	return f
}

func tableLock(s suspect) *Finding {
	w := s.first(func(w *model.Wait) bool {
		return w.Lock.Kind == model.KindTable && !w.Queued && !w.HeldByTransaction() || w.HeldByLockTables()
	})
	switch {
	case w == nil, cutOver(s) != nil, dump(s) != nil:
		return nil
	case w.Lock.InnoDB().AutoInc():
		return &Finding{
			Summary: reason.HeldAutoInc.With(model.Args{Table: w.Lock.Object, Time: s.held()}),
			Now:     reason.FinishOrKillQuery.With(model.Args{Connection: s.ID}),
			ForGood: remedy.Interleave.For(),
		}
	case !w.HeldByLockTables() && !s.Idle:
		return &Finding{
			Summary: reason.LockedWholeTable.With(model.Args{Table: w.Lock.Object, Time: s.held()}),
			Now:     reason.FinishOrKillQuery.With(model.Args{Connection: s.ID}),
			ForGood: remedy.UseInnoDB.On("ALTER TABLE " + sqltext.QuoteTable(w.Lock.Object) + " ENGINE = InnoDB;"),
		}
	}
	return &Finding{
		Summary: reason.HeldLockTables.With(model.Args{Table: w.Lock.Object, Time: s.held()}),
		Now:     s.end(reason.RunUnlockTables),
		ForGood: remedy.NoLockTables.For(),
	}
}

func namedLock(s suspect) *Finding {
	w := s.first(func(w *model.Wait) bool { return w.Lock.Kind == model.KindNamed })
	if w == nil {
		return nil
	}
	name := cmp.Or(w.Lock.Object, "?")
	return &Finding{
		Summary: reason.HeldNamedLock.With(model.Args{Name: name, Time: s.held()}),
		Now:     s.end(reason.Call.With(model.Args{Said: "RELEASE_LOCK(" + sqltext.Quote(name) + ")"})),
		ForGood: remedy.ReleaseName.For(),
	}
}
