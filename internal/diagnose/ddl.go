package diagnose

import (
	"math"
	"slices"

	"locktop/internal/reason"
	"locktop/internal/remedy"
	"locktop/model"
)

// This file tells what a DDL at work does to others.

const runningDDLCode = "running-ddl"

func runningDDL(s suspect) *Finding {
	st := s.Running()
	if !st.AltersTable() || len(s.waits) == 0 || s.graph.Wait(s.ID) != nil || s.Role != model.Client || s.graph.IsGuess(s.ID) {
		return nil
	}
	args := model.Args{Connection: s.ID, Verb: st.Verb, Table: st.Tables[0].In(s.DB), Time: s.Time}
	f := &Finding{Summary: reason.DDLRuns.With(args), Now: reason.FinishOrCancelDDL.With(args), ForGood: remedy.CheckMigration.For()}
	if p := s.Progress; p != nil {
		args.Count, args.Time = int64(100*p.Done), model.Exactly(math.Ceil(p.Left))
		f.Summary = reason.DDLIsSoFar.With(args)
	}
	return f
}

// besideDDL is for a deadlock among metadata locks, of which the server keeps no report.
// A transaction that has read a table, and then writes it, has one with a DDL that is at work on it or waits for it.
func (f failure) besideDDL(readings []*model.Snapshot) (found []Traced) {
	var marks []model.Mark
	for _, s := range readings {
		marks = append(marks, s.Mark())
	}
	counted := model.Grow(marks).MetadataDeadlocks()
	for _, s := range readings {
		for i := range s.Sessions {
			ddl := &s.Sessions[i]
			isListed := slices.ContainsFunc(found, func(t Traced) bool { return t.Holder.ID == ddl.ID })
			if isListed || s.TakenAt.Sub(f.At).Abs() > Skew || !ddl.Running().AltersTable() {
				continue
			}
			args := model.Args{Verb: ddl.Running().Verb, Table: ddl.Running().Tables[0].In(ddl.DB)}
			t := Traced{Failure: f.Failure, Holder: ddl, Reading: s, Certainty: model.Guess(reason.DDLRanThen)}
			t.Cause = Finding{Summary: reason.MetadataDeadlock.With(args), ForGood: remedy.CheckMigration.For()}
			switch onItsTable := f.Parsed().Names(ddl.DB, args.Table); {
			case onItsTable && counted.Amount > 0:
				t.Certainty = model.Sure
			case !onItsTable && f.Statement != "":
				continue
			}
			found = append(found, t)
		}
	}
	return found
}
