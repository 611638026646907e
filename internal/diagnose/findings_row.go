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

// This file has the findings of those who want the same row or gap.

const hotWaiters = 5

func gapLock(s suspect) *Finding {
	// Only an insert waits for the end of a page, and some tables do not mark that one as an insert's.
	w := s.first(func(w *model.Wait) bool { return w.Lock.InsertIntention() || w.Lock.Key == model.Supremum })
	if w == nil {
		return nil
	}
	f := &Finding{
		Summary: reason.LocksGap.With(model.Args{Lock: w.Lock}),
		Now:     s.commit(),
		ForGood: remedy.NoGapLocks.For(),
	}
	// The check for a duplicate locks a gap at any isolation level.
	if s.Trx.ReadsCommitted() || s.graph.HoldOf(s.ID, w).Parsed().Inserts() {
		f.ForGood = s.letGoSooner()
	}
	return f
}

func hotRow(s suspect) *Finding {
	queues := map[string]int{}
	var hottest *model.Wait
	for _, w := range s.waits {
		if w.Lock.Kind != model.KindRow || w.Lock.Place == "" && !s.recurs || w.Lock.InsertIntention() {
			continue
		}
		if queues[w.Lock.Place]++; hottest == nil || queues[w.Lock.Place] > queues[hottest.Lock.Place] {
			hottest = w
		}
	}
	// Over many holds, a queue is only the effect of a long one.
	if hottest == nil || s.recurs && !s.quick || !s.recurs && queues[hottest.Lock.Place] < hotWaiters {
		return nil
	}
	f := &Finding{
		Summary: reason.WaitOnOneRow.With(model.Args{Count: int64(queues[hottest.Lock.Place]), Lock: hottest.Lock}),
		Now:     reason.ThenDrains.Of(s.commit()),
		ForGood: s.letGoSooner().Or(remedy.SplitRow.For()),
	}
	if hottest.Lock.Key == "" {
		f.Summary = reason.WaitOnOneRowOf.With(model.Args{Count: int64(queues[hottest.Lock.Place]), Table: hottest.Lock.Object})
	}
	hold := s.graph.HoldOf(s.ID, hottest)
	switch st := hold.Parsed(); {
	case s.quick:
		f.Summary, f.ForGood = reason.ShortHoldsOfOneRow.With(model.Args{Table: hottest.Lock.Object}), remedy.SplitRow.For()
	case !f.ForGood.Has(remedy.MoveWorkOut) || hold.Via != nil:
	case st.Kind == sqltext.ExclusiveRead:
		f.ForGood = remedy.OneUpdate.On(hottest.Lock.Object)
	case st.Kind == sqltext.Write:
		f.ForGood = lockLast(st)
	}
	if read := s.waiter(hottest).Running(); s.server().NoWait && read.Kind == sqltext.ExclusiveRead && !s.quick {
		f.ForGood = f.ForGood.And(remedy.NoWait.For())
	}
	return f
}

func lockLast(st *sqltext.Statement) remedy.Advice {
	verb, table, named := strings.Cut(st.Gist(), " ")
	if !named {
		return remedy.LockLast.On(verb)
	}
	return remedy.LockLast.For(reason.StatementOn.With(model.Args{Verb: verb, Table: table}))
}

// takerOf is the statement that took a wait's lock. Where that is not known, the waiter's stands in: many run the same code.
func (s suspect) takerOf(h model.Hold, w *model.Wait) *sqltext.Statement {
	if h.Statement == "" {
		return s.waiter(w).Running()
	}
	return h.Parsed()
}

// after lists the statements that the suspect ran once it had a lock.
func (s suspect) after(h model.Hold) (later []*sqltext.Statement) {
	if t := s.Transcript(h); t.Locking > 0 {
		for _, st := range t.Statements[min(t.Locking, len(t.Statements)):] {
			later = append(later, st.Parsed())
		}
	}
	return later
}

var (
	idTableName  = regexp.MustCompile(`^(hibernate_)?(ids|seq|sequences?|numbering)$|(^|_)ids?_?(gen|counter|table|alloc)|next_?id`)
	idTableEnd   = regexp.MustCompile(`_(ids|seq|sequences?)$`)
	idColumnName = regexp.MustCompile(`(?i)^(next|last)_?(id|val|value|no|num|number|hi)$|^(id|seq)$`)
)

// isIDTable goes by the name. A row of email_sequences that is picked by its id is an ordinary one.
func isIDTable(st *sqltext.Statement) bool {
	name, byID := inSnakeCase(st.Tables[0].Name.Name), slices.ContainsFunc(st.Tested(sqltext.Equality), keyName.MatchString)
	return idTableName.MatchString(name) || idTableEnd.MatchString(name) && !byID
}

// idTable is a counter whose row each transaction keeps, for the sake of one number.
func idTable(s suspect) *Finding {
	_, w := s.locking(func(h model.Hold, w *model.Wait) bool {
		st, table := s.takerOf(h, w), w.Lock.Object
		if w.Lock.Kind != model.KindRow || w.Lock.InsertIntention() || !st.Targets(s.DB, table) {
			return false
		}
		takesNumber := st.Kind == sqltext.ExclusiveRead || st.Raised != nil
		return st.SetsInsertID || takesNumber && isIDTable(st) || slices.ContainsFunc(st.Raised, idColumnName.MatchString)
	})
	if w == nil || s.quick || !s.inTransaction() {
		return nil
	}
	return &Finding{
		Summary: reason.TookAnID.With(model.Args{Lock: w.Lock}),
		Now:     s.commit(),
		ForGood: remedy.OwnTransaction.On(w.Lock.Object),
	}
}

// checksUniqueKey reports whether an insert wants a record of its own table.
// A wait on another table is a foreign key check or an INSERT ... SELECT.
func checksUniqueKey(st *sqltext.Statement, schema string, l model.Lock) bool {
	return l.Kind == model.KindRow && !l.InsertIntention() && st.Inserts() && st.Targets(schema, l.Object)
}

func duplicateKey(s suspect) *Finding {
	hold, w := s.locking(func(h model.Hold, w *model.Wait) bool {
		insert := s.waiter(w).Running()
		isPlain := func(st *sqltext.Statement) bool { return st.Verb == "INSERT" && !st.Upsert }
		// An upsert of an existing row waits as any UPDATE does.
		return checksUniqueKey(insert, s.waiter(w).DB, w.Lock) && w.ForeignKey == "" && w.Lock.Key != model.Supremum && (isPlain(insert) || isPlain(h.Parsed()))
	})
	if w == nil {
		return nil
	}
	f := &Finding{
		Summary: reason.InsertChecksDuplicate.With(model.Args{Lock: w.Lock}),
		Now:     s.commit(),
		ForGood: s.letGoSooner(),
	}
	if st := hold.Parsed(); st.Inserts() && s.inTransaction() {
		f.Summary = reason.SameKeyWaits.With(model.Args{Lock: w.Lock})
		f.ForGood = lockLast(st)
	}
	return f
}
