package resolve

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"time"

	"locktop/internal/reason"
	"locktop/internal/sqltext"
	"locktop/model"
	"locktop/source/internal/fact"
	"locktop/source/mysql/internal/facts"
)

// event is a statement, with what other readings and other tables add to it.
type event struct {
	facts.Event
	// ranProgram is set when it ran stored code, some of whose steps have no text.
	ranProgram bool
	// afterGap is set when statements just before it may be missing, and endUnseen when it was last seen running.
	afterGap, endUnseen bool
	wait                seenWait
}

// history is a thread's statements, in the order in which they ended.
type history []event

func historyOf(rows []facts.Event) history {
	h := make(history, len(rows))
	for i, row := range rows {
		h[i].Event = row
	}
	return h
}

const (
	errDeadlock = 1213
	// inStoredProgram is the name of every statement that a procedure runs.
	inStoredProgram = "stmt"
	// executed is the name of a binary prepared statement, whose text some releases omit.
	executed = "Execute"
	// mostHistories bounds the threads whose history one statement reads.
	mostHistories = 400
	// historyLength is how many statements the server keeps by default.
	historyLength = 10
)

func (r *resolver) readHistory(sessions []*session) {
	for _, s := range first(sessions, mostHistories) {
		if s.past != nil || s.thread == "" || r.historySpared {
			continue
		}
		reply := ask(r, r.Facts.History, s.thread)
		r.Failed(reply.Err, model.SectionServer, reason.StatementHistory, needPerformanceSchema)
		if reply.OK() && (len(reply.Rows) > 0 || r.readInstruments(false).History) {
			s.setHistory(historyOf(reply.Rows))
		}
	}
}

// readTargets reads the histories that show whether a kill's targets have run anything since.
func (r *resolver) readTargets() {
	r.readHistory(r.where(func(s *session) bool { return slices.Contains(r.Targets, s.ID) }))
}

func (s *session) setHistory(events []event) {
	past := history{}
	for _, e := range events {
		if e.EndID > 0 {
			past = append(past, e)
		} else {
			s.setCurrent(e)
			s.underWay = append(s.underWay, e)
		}
	}
	slices.SortFunc(s.underWay, func(a, b event) int { return cmp.Compare(b.ID, a.ID) })
	slices.SortFunc(past, inEndOrder)
	s.past = &past
	s.StatementID = latestStatementID(events)
	// The processlist counts whole seconds, and from the start of the last statement.
	if n := len(past); s.Idle && n > 0 && past[n-1].Timed {
		s.Time = model.Exactly(past[n-1].EndedAgo)
	}
}

// A statement ends after those of the stored programs that it runs.
func inEndOrder(a, b event) int {
	return cmp.Or(cmp.Compare(a.EndID, b.EndID), cmp.Compare(b.ID, a.ID))
}

// latestStatementID numbers the client's own last statement, and not one of a stored program that it runs.
func latestStatementID(events []event) string {
	if len(events) == 0 {
		return ""
	}
	end := func(e event) int64 { return cmp.Or(e.EndID, math.MaxInt64) }
	latest := slices.MaxFunc(events, func(a, b event) int { return cmp.Or(cmp.Compare(end(a), end(b)), cmp.Compare(b.ID, a.ID)) })
	return strconv.FormatInt(latest.ID, 10)
}

// setCurrent takes a running statement's exact age, if it is the one that the threads showed.
func (s *session) setCurrent(e event) {
	if s.current == nil || e.ID > s.current.ID {
		s.current = &e
	}
	if !s.Idle && e.Timed && s.Applier == "" && math.Abs(e.StartedAgo-s.Time.About()) < 1.5 {
		s.Time = model.Exactly(e.StartedAgo)
	}
}

func (r *resolver) readCurrent(sessions []*session) {
	for _, s := range sessions {
		if s.past == nil && s.thread != "" && !r.historySpared && r.readInstruments(false).History {
			for _, e := range historyOf(ask(r, r.Facts.Current, s.thread).Rows) { // a failure leaves whole seconds
				s.setCurrent(e)
			}
		}
	}
}

// lockers are the sessions that lately took a lock which no list of transactions would show.
func (r *resolver) lockers() (sessions []*session) {
	if !r.threadsRead {
		return nil
	}
	for _, thread := range ask(r, r.Facts.Lockers, fact.All).Rows { // readHistory reports a failure to read this table
		if s := r.byThread[thread]; s != nil {
			sessions = append(sessions, s)
		}
	}
	return sessions
}

func (h *history) events() history {
	if h == nil {
		return nil
	}
	return *h
}

// earlier is the finished statements of the open transaction. Without one, it
// is the statements that took explicit locks, or else an idle session's last.
func (s *session) earlier() history {
	past := s.past.events()
	if statements, open := s.inTransaction(); open {
		return statements
	}
	if locks := past.explicitLocks(); len(locks) > 0 || !s.Idle {
		return locks
	}
	return past[max(len(past)-1, 0):]
}

// explicitLocks are the LOCK, FLUSH and BACKUP statements whose locks are still held.
func (h history) explicitLocks() history {
	var tables, global, backup, tablesBackup, binlog history
	for i, e := range h {
		this := h[i : i+1]
		st := sqltext.Parse(e.SQL, e.Cut)
		switch kind := st.Kind; {
		case e.Name == "Change user", e.Name == "Reset Connection":
			tables, global, backup, tablesBackup, binlog = nil, nil, nil, nil, nil
		case kind == sqltext.LockTables && e.Errno == errDeadlock:
			tables = nil
		case e.Errno != 0:
		case e.Name == "unlock_tables":
			tables, global, tablesBackup = nil, nil, nil
		case e.Name == "unlock_binlog":
			binlog = nil
		case e.Name == "begin":
			tables = nil
		case e.Name == "unlock_instance", kind == sqltext.BackupStage && st.Stage == "END":
			backup = nil
		case kind == sqltext.LockTables, kind == sqltext.FlushAndLock:
			tables = this
		case kind == sqltext.GlobalReadLock:
			global = this
		case kind == sqltext.BackupLock && st.Object == "TABLES":
			tablesBackup = this
		case kind == sqltext.BackupLock && st.Object == "BINLOG":
			binlog = this
		case kind == sqltext.BackupLock, kind == sqltext.BackupStage:
			backup = this
		}
	}
	return slices.Concat(backup, tablesBackup, binlog, global, tables)
}

// runsSQL is false for a command such as a ping, and for one that only prepares a statement.
func runsSQL(e event) bool {
	switch e.Name {
	case executed, "execute_sql":
		return true
	case "Prepare", "prepare_sql", "Close stmt", "Reset stmt", "error":
		return false
	}
	return e.SQL != ""
}

// isOpaque reports whether a statement's text does not say all that it has done.
func isOpaque(e event) bool { return runsSQL(e) && !sqltext.Parse(e.SQL, e.Cut).Understood }

// endedAt is when a finished statement ended, or the reading's start if it ended after that.
func (r *resolver) endedAt(e facts.Event) time.Time {
	return r.snap.TakenAt.Add(-time.Duration(max(e.EndedAgo-e.ReadAfter, 0) * float64(time.Second)))
}
