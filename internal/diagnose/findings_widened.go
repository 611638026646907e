package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"locktop/internal/indexing"
	"locktop/internal/lockmode"
	"locktop/internal/remedy"
	"locktop/internal/sqltext"
	"locktop/internal/words"
	"locktop/model"
)

// This file has the findings of a statement that locks more than it seems to.

func foreignKey(s suspect) *finding {
	hold, w := s.locking(func(h model.Hold, _ *model.Wait) bool { return h.ForeignKey != "" })
	if w == nil {
		return nil
	}
	f := &finding{
		Summary: fmt.Sprintf("%sholds the parent row %s for the foreign key %s", s.who, w.Lock.Brief(), hold.ForeignKey),
		Now:     s.commit(),
		ForGood: remedy.SplitParent.For(w.Lock.Object),
	}
	if s.waiter(w).Running().Verb == "DELETE" {
		f.ForGood = s.letGoSooner()
	}
	return f
}

// foreignKeyCheck is the other way round: the waiter's statement does not name the table for which it waits.
func foreignKeyCheck(s suspect) *finding {
	w := s.most(func(w *model.Wait) bool { return w.ForeignKey != "" })
	if w == nil {
		return nil
	}
	f := &finding{
		Summary: fmt.Sprintf("%sholds %s, and %s waits for it in its own check of the foreign key %s", s.who, w.Lock.Brief(), w.Waiter, w.ForeignKey),
		Now:     s.commit(),
		ForGood: s.letGoSooner(),
	}
	if st := s.graph.HoldOf(s.ID, w).Parsed(); !w.OnChild && (st.Verb == "UPDATE" || st.Kind == sqltext.ExclusiveRead) {
		f.ForGood = remedy.SplitParent.For(w.Lock.Object)
	}
	return f
}

func isPlainRead(st *sqltext.Statement) bool { return st.Kind == sqltext.Read && st.Understood }

func serializable(s suspect) *finding {
	f := &finding{Now: s.commit(), ForGood: remedy.LowerLevel.For()}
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
		f.Summary = fmt.Sprintf("%sshare-locks %s at SERIALIZABLE, where even a plain SELECT does so", s.who, held.Lock.Brief())
	case held != nil:
		f.Summary = fmt.Sprintf("%slocked %s with a plain SELECT, because it runs at SERIALIZABLE", s.who, held.Lock.Brief())
	case wanted != nil:
		f.Summary = fmt.Sprintf("%sholds %s, and the plain SELECT of %s waits for it because that runs at SERIALIZABLE", s.who, wanted.Lock.Brief(), wanted.Waiter)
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

func lockingJoin(s suspect) *finding {
	hold, w := s.locking(func(h model.Hold, w *model.Wait) bool {
		st := h.Parsed()
		return w.Lock.Kind == model.KindRow && st.Kind.LocksRows() && !st.Copies && !st.LocksSome && s.mainTable(h, w) != nil
	})
	if w == nil {
		return nil
	}
	st, main := hold.Parsed(), s.mainTable(hold, w)
	f := &finding{
		Summary: fmt.Sprintf("%slocked %s only because its %s of %s also reads that table", s.who, w.Lock.Brief(), st.Verb, main.Name.Name),
		Now:     s.commit(),
		ForGood: remedy.ReadApart.For(w.Lock.Object),
	}
	if st.Kind == sqltext.ExclusiveRead {
		f.Summary = fmt.Sprintf("%slocked %s through a join: FOR UPDATE locks every table of it, and not only %s", s.who, w.Lock.Brief(), main.Name.Name)
	}
	// OF came with SKIP LOCKED, and MariaDB lacks it.
	if server := s.server(); st.Kind == sqltext.ExclusiveRead && server.SkipLocked && server.Flavor == model.MySQL {
		f.ForGood = remedy.LockOf.For("FOR UPDATE OF "+st.Spell(cmp.Or(main.Alias, main.Name.Name)), "FOR UPDATE")
	}
	return f
}

func insertSelect(s suspect) *finding {
	hold, w := s.locking(func(h model.Hold, w *model.Wait) bool {
		st := h.Parsed()
		askedFor := slices.ContainsFunc(st.Tables, func(table sqltext.Table) bool { return table.Clause > 0 })
		return st.Copies && !askedFor && w.Lock.Kind == model.KindRow && st.Names(s.DB, w.Lock.Object) && !st.Targets(s.DB, w.Lock.Object)
	})
	if w == nil || s.Trx.ReadsCommitted() {
		return nil
	}
	return &finding{
		Summary: fmt.Sprintf("%sshare-locks every row of %s that its %s ... SELECT has read", s.who, w.Lock.Object, hold.Parsed().Verb),
		Now:     s.commit(),
		ForGood: remedy.CopyFreely.For(),
	}
}

func trigger(s suspect) *finding {
	isTrigger := func(r model.Routine) bool { return r.Kind == "trigger" }
	hold, w := s.locking(func(h model.Hold, w *model.Wait) bool {
		return w.Lock.Kind == model.KindRow && h.Via != nil && slices.ContainsFunc(h.Via.Routines, isTrigger)
	})
	if w == nil {
		return nil
	}
	name := hold.Via.Routines[slices.IndexFunc(hold.Via.Routines, isTrigger)].Name
	return &finding{
		Summary: fmt.Sprintf("%slocked %s in the trigger %s, which its statement set off", s.who, w.Lock.Brief(), name),
		Now:     s.commit(),
		ForGood: remedy.NoTrigger.For(w.Lock.Object),
	}
}

const errLockWaitTimeout = 1205

var errorWords = map[int64]string{
	errLockWaitTimeout: "a lock wait timeout", errDuplicate: "a duplicate key", 3572: "NOWAIT", 1317: "a cancel", 3024: "a time limit", 1969: "a time limit",
}

func failedStatement(s suspect) *finding {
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
		failed := fmt.Sprintf("its %s failed with error %d", st.Parsed().Gist(), st.Error)
		if reason := errorWords[st.Error]; reason != "" {
			failed += " (" + reason + ")"
		}
		f := &finding{Summary: s.who + "went on holding its earlier locks after " + failed, Now: s.end("roll back"), ForGood: remedy.RollBackOnError.For()}
		if tookIt {
			f.Summary = s.who + "keeps the lock that it took before " + failed
		}
		return f
	}
	return nil
}

func lockingScan(s suspect) *finding {
	if s.scan == nil || jobQueue(s) != nil || insertSelect(s) != nil {
		return nil
	}
	isScanned := func(w *model.Wait) bool {
		return w.Lock.Kind == model.KindRow && (s.scan.statement.Tables == nil || w.Lock.Object == "" || s.scan.statement.Names(s.DB, w.Lock.Object))
	}
	if len(s.waits) > 0 && s.first(isScanned) == nil {
		return nil
	}
	return &finding{Summary: s.who + s.scan.words(), Now: s.commit(), ForGood: s.scan.advice()}
}

func (sc *scan) words() string {
	switch {
	case sc.read == 0:
		return "scans " + sc.Table + sc.because()
	case sc.byLocks:
		return fmt.Sprintf("locked %s to change %d%s", words.Count(sc.read, "row"), sc.used, sc.because())
	}
	return fmt.Sprintf("examined %s to use %d%s", words.Count(sc.read, "row"), sc.used, sc.because())
}

type access struct{ model.Access }

// because ends a sentence about a scan.
func (a access) because() string {
	index := "any index on " + a.Column
	if a.Index != "" {
		index = "the index " + a.Index
	}
	switch a.Obstacle {
	case indexing.NoIndex:
		return ", because no index of " + a.Table + " begins with " + cmp.Or(a.Column, "a column of its WHERE")
	case indexing.Sort:
		return ", because no index has them in order, and a sort locks all that it reads"
	case indexing.Percent:
		return ", because the leading wildcard % of its LIKE defeats " + index
	case indexing.Underscore:
		return ", because the _ that begins its LIKE is a wildcard, which defeats " + index
	case indexing.Conversion:
		return ", because it compares the text in " + a.Column + " with a number, which defeats " + index
	case indexing.Function:
		return ", because the function around " + a.Column + " defeats " + index
	case indexing.Disabled:
		return ", because " + index + " is hidden from the optimizer"
	case indexing.Partial:
		return ", because " + index + " has only some of the columns of its WHERE"
	case indexing.Unused:
		return ", although there is " + index + "; EXPLAIN shows the plan"
	case indexing.Hidden:
		return ": a scan, but this account cannot see the table's indexes"
	}
	return ": probably a scan"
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
		mend = remedy.AddIndex.For(a.Mend)
	}
	switch a.Obstacle {
	case indexing.Disabled:
		return remedy.EnableIndex.For(a.Mend)
	case indexing.Conversion:
		return remedy.QuoteValue.For(a.Column).And(mend)
	case indexing.Underscore:
		return remedy.Escape.For(a.Column).And(mend)
	case indexing.Percent, indexing.Function:
	case indexing.Hidden:
		if a.Columns != nil {
			return remedy.CheckIndex.For(strings.Join(a.Columns, ", "))
		}
	default:
		if a.Mend != "" {
			return mend
		}
	}
	return remedy.SelectFirst.For()
}
