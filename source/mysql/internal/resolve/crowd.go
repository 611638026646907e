package resolve

import (
	"slices"
	"sync"
	"time"

	"locktop/model"
	"locktop/source/internal/fact"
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
	// With so many waits a second, nearly every holder is seen to wait, and the history adds little.
	busyWaitsPerSecond, busyHistoryEvery = 100, 30 * time.Second
)

// roster is who was connected at the last poll of a crowded server.
type roster struct {
	threads []facts.Thread
	// index is made by the first sample that needs it, since most polls have none after them.
	index func() rosterIndex
	// fromThreads is set when performance_schema listed them.
	fromThreads bool
	// waiters is how many the last reading had, and rowWaits InnoDB's count of all waits before it was made.
	waiters  int
	rowWaits int64
}

type rosterIndex struct{ byConnection, byThread map[string]*facts.Thread }

func (ro roster) newIndex() rosterIndex {
	index := rosterIndex{make(map[string]*facts.Thread, len(ro.threads)), make(map[string]*facts.Thread, len(ro.threads))}
	for i := range ro.threads {
		t := &ro.threads[i]
		index.byConnection[t.Connection], index.byThread[t.Thread] = t, t
	}
	return index
}

// ThreadOf is a connection's id in performance_schema, if that is remembered.
func (m Memory) ThreadOf(connection string) string {
	if at := slices.IndexFunc(m.roster.threads, func(t facts.Thread) bool { return t.Connection == connection }); at >= 0 {
		return m.roster.threads[at].Thread
	}
	return ""
}

// IsPacked reports whether there are so many connections that innodb_trx, where it is cheap, is read in the status text's place.
func (m Memory) IsPacked() bool { return len(m.roster.threads) > fewConnections }

func (r *resolver) isCrowded() bool { return r.connections() >= crowd }

func (r *resolver) connections() int {
	if r.fromRoster {
		return len(r.Memory.roster.threads)
	}
	return len(r.all)
}

// rememberRoster is for the samples that follow. In a large pile-up, or after a wait above InnoDB, they need the threads afresh.
func (r *resolver) rememberRoster() {
	if r.count(func(s *session) bool { return s.waitKind != "" || s.Awaits != "" }) > 0 {
		r.next.aboveInnoDBAt = r.snap.TakenAt
	}
	lately := r.snap.TakenAt.Sub(r.next.aboveInnoDBAt) < listThreadsFor
	waiters := r.count(func(s *session) bool { return s.wait != nil })
	switch {
	case lately, !r.isCrowded(), r.next.settings.outputLocks, waiters > fewStatements, r.MissesWaiters:
		r.next.roster = roster{}
	case r.Purpose == Poll:
		r.next.roster = roster{threads: r.threads, fromThreads: r.threadsRead, rowWaits: r.rowWaitsBegun()}
		r.next.roster.index = sync.OnceValue(r.next.roster.newIndex)
	}
	r.next.roster.waiters = waiters
}

// connection returns nil for one that is not listed. A sample that goes by the roster has only those that InnoDB mentions.
func (r *resolver) connection(id string) *session {
	if s := r.sessions[id]; s != nil || !r.fromRoster || id == "" || id == "0" || slices.Contains(r.server.Own, id) {
		return s
	}
	t := r.Memory.roster.index().byConnection[id]
	if t == nil && r.threadsRead {
		for _, row := range ask(r, r.Facts.Threads, id).Rows {
			t = &row
		}
	}
	if t == nil {
		return nil
	}
	s := sessionOf(*t)
	// It is idle, unless InnoDB says otherwise.
	s.Idle, s.Time, s.State, s.Statement, s.Cut, s.StatementID = s.Role == model.Client, justBegun, "", "", false, ""
	r.add(&s)
	return &s
}

func (r *resolver) thread(id string) *session {
	if s := r.byThread[id]; s != nil || id == "" || !r.fromRoster {
		return s
	}
	if t := r.Memory.roster.index().byThread[id]; t != nil {
		return r.connection(t.Connection)
	}
	return nil
}

// fewCanWait reports whether innodb_trx is safe to read, by InnoDB's count of the waits that have begun since the reading before.
func (r *resolver) fewCanWait() bool {
	if !ask(r, r.Facts.Metrics, fact.All).Read {
		return true // which asks for nothing more yet
	}
	before, begun := r.Memory.roster, r.rowWaitsBegun()
	r.edges, r.next.roster.rowWaits = safeEdges+1, begun
	if before.rowWaits > 0 && begun >= before.rowWaits {
		waiters := before.waiters + int(min(begun-before.rowWaits, safeEdges))
		r.edges = waiters*waiters/2 + waiters*r.connections()/2
	}
	return r.trxSafe()
}

// rowWaitsMetric costs less than the global status does, which adds up every connection's.
const rowWaitsMetric = "lock_row_lock_waits"

// rowWaitsBegun is 0 where that counter is off.
func (r *resolver) rowWaitsBegun() int64 {
	for _, m := range r.Facts.Metrics.Replies[fact.All].Rows {
		if m.Name == rowWaitsMetric && !m.Disabled {
			return m.Count
		}
	}
	return 0
}

// needsStatus is true of a transaction of which the roster and innodb_trx do not say enough: whose it is, or which statement it has cut.
func (r *resolver) needsStatus(row facts.Trx) bool {
	return r.fromRoster && !r.threadsRead && (row.Cut || r.Memory.roster.index().byConnection[row.Connection] == nil)
}

// scansHistory is set where reading one connection's statements walks those of a crowd. MySQL 8 has an index.
func (r *resolver) scansHistory() bool { return !r.server.DataLocks && r.isCrowded() }

// sparesHistory reports whether this reading makes do with what InnoDB shows of its waits, all of which are short.
func (r *resolver) sparesHistory() bool {
	waits := r.count(func(s *session) bool { return s.wait != nil })
	short := r.count(func(s *session) bool { return s.request != nil && s.wait != nil && s.wait.Age.About() < settledSeconds })
	since := r.snap.TakenAt.Sub(r.Memory.historyReadAt)
	readLately := since < costlyHistoryEvery && r.Memory.failures.sampled || since < busyHistoryEvery && r.isBusy()
	return r.scansHistory() && r.threadsRead && short == waits && (r.Purpose == Sample || r.Purpose == Poll && readLately)
}

// isBusy goes by the waits that have begun since the poll before.
func (r *resolver) isBusy() bool {
	before, begun := r.Memory.failures, r.snap.Counters.RowWaits
	return begun != nil && float64(*begun-before.rowWaits) >= busyWaitsPerSecond*r.snap.TakenAt.Sub(before.since).Seconds()
}
