package diagnose

import (
	"cmp"
	"slices"
	"strings"

	"locktop/internal/indexing"
	"locktop/internal/lockmode"
	"locktop/internal/reason"
	"locktop/internal/remedy"
	"locktop/internal/sqltext"
	"locktop/model"
)

// This file has the findings of a statement that locks more than it seems to.

func foreignKey(s suspect) *Finding {
	hold, w := s.locking(func(h model.Hold, _ *model.Wait) bool { return h.ForeignKey != "" })
	if w == nil {
		return nil
	}
	f := &Finding{
		Summary: reason.HoldsParent.With(model.Args{Lock: w.Lock, Name: hold.ForeignKey}),
		Now:     s.commit(),
		ForGood: remedy.SplitParent.On(w.Lock.Object),
	}
	if s.waiter(w).Running().Verb == "DELETE" {
		f.ForGood = s.letGoSooner()
	}
	return f
}

// foreignKeyCheck is the other way round: the waiter's statement does not name the table for which it waits.
func foreignKeyCheck(s suspect) *Finding {
	w := s.most(func(w *model.Wait) bool { return w.ForeignKey != "" })
	if w == nil {
		return nil
	}
	f := &Finding{
		Summary: reason.WaiterChecksForeignKey.With(model.Args{Lock: w.Lock, Connection: w.Waiter, Name: w.ForeignKey}),
		Now:     s.commit(),
		ForGood: s.letGoSooner(),
	}
	if st := s.graph.HoldOf(s.ID, w).Parsed(); !w.OnChild && (st.Verb == "UPDATE" || st.Kind == sqltext.ExclusiveRead) {
		f.ForGood = remedy.SplitParent.On(w.Lock.Object)
	}
	return f
}

func isPlainRead(st *sqltext.Statement) bool { return st.Kind == sqltext.Read && st.Understood }

func serializable(s suspect) *Finding {
	f := &Finding{Now: s.commit(), ForGood: remedy.LowerLevel.For()}
	hold, held := s.locking(func(h model.Hold, w *model.Wait) bool {
		onlyRead := s.server().Flavor == model.MariaDB && s.Trx != nil && s.Trx.ID == "0"
		mayBeRead := h.Statement == "" && (onlyRead || lockmode.InnoDB(w.Held).Shared())
		return w.Lock.Kind == model.KindRow && s.Trx.IsSerializable() && (isPlainRead(h.Parsed()) || mayBeRead)
	})
	wanted := s.most(func(w *model.Wait) bool {
		return w.Lock.Kind == model.KindRow && s.waiter(w).Trx.IsSerializable() && isPlainRead(s.waiter(w).Running())
	})
	switch {
	case held != nil && hold.Statement == "":
		f.Summary = reason.SharesAtSerializable.With(model.Args{Lock: held.Lock})
	case held != nil:
		f.Summary = reason.ReadAtSerializable.With(model.Args{Lock: held.Lock})
	case wanted != nil:
		f.Summary = reason.WaiterAtSerializable.With(model.Args{Lock: wanted.Lock, Connection: wanted.Waiter})
	default:
		return nil
	}
	return f
}

// mainTable is the one that a statement is about: that which its transaction goes on to write, or else its first.
// It is nil when that is the contended table, or the statement has no other.
func (s suspect) mainTable(h model.Hold, w *model.Wait) *sqltext.Table {
	st, later := h.Parsed(), s.after(h)
	isWritten := func(table sqltext.Table) bool {
		return slices.ContainsFunc(later, func(write *sqltext.Statement) bool {
			return write.Kind == sqltext.Write && write.Targets(s.DB, table.In(s.DB))
		})
	}
	isContended := func(table sqltext.Table) bool { return sqltext.SameTable(table.In(s.DB), w.Lock.Object) }
	at := slices.IndexFunc(st.Tables, isContended)
	if at < 0 || isWritten(st.Tables[at]) {
		return nil
	}
	main := &st.Tables[max(slices.IndexFunc(st.Tables, isWritten), 0)]
	// An UPDATE of several tables takes an exclusive lock only in those that it changes.
	onlyRead := st.Kind != sqltext.Write || st.Tables[at].Use == sqltext.Shares || lockmode.InnoDB(w.Held).Shared()
	askedFor := st.Tables[at].Clause != main.Clause
	if isContended(*main) || askedFor || main.Use == sqltext.Reads || st.Tables[at].Use == sqltext.Reads || !onlyRead {
		return nil
	}
	return main
}

func lockingJoin(s suspect) *Finding {
	hold, w := s.locking(func(h model.Hold, w *model.Wait) bool {
		st := h.Parsed()
		return w.Lock.Kind == model.KindRow && st.Kind.LocksRows() && !st.Copies && !st.LocksSome && s.mainTable(h, w) != nil
	})
	if w == nil {
		return nil
	}
	st, main := hold.Parsed(), s.mainTable(hold, w)
	f := &Finding{
		Summary: reason.AlsoReadsTable.With(model.Args{Lock: w.Lock, Verb: st.Verb, Table: main.Name.Name}),
		Now:     s.commit(),
		ForGood: remedy.ReadApart.On(w.Lock.Object),
	}
	if st.Kind == sqltext.ExclusiveRead {
		f.Summary = reason.LockedThroughJoin.With(model.Args{Lock: w.Lock, Table: main.Name.Name})
	}
	// OF came with SKIP LOCKED, and MariaDB lacks it.
	if server := s.server(); st.Kind == sqltext.ExclusiveRead && server.SkipLocked && server.Flavor == model.MySQL {
		f.ForGood = remedy.LockOf.On("FOR UPDATE OF "+st.Spell(cmp.Or(main.Alias, main.Name.Name)), "FOR UPDATE")
	}
	return f
}

func insertSelect(s suspect) *Finding {
	hold, w := s.locking(func(h model.Hold, w *model.Wait) bool {
		st := h.Parsed()
		askedFor := slices.ContainsFunc(st.Tables, func(table sqltext.Table) bool { return table.Clause > 0 })
		return st.Copies && !askedFor && w.Lock.Kind == model.KindRow && st.Names(s.DB, w.Lock.Object) && !st.Targets(s.DB, w.Lock.Object)
	})
	if w == nil || s.Trx.ReadsCommitted() {
		return nil
	}
	return &Finding{
		Summary: reason.CopySharesRows.With(model.Args{Table: w.Lock.Object, Verb: hold.Parsed().Verb}),
		Now:     s.commit(),
		ForGood: remedy.CopyFreely.For(),
	}
}

func trigger(s suspect) *Finding {
	isTrigger := func(r model.Routine) bool { return r.Kind == "trigger" }
	hold, w := s.locking(func(h model.Hold, w *model.Wait) bool {
		return w.Lock.Kind == model.KindRow && h.Via != nil && slices.ContainsFunc(h.Via.Routines, isTrigger)
	})
	if w == nil {
		return nil
	}
	name := hold.Via.Routines[slices.IndexFunc(hold.Via.Routines, isTrigger)].Name
	return &Finding{
		Summary: reason.LockedInTrigger.With(model.Args{Lock: w.Lock, Name: name}),
		Now:     s.commit(),
		ForGood: remedy.NoTrigger.On(w.Lock.Object),
	}
}

const errLockWaitTimeout = 1205

func failedStatement(s suspect) *Finding {
	if !s.blocksByTransaction() {
		return nil
	}
	hold := s.graph.Locking(s.ID)
	t := s.Transcript(hold)
	for i, st := range slices.Backward(t.Statements) {
		tookIt := i+1 == t.Locking
		stoppedThere := i == len(t.Statements)-1 && !t.Unseen && t.Idle >= 1
		// An application that expects an error, such as a duplicate, goes on by design.
		if st.Error == 0 || st.Depth > 0 || i+1 < t.Locking || !tookIt && !stoppedThere && st.Error != errLockWaitTimeout {
			continue
		}
		failed := reason.FailedWith.With(model.Args{Verb: st.Parsed().Gist(), Count: st.Error})
		f := &Finding{Summary: reason.HeldOnAfterError.Of(failed), Now: s.end(reason.RollBack), ForGood: remedy.RollBackOnError.For()}
		if tookIt {
			f.Summary = reason.KeepsLockOfError.Of(failed)
		}
		return f
	}
	return nil
}

func lockingScan(s suspect) *Finding {
	if s.scan == nil || jobQueue(s) != nil || insertSelect(s) != nil {
		return nil
	}
	isScanned := func(w *model.Wait) bool {
		return w.Lock.Kind == model.KindRow && (s.scan.statement.Tables == nil || w.Lock.Object == "" || s.scan.statement.Names(s.DB, w.Lock.Object))
	}
	if len(s.waits) > 0 && s.first(isScanned) == nil {
		return nil
	}
	return &Finding{Summary: s.scan.words(), Now: s.commit(), ForGood: s.scan.advice()}
}

// WaiterScan is the code of a wait that the waiter's own scan has caused.
const WaiterScan = "waiter-scan"

func waitersScan(s suspect) *Finding {
	w := s.most(func(w *model.Wait) bool { return w.Scan != nil })
	if w == nil || lockingScan(s) != nil {
		return nil
	}
	way := access{*w.Scan}
	return &Finding{
		Summary: reason.WaitersScan.With(model.Args{Verb: s.waiter(w).Running().Verb, Table: way.Table, Parts: []model.Reason{way.because()}}),
		Now:     s.commit(),
		ForGood: way.advice(),
	}
}

// waitersScanAlways comes first in the blame, where the holders are many and brief. A holder that is stuck matters more.
func waitersScanAlways(s suspect) *Finding {
	if !s.recurs {
		return nil
	}
	return waitersScan(s)
}

func (sc *scan) words() model.Reason {
	switch {
	case sc.read == 0:
		return reason.Scans.With(model.Args{Table: sc.Table, Parts: []model.Reason{sc.because()}})
	case sc.byLocks:
		return reason.LockedToChange.With(model.Args{Count: sc.read, Total: sc.used, Parts: []model.Reason{sc.because()}})
	}
	return reason.ExaminedToUse.With(model.Args{Count: sc.read, Total: sc.used, Parts: []model.Reason{sc.because()}})
}

type access struct{ model.Access }

// WhyItScans is the end of a sentence about a scan, and its remedy.
func WhyItScans(a model.Access) (model.Reason, remedy.Advice) {
	return access{a}.because(), access{a}.advice()
}

// because ends a sentence about a scan.
func (a access) because() model.Reason {
	index := reason.AnyIndexOn.With(model.Args{Column: a.Column})
	if a.Index != "" {
		index = reason.TheIndex.With(model.Args{Name: a.Index})
	}
	switch a.Obstacle {
	case indexing.NoIndex:
		return reason.NoIndexBegins.With(model.Args{Table: a.Table, Column: a.Column})
	case indexing.Sort:
		return reason.SortLocksAll
	case indexing.Percent:
		return reason.LeadingWildcard.Of(index)
	case indexing.Underscore:
		return reason.LeadingUnderscore.Of(index)
	case indexing.Conversion:
		return reason.ComparesWithNumber.With(model.Args{Column: a.Column, Parts: []model.Reason{index}})
	case indexing.Function:
		return reason.FunctionAround.With(model.Args{Column: a.Column, Parts: []model.Reason{index}})
	case indexing.Disabled:
		return reason.IndexIsHidden.Of(index)
	case indexing.Partial:
		return reason.IndexHasSome.Of(index)
	case indexing.Unused:
		return reason.IndexIsUnused.Of(index)
	case indexing.Hidden:
		return reason.IndexesUnseen
	}
	return reason.ProbablyAScan
}

func (sc *scan) advice() remedy.Advice {
	advice := sc.access.advice()
	if sc.Obstacle == indexing.NoIndex && sc.Mend != "" && sc.used >= indexing.ManyRows && sc.read <= indexing.ScanRatio*sc.used {
		return advice.And(remedy.StillScans.For())
	}
	return advice
}

func (a access) advice() remedy.Advice {
	var mend remedy.Advice
	if a.Mend != "" {
		mend = remedy.AddIndex.On(a.Mend)
	}
	switch a.Obstacle {
	case indexing.Disabled:
		return remedy.EnableIndex.On(a.Mend)
	case indexing.Conversion:
		return remedy.QuoteValue.On(a.Column).And(mend)
	case indexing.Underscore:
		return remedy.Escape.On(a.Column).And(mend)
	case indexing.Percent, indexing.Function:
	case indexing.Hidden:
		if a.Columns != nil {
			return remedy.CheckIndex.On(strings.Join(a.Columns, ", "))
		}
	default:
		if a.Mend != "" {
			return mend
		}
	}
	return remedy.SelectFirst.For()
}
