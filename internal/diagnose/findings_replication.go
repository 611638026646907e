package diagnose

import (
	"locktop/internal/reason"
	"locktop/internal/remedy"
	"locktop/model"
)

var awaitedFindings = map[model.Awaited]Finding{
	model.Acknowledgement: {
		Summary: reason.AwaitsAcknowledgement,
		Now:     reason.BringReplicaBack,
		ForGood: remedy.MoreReplicas.For(),
	},
	model.FlowControl: {
		Summary: reason.AwaitsCluster,
		Now:     reason.FindSlowNode,
		ForGood: remedy.MoreAppliers.For(),
	},
	model.TotalOrder: {
		Summary: reason.RunsInTotalOrder,
		Now:     reason.CannotKillTotalOrder,
		ForGood: remedy.RollingDDL.For(),
	},
	model.GroupConsensus: {
		Summary: reason.AwaitsGroup,
		Now:     reason.FindLostMember,
		ForGood: remedy.KeepMajority.For(),
	},
}

func awaiting(what model.Awaited) func(suspect) *Finding {
	return func(s suspect) *Finding {
		if s.Awaits != what {
			return nil
		}
		f := awaitedFindings[what]
		if what == model.Acknowledgement && s.server().Flavor == model.MariaDB {
			f.Now = reason.NextCommitWaitsToo
		}
		return &f
	}
}

func busyApplier(s suspect) *Finding {
	if s.Applier == "" || s.graph.Wait(s.ID) != nil {
		return nil
	}
	return &Finding{
		Summary: reason.Applying,
		Now:     reason.SpareTheApplier,
		ForGood: remedy.SmallOnSource.For(),
	}
}

func replicaLag(s suspect) *Finding {
	w := s.graph.Wait(s.ID)
	if s.Applier == "" || w == nil || w.Lock.Kind == model.KindCommitOrder {
		return nil
	}
	f := &Finding{
		Summary: reason.ApplierWaits.With(model.Args{Name: s.Account(), Time: w.Age, Lock: w.Lock}),
		Now:     reason.EndLocalHolder,
		ForGood: remedy.QuietReplica.For(),
	}
	if r := s.graph.Snapshot.Replication; r != nil && r.Lag != nil {
		const slack = 3 // the lag counts whole seconds, on two clocks
		explains := reason.ExplainsSomeLag
		if *r.Lag <= w.Age.About()*1.25+slack {
			explains = reason.ExplainsLag
		}
		f.Summary = explains.With(model.Args{Time: model.Clocked(*r.Lag), Parts: []model.Reason{f.Summary}})
	}
	return f
}

func stuckCommit(s suspect) *Finding {
	if !s.StuckInCommit() || len(s.waits) == 0 {
		return nil
	}
	return &Finding{Summary: reason.InItsCommit.With(model.Args{Time: s.Time}), Now: reason.FindWhatHoldsCommits}
}
