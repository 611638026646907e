package diagnose

import (
	"cmp"

	"locktop/internal/reason"
	"locktop/internal/remedy"
	"locktop/internal/sqltext"
	"locktop/internal/tools"
	"locktop/model"
)

// This file has the findings of backup and migration tools.

func dump(s suspect) *Finding {
	tool := s.RunsAs()
	if tool.Kind != tools.Dump {
		return nil
	}
	is := reason.IsADump
	if tool.Name != "" {
		is = reason.IsADumpBy.With(model.Args{Name: tool.Name})
	}
	f := &Finding{Now: reason.LetDumpFinish, ForGood: s.lockFreeDump(tool)}
	wantsServer := func(w *model.Wait) bool {
		return (w.Lock.Kind == model.KindGlobal || w.Lock.Kind == model.KindCommit) && !wantsReadLock(w)
	}
	writes := func(w *model.Wait) bool {
		return !w.Queued && w.Lock.Kind != model.KindRow && s.waiter(w).Running().Kind.LocksRows()
	}
	alters := func(w *model.Wait) bool { return !w.Queued && s.waiter(w).Running().Kind == sqltext.DDL }
	switch write, ddl := s.first(writes), s.first(alters); {
	case s.graph.Wait(s.ID) != nil:
		return nil
	case s.first(wantsServer) != nil:
		f.Summary = reason.DumpHoldsServer.With(model.Args{Time: s.held(), Parts: []model.Reason{is}})
	case write != nil:
		f.Summary = reason.DumpStopsWrites.With(model.Args{Table: write.Lock.Object, Time: s.held(), Parts: []model.Reason{is}})
	case ddl != nil:
		verb := s.waiter(ddl).Running().Verb
		f.Summary = reason.DumpStopsDDL.With(model.Args{Table: ddl.Lock.Object, Verb: verb, Parts: []model.Reason{is}})
		f.Now, f.ForGood = reason.ButLosesBackup.Of(s.withdraw(ddl.Waiter)), remedy.AfterBackup.For()
	default:
		return nil
	}
	return f
}

// withdraw is the remedy of taking a waiting statement out of its queue.
func (s suspect) withdraw(id string) model.Reason {
	waiter := s.graph.Session(id)
	if tool := waiter.RunsAs(); tool.Kind == tools.Migration {
		return reason.StopTheTool.With(model.Args{Name: tool.Name})
	}
	return reason.CancelForLater.With(model.Args{Verb: waiter.Running().Verb, Connection: id})
}

// lockFreeDump names only an option that the tool has.
func (s suspect) lockFreeDump(tool tools.Tool) remedy.Advice {
	switch {
	case tool.Name == tools.Mydumper:
		return remedy.BackUpReplica.For()
	case tool.Name == "" && s.server().Flavor == model.MariaDB:
		return remedy.Snapshot.On("mariadb-dump")
	}
	return remedy.Snapshot.On(cmp.Or(tool.Name, "mysqldump"))
}

func cutOver(s suspect) *Finding {
	_, w := s.locking(func(h model.Hold, _ *model.Wait) bool {
		return h.Parsed().Kind == sqltext.LockTables && s.RunsAs().Name == tools.Ghost
	})
	if w == nil {
		return nil
	}
	return &Finding{
		Summary: reason.LockedForCutOver.With(model.Args{Table: w.Lock.Object, Time: s.held()}),
		Now:     reason.KillIfHung.With(model.Args{Connection: s.ID}),
		ForGood: remedy.QuietCutOver.For(),
	}
}

func ddlQueue(s suspect) *Finding {
	g, own, tool := s.graph, s.graph.Wait(s.ID), s.RunsAs()
	if own == nil || s.Running().Kind != sqltext.DDL && tool.Kind != tools.Migration {
		return nil
	}
	behind := s.first(func(w *model.Wait) bool { return w.Lock.Kind == model.KindMetadata })
	if behind == nil || s.Role != model.Client && s.Role != model.Job {
		return nil
	}
	holder := reason.Holders.With(model.Args{List: own.Blockers})
	if own.Inferred() && len(own.Blockers) > 1 {
		holder = reason.WhicheverHolds.Of(holder)
	}
	cancel := reason.TheQueryOf.With(model.Args{Connection: s.ID, Count: int64(g.FreesByCancel(s.ID))})
	if behind.Queued && len(behind.Blockers) > 1 {
		cancel = reason.TheQueriesOf.With(model.Args{List: behind.Blockers, Count: int64(g.Blocked(s.ID))})
	}
	verb := s.Running().Verb
	f := &Finding{
		Summary: reason.QueuedBehindDDL.With(model.Args{Count: int64(g.Blocked(s.ID)), Verb: verb, Connection: s.ID, Table: own.Lock.Object}),
		Now:     reason.CancelDDL.Of(cancel, holder),
		ForGood: remedy.ShortTimeout.On(verb),
	}
	if s.server().Flavor == model.TiDB { // whose DDL has no lock timeout
		f.ForGood = remedy.Advice{}
	}
	if tool.Kind == tools.Migration {
		f.Summary = reason.ToolsDDL.With(model.Args{Name: tool.Name, Parts: []model.Reason{f.Summary}})
		f.Now = reason.EndOrStopTool.With(model.Args{Name: tool.Name, Parts: []model.Reason{holder}})
		f.ForGood = map[string]remedy.Advice{tools.Percona: remedy.PerconaLimit.For(), tools.Ghost: remedy.QuietCutOver.For()}[tool.Name]
	}
	return f
}
