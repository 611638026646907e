package diagnose

import (
	"fmt"

	"locktop/internal/remedy"
	"locktop/internal/words"
	"locktop/model"
)

var awaitedFindings = map[model.Awaited]finding{
	model.Acknowledgement: {
		Summary: "has committed, and keeps its locks until a semi-synchronous replica acknowledges that",
		Now: "A kill frees nothing. Bring a replica back, or turn off rpl_semi_sync_source_enabled (rpl_semi_sync_master_enabled before 8.0.26)," +
			" which gives up that durability.",
		ForGood: remedy.MoreReplicas.For(),
	},
	model.FlowControl: {
		Summary: "keeps its locks while its commit waits for the rest of the Galera cluster",
		Now:     "A kill frees nothing. Find the node whose wsrep_local_recv_queue is long, and mend it or set wsrep_desync=ON there.",
		ForGood: remedy.MoreAppliers.For(),
	},
	model.TotalOrder: {
		Summary: "runs DDL in total order, so no commit passes it on any node",
		Now:     "Let it finish: Galera does not let it be killed.",
		ForGood: remedy.RollingDDL.For(),
	},
	model.GroupConsensus: {
		Summary: "keeps its locks while it waits for the other members of its replication group",
		Now:     "A kill frees nothing. Look in performance_schema.replication_group_members for one that is unreachable, and in replication_group_member_stats for a long queue.",
		ForGood: remedy.KeepMajority.For(),
	},
}

func awaiting(what model.Awaited) func(suspect) *finding {
	return func(s suspect) *finding {
		if s.Awaits != what {
			return nil
		}
		f := awaitedFindings[what]
		if f.Summary = s.who + f.Summary; what == model.Acknowledgement && s.server().Flavor == model.MariaDB {
			f.Now = "A kill frees its locks, with its commit unacknowledged, but the next commit waits too. Bring a replica back, " +
				"or turn off rpl_semi_sync_master_enabled, which gives up that durability."
		}
		return &f
	}
}

func busyApplier(s suspect) *finding {
	if s.Applier == "" || s.graph.Wait(s.ID) != nil {
		return nil
	}
	return &finding{
		Summary: s.who + "is applying a replicated transaction",
		Now:     "Let it finish. Killing an applier stops replication.",
		ForGood: remedy.SmallOnSource.For(),
	}
}

func replicaLag(s suspect) *finding {
	w := s.graph.Wait(s.ID)
	if s.Applier == "" || w == nil || w.Lock.Kind == model.KindCommitOrder {
		return nil
	}
	f := &finding{
		Summary: fmt.Sprintf("%s%s has waited %s for %s, and replication waits with it", s.who, "("+s.Account()+")", words.Span(w.Seconds), w.Lock.Brief()),
		Now:     "End the local holder, never the applier.",
		ForGood: remedy.QuietReplica.For(),
	}
	if r := s.graph.Snapshot.Replication; r != nil && r.Lag != nil {
		const slack = 3 // the lag counts whole seconds, on two clocks
		if lag := words.Span(*r.Lag); *r.Lag <= w.Seconds*1.25+slack {
			f.Summary += ": that explains the lag of " + lag
		} else {
			f.Summary += ": that explains only part of the lag of " + lag
		}
	}
	return f
}
