package resolve

import (
	"cmp"
	"math"
	"slices"

	"locktop/model"
	"locktop/source/mysql/internal/facts"
)

// This file gives a session the statements that a reading shows of it.

// maxWhole is more than an ORM's widest statement. A bulk insert would swell every reading.
const maxWhole = 16 << 10

// completeStatement finds all of a running statement that is cut. The processlist has it, but is read
// later than the threads, and an ORM's next statement can begin with the same thousand bytes.
func (r *resolver) completeStatement(s *session) {
	if known := r.stillRunning(s); known != nil {
		if !known.Cut {
			s.Whole = model.SQL(known.SQL)
		}
		return
	}
	for _, t := range ask(r, r.Facts.Processlist, s.ID).Rows { // a failure leaves it cut
		if !t.Cut && len(t.Statement) <= maxWhole && sameStart(t.Statement, s.Statement) && r.ranThroughout(s, t) {
			s.Whole = model.SQL(t.Statement)
		}
	}
}

// ranThroughout reports whether the statement in a later row of the processlist had begun before this reading.
func (r *resolver) ranThroughout(s *session, later facts.Thread) bool {
	const longerThanAReading = 5
	switch {
	case later.Time.About() >= longerThanAReading && later.Time.About() >= math.Floor(s.Time.About()):
		return true
	case s.thread == "":
		return later.QueryID != "" && later.QueryID == s.queryID()
	}
	running := ask(r, r.Facts.StillRunning, s.thread).Rows
	return len(running) > 0 && !slices.ContainsFunc(running, func(e facts.Event) bool { return !e.Timed || e.Recent })
}

// showEarlier lists what the session ran before its running statement, in the order in which that began.
func (r *resolver) showEarlier(s *session) {
	events, gap, unseen := s.earlier(), false, false
	if _, open := s.inTransaction(); open || s.past == nil {
		t := r.transcriptOf(s)
		events, gap, unseen = t.events, t.gap != "", t.unseen
	}
	movedOn := true
	if running := slices.IndexFunc(events, event.isRunning); running >= 0 {
		unseen, movedOn = events[running].afterGap, !s.showed(events[running]) && !sameStart(events[running].SQL, s.Statement)
		events = slices.Delete(slices.Clone(events), running, running+1)
	}
	if n := len(events); movedOn && n > 0 && s.isRunning() && events[n-1].Recent && sameStart(events[n-1].SQL, string(s.Statement)) {
		events = events[:n-1] // it ended between the two reads
	}
	s.Earlier, s.shown = nil, nil
	for _, e := range slices.SortedStableFunc(slices.Values(events), func(a, b event) int { return cmp.Compare(a.ID, b.ID) }) {
		gap = gap || e.afterGap || runsSQL(e) && e.SQL == ""
		if runsSQL(e) && e.SQL != "" {
			st := e.statement()
			st.AfterGap, st.Depth = gap, len(events.around(e))
			s.Earlier, s.shown, gap = append(s.Earlier, st), append(s.shown, e), false
		}
	}
	s.Unseen = unseen || gap
}

func (e event) statement() model.Statement {
	st := model.Statement{SQL: model.SQL(e.SQL), Cut: e.Cut, Examined: e.Examined, Rows: e.Rows, Error: e.Errno}
	if e.Timed {
		st.Ago = microseconds(e.StartedAgo)
	}
	if e.Timed && !e.endUnseen {
		st.Seconds = microseconds(e.StartedAgo - e.EndedAgo)
	}
	return st
}

// microseconds keeps a recording's numbers short, and never gives the 0 that means "not known".
func microseconds(seconds float64) float64 { return max(math.Round(seconds*1e6), 1) / 1e6 }

// stepOf is an event's place among the session's statements, counted from 1, or 0.
func (s *session) stepOf(e event) int {
	at := slices.IndexFunc(s.shown, func(shown event) bool { return shown.ID == e.ID })
	if at < 0 && s.isRunning() && (e.EndID == 0 || e.Recent && sameStart(e.SQL, s.Statement)) {
		return len(s.shown) + 1
	}
	return at + 1
}
