package resolve

import (
	"errors"
	"slices"
	"strings"

	"locktop/internal/reason"
	"locktop/internal/sqltext"
	"locktop/model"
	"locktop/source/mysql/internal/facts"
)

// Inspected is what a closer look found out about the target.
type Inspected struct {
	Details model.Details
	// MayWait is set unless it is known to wait for no lock, and Opening when it waits to open its tables.
	MayWait, Opening bool

	running *Explainable
	earlier history
}

// Explainable is a statement that a plan could be asked for.
type Explainable struct {
	SQL, Schema  string
	Running, Cut bool
}

func (r *resolver) inspect() {
	s := r.sessions[r.Targets[0]]
	if s == nil {
		return
	}
	r.readHistory([]*session{s})
	r.readPrograms([]*session{s})
	found := &r.inspected
	r.showEarlier(s)
	found.earlier = s.shown
	found.MayWait = s.waitKind != "" || s.request != nil || !r.trxRead
	found.Opening = s.waitKind == model.KindMetadata || s.waitKind == model.KindFlush
	found.Details = model.Details{Earlier: s.Earlier, Program: describeProgram(r.next.programs[s.ID])}
	found.Details.Locks, found.Details.LocksMissing = r.listLocksOf(s)
	if s.isRunning() {
		found.running = r.wholeStatement(s)
		found.Details.Statement = model.SQL(found.running.SQL)
	}
	if len(found.Details.Statement) > facts.PollText && found.running.Cut {
		found.Details.Notes = append(found.Details.Notes, reason.StatementCut)
	}
	if s.past != nil && !s.historyComplete() && r.transcriptOf(s).gap != "" {
		found.Details.Notes = append(found.Details.Notes, reason.MoreStatements)
	}
}

func (r *resolver) wholeStatement(s *session) *Explainable {
	whole := &Explainable{SQL: string(s.Statement), Schema: s.DB, Running: true, Cut: s.Cut}
	if whole.Cut {
		for _, t := range ask(r, r.Facts.Processlist, s.ID).Rows { // a failure leaves it cut
			if strings.HasPrefix(t.Statement, string(s.Statement[:facts.PollText/2])) {
				whole.SQL, whole.Cut = t.Statement, t.Cut
			}
		}
	}
	return whole
}

func describeProgram(p facts.Program) string {
	parts := []string{p.Name, p.Library}
	if p.PID != "" {
		parts = append(parts, "pid "+p.PID)
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", ")
}

// ToExplain chooses a waiter's own statement. For a blocker it chooses the one
// that took the lock, or else its scan, its running statement or its last.
func (i Inspected) ToExplain(target model.Target) (Explainable, error) {
	waits := target.Shown != nil && target.Shown.Waits
	at := -1
	if len(target.Session.Holds) > 0 {
		hold := target.Session.Holds[0]
		locking := string(hold.Statement) // which may have been masked
		if hold.Via != nil && hold.Via.Statement != "" {
			locking = string(hold.Via.Statement)
		}
		at = slices.IndexFunc(i.earlier, func(e event) bool { return e.SQL == locking || sqltext.Mask(e.SQL) == locking })
	}
	if i.running != nil && (waits || at < 0) {
		return *i.running, nil
	}
	if len(i.earlier) == 0 {
		return Explainable{}, errors.New("it is running nothing, and its last statement is not known")
	}
	if at < 0 {
		at = slices.IndexFunc(i.Details.Earlier, model.Statement.LockingScan)
	}
	if at < 0 {
		at = len(i.earlier) - 1
		for at > 0 && i.Details.Earlier[at].Depth > 0 { // the client's own
			at--
		}
	}
	return Explainable{SQL: i.earlier[at].SQL, Schema: i.earlier[at].Schema, Cut: i.earlier[at].Cut}, nil
}
