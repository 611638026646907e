package diagnose

import (
	"regexp"
	"slices"
	"strings"

	"locktop/internal/reason"
	"locktop/internal/remedy"
	"locktop/internal/sqltext"
	"locktop/model"
)

var (
	queueName = regexp.MustCompile(`(^|_)(job|queue|task|outbox|inbox|spool|work)s?($|_)`)
	stateName = regexp.MustCompile(`(^|_)(state|status|queue|(un)?locked|done|(un)?processed|processing|claimed|taken|sent|pending|ready|reserved)(_at|_by|_name|_id)?$`)
	keyName   = regexp.MustCompile(`(?i)^(id|uuid|guid|pk)$`)
	wordBreak = regexp.MustCompile(`([a-z])([A-Z])`)
)

// inSnakeCase lets a pattern match whole words of a name.
func inSnakeCase(name string) string {
	return strings.ToLower(wordBreak.ReplaceAllString(name, "${1}_$2"))
}

// testsState is false of the test for a soft delete, which an ORM adds to every lookup.
func testsState(test sqltext.Test) bool {
	column := inSnakeCase(test.Column)
	return stateName.MatchString(column) || test.WithNull && !strings.Contains(column, "delete")
}

// fixesPrimaryKey reports whether the statement names the very row that is waited for.
func fixesPrimaryKey(st *sqltext.Statement, l model.Lock) bool {
	key := sqltext.ParseKey(l.Key)
	for _, part := range key {
		if !sqltext.ContainsFold(st.Tested(sqltext.Equality), part.Name) {
			return false
		}
	}
	return l.Index == "PRIMARY" && len(key) > 0
}

// takesNextJob tells a worker's statement from an ORM's lookup, which ends in LIMIT 1 FOR UPDATE too, and which must not skip its row.
func takesNextJob(st *sqltext.Statement, later []*sqltext.Statement) bool {
	fixed := st.Tested(sqltext.Equality)
	if !st.Limited || st.Kind != sqltext.ExclusiveRead && st.Verb != "UPDATE" || len(st.Tables) == 0 || slices.ContainsFunc(fixed, keyName.MatchString) {
		return false
	}
	table := st.Tables[0].In("")
	// A job is claimed by a write after which the statement no longer finds it.
	claims := func(write *sqltext.Statement) bool {
		isTested := func(test sqltext.Test) bool { return sqltext.ContainsFold(write.Assigned, test.Column) }
		return write.Targets("", table) && (write.Verb == "DELETE" || slices.ContainsFunc(st.Tests, isTested))
	}
	picksOne := slices.ContainsFunc(st.Tests, func(test sqltext.Test) bool {
		return test.Form == sqltext.Equality && !test.WithNull && !testsState(test)
	})
	hasState := slices.ContainsFunc(st.Tests, testsState)
	newestFirst := len(st.Descending) == 1 && len(st.OrderBy) == 1
	signs := 0
	for _, sign := range []bool{claims(st) || slices.ContainsFunc(later, claims), queueName.MatchString(inSnakeCase(st.Tables[0].Name.Name)), hasState && !newestFirst} {
		if sign {
			signs++
		}
	}
	// One that also fixes a customer, a name or the like may be after one row in particular.
	return signs == 3 || signs > 0 && !picksOne
}

func jobQueue(s suspect) *Finding {
	hold, w := s.locking(func(h model.Hold, w *model.Wait) bool {
		st := s.takerOf(h, w)
		byWorkers := w.Lock.Kind == model.KindRow && st.Shape == s.waiter(w).Running().Shape && st.Targets(s.DB, w.Lock.Object)
		return byWorkers && !fixesPrimaryKey(st, w.Lock) && takesNextJob(st, s.after(h))
	})
	if w == nil {
		return nil
	}
	f := Finding{Summary: reason.HoldsNextJob.With(model.Args{Table: w.Lock.Object}), Now: s.commit()}
	switch st := s.takerOf(hold, w); {
	case !s.server().SkipLocked && s.inTransaction():
		f.ForGood = remedy.ClaimAlone.For()
	case !s.server().SkipLocked:
	case st.SkipLocked: // already
	case st.Verb == "UPDATE":
		f.ForGood = remedy.SelectToClaim.On(w.Lock.Object)
	default:
		f.ForGood = remedy.SkipLocked.For()
	}
	// A worker's gap lock would make the next one wait as it marks its job.
	if s.server().SkipLocked && !s.Trx.ReadsCommitted() {
		f.ForGood = f.ForGood.And(remedy.NoGapLocks.For())
	}
	if s.scan != nil && s.scan.statement.Limited { // skipping alone would leave the others no job
		sorted := s.sortedQueue()
		f.Summary, f.ForGood = sorted.Summary, f.ForGood.And(sorted.ForGood)
	}
	return &f
}

// sortedQueue is a worker whose scan has locked more jobs than it took.
func (s suspect) sortedQueue() Finding {
	f := Finding{Summary: s.scan.words(), Now: s.commit(), ForGood: s.scan.advice()}
	if locked := min(s.scan.read, s.Trx.RowsLocked()); locked > 0 && s.scan.used > 0 {
		f.Summary = reason.LockedToTake.With(model.Args{Count: locked, Total: s.scan.used, Parts: []model.Reason{s.scan.because()}})
	}
	if s.scan.statement.SkipLocked {
		f.Summary = reason.OthersGetNoJob.Of(f.Summary)
	}
	return f
}
