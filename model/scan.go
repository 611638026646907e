package model

import (
	"slices"

	"locktop/internal/indexing"
	"locktop/internal/sqltext"
)

// Access says why no index leads a statement straight to its rows.
type Access struct {
	// Step is the statement's place in its session's transcript, counted from 1, or 0.
	Step  int    `json:"step,omitempty"`
	Table string `json:"table"`
	// Obstacle is a code for the reason. Column and Index are those that it is about.
	Obstacle string `json:"obstacle"`
	Column   string `json:"column,omitempty"`
	Index    string `json:"index,omitempty"`
	// Certain is set when no plan avoids reading rows that it does not want.
	Certain bool `json:"certain,omitempty"`
	// Columns are those of the index that would serve, and Mend is the DDL that provides it. Neither has a value in it.
	Columns []string `json:"columns,omitempty"`
	Mend    string   `json:"mend,omitempty"`
}

// scan is a statement that has read many more rows than it used.
type scan struct {
	Access
	// statement is empty where that is not known.
	statement *sqltext.Statement
	// read counts the rows that it examined or, with byLocks, those that its transaction has locked. It is 0 where neither is known.
	read, used int64
	byLocks    bool
}

// A scan reads scanRatio times as many rows as it uses. An indexed UPDATE locks two or three records a row.
const scanRatio = 10

func (sc scan) isWide() bool {
	if sc.Certain {
		return sc.read == 0 || sc.read > 2*sc.used
	}
	return sc.read >= indexing.ManyRows && sc.read > scanRatio*sc.used
}

// LockingScan reports whether the statement examined far more rows than it used, and was of a kind that locks them.
// An aggregate uses all that it examines.
func (st Statement) LockingScan() bool {
	return scan{read: st.Examined, used: st.Rows}.isWide() && st.parsed().Kind.LocksRows() && !st.parsed().Aggregates
}

// scanOf finds the scan in a session's transaction, or returns nil.
func scanOf(s *Session) *scan {
	if s.Trx == nil && s.Access == nil {
		return nil
	}
	// Below REPEATABLE READ, a statement unlocks the rows that its WHERE does not match.
	letsGo := s.Trx.readsCommitted()
	const supremum = 1
	whole := scan{statement: sqltext.Parse("", false), read: max(s.Trx.RowsLocked()-supremum, 0), used: s.Trx.RowsChanged(), byLocks: true}
	t := s.Transcript(Hold{})
	for i, st := range t.Statements {
		sc := scan{statement: st.parsed(), read: st.Examined, used: st.Rows}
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
