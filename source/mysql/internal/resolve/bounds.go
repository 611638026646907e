package resolve

import (
	"slices"

	"locktop/internal/sqltext"
)

// This file finds where transactions begin and end in a history.

// bounded is the statements since the last point at which no transaction was open.
type bounded struct {
	statements history
	// boundary is the statement before them. It is nil when the history does not reach back to it.
	boundary *event
	// begun is set after a BEGIN.
	begun bool
	// autocommit is what the history shows that variable to be.
	autocommit sqltext.Switch
}

// isOpen reports whether the history itself shows that the statements are one transaction.
func (b bounded) isOpen() bool { return b.begun || b.autocommit == sqltext.Off }

func (h history) lastTransaction() bounded {
	b := bounded{statements: h}
	for i, e := range h {
		st := sqltext.Parse(e.SQL, e.Cut)
		switch {
		case begins(e, st):
			b.begun = true
		case e.Name == "Change user", e.Name == "Reset Connection":
			b.begun, b.autocommit = false, sqltext.Untouched
		case ends(e, st), e.Name == "unlock_tables" && b.boundary != nil && b.boundary.Name == "lock_tables":
			b.begun = false
		case st.Autocommit != sqltext.Untouched && e.Errno == 0:
			// Only turning it from off to on commits.
			goesOn := b.begun && b.autocommit != sqltext.Off || st.Autocommit == sqltext.Off && (b.isOpen() || e.InTransaction)
			b.autocommit = st.Autocommit
			if goesOn {
				continue
			}
			b.begun = false
		default:
			continue
		}
		b.statements, b.boundary = h[i+1:], &h[i]
	}
	return b
}

// A binary prepared statement may have no text, so these go by the event's name too.
func begins(e event, st *sqltext.Statement) bool {
	return e.Errno == 0 && (e.Name == "begin" || e.Name == "xa_start" || e.Name == inStoredProgram && st.Kind == sqltext.Begin)
}

// ends reports whether the statement leaves no transaction open.
func ends(e event, st *sqltext.Statement) bool {
	const errInXA = 1399
	if e.Errno == errInXA || !runsSQL(e) {
		return false
	}
	switch e.Name {
	case "commit", "rollback", "xa_commit", "xa_rollback", "lock_tables", "flush":
		return true
	case inStoredProgram, executed:
		if st.Verb == "COMMIT" || st.Kind == sqltext.Rollback {
			return true
		}
	}
	return e.Errno == errDeadlock || st.Commits
}

// inTransaction is the finished statements of the open transaction, if there is one.
func (s *session) inTransaction() (statements history, open bool) {
	past := s.past.events()
	trx := past.lastTransaction()
	switch {
	case len(past) == 0, s.runsDDL(): // which began by committing
		return nil, false
	case trx.isOpen(), s.current != nil && s.current.InTransaction:
		return trx.statements, true
	// Under autocommit, a statement is a transaction that began with it.
	case s.Trx != nil && (s.Idle || s.Trx.Age.Exceeds(s.Time) || past[len(past)-1].InTransaction):
		return trx.statements, true
	}
	return nil, false
}

// reachesBack reports whether nothing of the last transaction can have dropped out of the history.
func (h history) reachesBack(trx bounded) bool {
	return trx.boundary != nil || len(h) > 0 && len(h) < historyLength
}

// beganWithItsWait is as far as whole seconds tell.
func (s *session) beganWithItsWait() bool {
	return s.request != nil && !s.Trx.Age.Exceeds(s.Time) && s.grantedLocks() <= 0 && s.Trx.Changed == 0
}

// historyComplete reports whether every statement of its open transaction is known and understood.
func (s *session) historyComplete() bool {
	if s.Trx == nil {
		return true
	}
	if s.past == nil {
		return s.beganWithItsWait()
	}
	trx := s.past.lastTransaction()
	_, open := s.inTransaction()
	alone := s.isRunning() && !open
	return alone || s.past.reachesBack(trx) && !slices.ContainsFunc(trx.statements, isOpaque)
}
