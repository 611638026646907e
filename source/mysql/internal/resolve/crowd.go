package resolve

import (
	"slices"
	"time"

	"locktop/model"
	"locktop/source/mysql/internal/facts"
)

// Most of what a reading costs grows with the connections, idle or not. This file keeps that out of a crowded server's samples.

const (
	// crowd is the connections from which listing them costs more than all the rest of a sample.
	crowd = 300
	// Only the threads show a wait above InnoDB. So samples list them for this long after one.
	listThreadsFor = time.Minute
	// costlyHistoryEvery is how often short waits are worth a scan of every connection's history.
	costlyHistoryEvery = 5 * time.Second
)

// roster is who was connected at the last poll of a crowded server.
type roster struct {
	// byConnection has only what does not change while a connection lasts.
	byConnection map[string]facts.Thread
	byThread     map[string]string
	// fromThreads is set when performance_schema listed them.
	fromThreads bool
}

// ThreadOf is a connection's id in performance_schema, if that is remembered.
func (m Memory) ThreadOf(connection string) string { return m.roster.byConnection[connection].Thread }

// IsPacked reports whether there are so many connections that innodb_trx, where it is cheap, is read in the status text's place.
func (m Memory) IsPacked() bool { return len(m.roster.byConnection) > fewConnections }

func (r *resolver) isCrowded() bool { return r.connections() >= crowd }

func (r *resolver) connections() int {
	if r.fromRoster {
		return len(r.Memory.roster.byConnection)
	}
	return len(r.all)
}

// rememberRoster is for the samples that follow. In a large pile-up, or after a wait above InnoDB, they need the threads afresh.
func (r *resolver) rememberRoster() {
	if r.count(func(s *session) bool { return s.waitKind != "" || s.Awaits != "" }) > 0 {
		r.next.aboveInnoDBAt = r.snap.TakenAt
	}
	lately := r.snap.TakenAt.Sub(r.next.aboveInnoDBAt) < listThreadsFor
	switch {
	case lately, !r.isCrowded(), r.next.settings.outputLocks, r.count(func(s *session) bool { return s.wait != nil }) > fewStatements:
		r.next.roster = roster{}
	case r.Purpose == Poll:
		r.next.roster = roster{make(map[string]facts.Thread, len(r.threads)), make(map[string]string, len(r.threads)), r.threadsRead}
		for _, t := range r.threads {
			r.next.roster.byConnection[t.Connection], r.next.roster.byThread[t.Thread] = t, t.Connection
		}
	}
}

// connection returns nil for one that is not listed. A sample that goes by the roster has only those that InnoDB mentions.
func (r *resolver) connection(id string) *session {
	if s := r.sessions[id]; s != nil || !r.fromRoster || id == "" || id == "0" || slices.Contains(r.server.Own, id) {
		return s
	}
	t, known := r.Memory.roster.byConnection[id]
	if !known && r.threadsRead {
		for _, t = range ask(r, r.Facts.Threads, id).Rows {
			known = true
		}
	}
	if !known {
		return nil
	}
	s := sessionOf(t)
	// It is idle, unless InnoDB says otherwise.
	s.Idle, s.Seconds, s.State, s.Statement, s.Cut, s.StatementID = s.Role == model.Client, 0, "", "", false, ""
	r.add(&s)
	return &s
}

func (r *resolver) thread(id string) *session {
	if s := r.byThread[id]; s != nil || id == "" {
		return s
	}
	return r.connection(r.Memory.roster.byThread[id])
}

// scansHistory is set where reading one connection's statements walks those of a crowd. MySQL 8 has an index.
func (r *resolver) scansHistory() bool { return !r.server.DataLocks && r.isCrowded() }

// sparesHistory reports whether this reading makes do with what InnoDB shows of its waits, all of which are short.
func (r *resolver) sparesHistory() bool {
	waits := r.count(func(s *session) bool { return s.wait != nil })
	short := r.count(func(s *session) bool { return s.request != nil && s.wait != nil && s.wait.Seconds < settledSeconds })
	lately := r.snap.TakenAt.Sub(r.Memory.historyReadAt) < costlyHistoryEvery
	return r.scansHistory() && r.threadsRead && short == waits && (r.Purpose == Sample || r.Purpose == Poll && lately && r.Memory.failures.sampled)
}
