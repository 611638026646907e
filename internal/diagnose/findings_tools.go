package diagnose

import (
	"cmp"
	"fmt"

	"locktop/internal/remedy"
	"locktop/internal/sqltext"
	"locktop/internal/tools"
	"locktop/internal/words"
	"locktop/model"
)

// This file has the findings of backup and migration tools.

const killLosesBackup = "Killing the dump loses that backup, which must then start again."

func dump(s suspect) *finding {
	tool := s.RunsAs()
	if tool.Kind != tools.Dump {
		return nil
	}
	is := s.who + "is a dump"
	if tool.Name != "" {
		is += " by " + tool.Name
	}
	f := &finding{Now: "Let it finish if the writers can wait. " + killLosesBackup, ForGood: s.lockFreeDump(tool)}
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
		f.Summary = is + ", which has held the global read lock " + s.since() + ", so nothing can write"
	case write != nil:
		f.Summary = is + ", which has locked " + cmp.Or(write.Lock.Object, "its tables") + " against writes " + s.since()
	case ddl != nil:
		verb := s.waiter(ddl).Running().Verb
		f.Summary = is + ", which has " + cmp.Or(ddl.Lock.Object, "the table") + " open, and the " + verb + " must wait for it"
		f.Now, f.ForGood = s.withdraw(ddl.Waiter)+" "+killLosesBackup, remedy.AfterBackup.For()
	default:
		return nil
	}
	return f
}

// withdraw is the remedy of taking a waiting statement out of its queue.
func (s suspect) withdraw(id string) string {
	waiter := s.graph.Session(id)
	if tool := waiter.RunsAs(); tool.Kind == tools.Migration {
		return "Stop " + tool.Name + ", which would only send a cancelled statement again."
	}
	return "Cancel the " + waiter.Running().Verb + " of " + id + ", and run it later."
}

// lockFreeDump names only an option that the tool has.
func (s suspect) lockFreeDump(tool tools.Tool) remedy.Advice {
	switch {
	case tool.Name == tools.Mydumper:
		return remedy.BackUpReplica.For()
	case tool.Name == "" && s.server().Flavor == model.MariaDB:
		return remedy.Snapshot.For("mariadb-dump")
	}
	return remedy.Snapshot.For(cmp.Or(tool.Name, "mysqldump"))
}

func cutOver(s suspect) *finding {
	_, w := s.locking(func(h model.Hold, _ *model.Wait) bool {
		return h.Parsed().Kind == sqltext.LockTables && s.RunsAs().Name == tools.Ghost
	})
	if w == nil {
		return nil
	}
	return &finding{
		Summary: fmt.Sprintf("%shas locked %s %s for gh-ost's cut-over", s.who, w.Lock.Object, s.since()),
		Now:     "It should take seconds. If the tool has hung, kill " + s.ID + ": the RENAME then fails, and the table stays as it was.",
		ForGood: remedy.QuietCutOver.For(),
	}
}

func ddlQueue(s suspect) *finding {
	g, own, tool := s.graph, s.graph.Wait(s.ID), s.RunsAs()
	if own == nil || s.Running().Kind != sqltext.DDL && tool.Kind != tools.Migration {
		return nil
	}
	behind := s.first(func(w *model.Wait) bool { return w.Lock.Kind == model.KindMetadata })
	if behind == nil || s.Role != model.Client && s.Role != model.Job {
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
	verb := s.Running().Verb
	f := &finding{
		Summary: fmt.Sprintf("%s queued behind %s %s on %s", words.Count(g.Blocked(s.ID), "connection"), verb, s.ID, cmp.Or(own.Lock.Object, "a table")),
		Now:     fmt.Sprintf("Cancel the DDL (kill %s, or end %s.", cancel, holder),
		ForGood: remedy.ShortTimeout.For(verb),
	}
	if s.server().Flavor == model.TiDB { // whose DDL has no lock timeout
		f.ForGood = remedy.Advice{}
	}
	if tool.Kind == tools.Migration {
		f.Summary += ", which is " + tool.Name + "'s"
		f.Now = "End " + holder + ", or stop " + tool.Name + ". It would only send a cancelled statement again."
		f.ForGood = map[string]remedy.Advice{tools.Percona: remedy.PerconaLimit.For(), tools.Ghost: remedy.QuietCutOver.For()}[tool.Name]
	}
	return f
}
