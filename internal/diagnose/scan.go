package diagnose

import (
	"slices"

	"locktop/internal/indexing"
	"locktop/internal/sqltext"
	"locktop/model"
)

// scan is a statement that has read many more rows than it used.
type scan struct {
	access
	// statement is empty where that is not known.
	statement *sqltext.Statement
	// read counts the rows that it examined or, with byLocks, those that its transaction has locked. It is 0 where neither is known.
	read, used int64
	byLocks    bool
}

func (sc scan) isWide() bool {
	if sc.Certain {
		return sc.read == 0 || sc.read > 2*sc.used
	}
	return indexing.IsScan(sc.read, sc.used)
}

// scanOf finds the scan in a session's transaction, or returns nil.
func scanOf(s *model.Session) *scan {
	if s.Trx == nil && s.Access == nil {
		return nil
	}
	// Below REPEATABLE READ, a statement unlocks the rows that its WHERE does not match.
	letsGo := s.Trx.ReadsCommitted()
	const supremum = 1
	whole := scan{statement: sqltext.Parse("", false), read: max(s.Trx.RowsLocked()-supremum, 0), used: s.Trx.RowsChanged(), byLocks: true}
	t := s.Transcript(model.Hold{})
	for i, st := range t.Statements {
		sc := scan{statement: st.Parsed(), read: st.Examined, used: st.Rows}
		if !sc.statement.Kind.LocksRows() {
			continue
		}
		if s.Access != nil && s.Access.Step == i+1 {
			sc.Access = *s.Access
		}
		running := t.Running && i == len(t.Statements)-1
		// The server leaves out the rows that it examined for a derived table.
		joins := changesByWhere(sc.statement) && len(sc.statement.Tables) > 1 && !sc.isWide()
		if joins || st.Examined == 0 && (sc.Obstacle != "" || running && changesByWhere(sc.statement)) {
			sc.read, sc.used, sc.byLocks = whole.read, whole.used, true
		}
		if letsGo && running && sc.Certain {
			sc.read = 0
		}
		keptThem := !letsGo || running || sc.byLocks || s.Trx.RowsLocked() >= max(sc.read/2, indexing.ManyRows)
		if sc.isWide() && keptThem && !sc.statement.Aggregates {
			return &sc
		}
		if sc.statement.Kind != sqltext.Write {
			whole.used += st.Examined
		}
	}
	// Without a statement to blame, the locks may be a SELECT's that returned them all.
	if (len(s.Earlier) == 0 || s.Unseen) && s.Trx.RowsChanged() > 0 && whole.isWide() {
		return &whole
	}
	return nil
}

func changesByWhere(st *sqltext.Statement) bool {
	return slices.Contains([]string{"UPDATE", "DELETE"}, st.Verb)
}
