package resolve

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"locktop/internal/sqltext"
	"locktop/model"
	"locktop/source/internal/fact"
	"locktop/source/mysql/internal/facts"
)

// lastWait is whom a connection was last seen to wait for.
type lastWait struct {
	statement string
	blocker   string
	lockedBy  model.SQL
}

// failures is what polls remember in order to list each failed statement once.
type failures struct {
	// since is the time of the poll before. Its counters say whether anything has waited since.
	since              time.Time
	rowWaits, timeouts int64
	rollbacks          int64
	sampled            bool
	listed             map[[2]string]bool
	waits              map[string]lastWait
}

const errNoWait = 3572

// rememberWaits keeps each waiter's blocker, for when it gives up.
func (r *resolver) rememberWaits() {
	waits := map[string]lastWait{}
	if r.Purpose == Sample {
		r.next.failures.sampled = true
		maps.Copy(waits, r.Memory.failures.waits)
	}
	for _, s := range r.all {
		if s.wait == nil || len(s.wait.Blockers) == 0 {
			continue
		}
		blocker := r.sessions[s.wait.Blockers[0]]
		last := lastWait{statement: string(s.Statement), blocker: blocker.ID}
		if at := slices.IndexFunc(blocker.Holds, func(h model.Hold) bool { return h.Covers(s.wait.Lock) }); at >= 0 {
			last.lockedBy = blocker.Holds[at].Statement
		}
		waits[s.ID] = last
	}
	r.next.failures.waits = waits
}

// findGaveUp searches the history only when there is reason to. No counter shows NOWAIT.
func (r *resolver) findGaveUp() {
	before, now, c := r.Memory.failures, &r.next.failures, r.snap.Counters
	now.since, now.sampled, now.rollbacks = r.snap.TakenAt, false, r.rollbacks
	now.rowWaits, now.timeouts = *cmp.Or(c.RowWaits, new(int64)), *cmp.Or(c.Timeouts, new(int64))
	waiterLeft := len(before.waits) > len(now.waits)
	// No counter shows a waiter whose row has changed, but MariaDB rolls it back.
	rolledBack := r.isMariaDB() && now.rollbacks != before.rollbacks
	stirred := rolledBack || before.sampled || waiterLeft || now.rowWaits != before.rowWaits || now.timeouts != before.timeouts
	if before.since.IsZero() || !stirred || !r.threadsRead || !r.readInstruments(false).History {
		return
	}
	// Where the history is scanned, it takes the counter, a wait above InnoDB, or the rollback of a waiter whose row has changed.
	if r.scansHistory() && now.timeouts == before.timeouts && (!rolledBack || !waiterLeft) && r.snap.TakenAt.Sub(r.next.aboveInnoDBAt) > listThreadsFor {
		return
	}
	now.listed = map[[2]string]bool{}
	for _, e := range r.readFailures(before) {
		id, s := [2]string{e.Thread, strconv.FormatInt(e.ID, 10)}, r.byThread[e.Thread]
		now.listed[id] = true
		if s == nil || before.listed[id] || r.endedAt(e).Before(before.since) {
			continue
		}
		gaveUp := model.GaveUp{Statement: model.SQL(e.SQL), User: s.User, NoWait: e.Errno == errNoWait || sqltext.Parse(e.SQL, e.Cut).NoWait}
		if last := before.waits[s.ID]; last.statement == e.SQL {
			gaveUp.Behind, gaveUp.LockedBy = last.blocker, last.lockedBy
		}
		r.snap.GaveUp = append(r.snap.GaveUp, gaveUp)
	}
}

// readFailures asks, in a crowd, only about the connections that have run something since the poll before.
func (r *resolver) readFailures(before failures) (events []facts.Event) {
	elapsed := r.snap.TakenAt.Sub(before.since).Seconds()
	active := r.where(func(s *session) bool {
		return s.thread != "" && (s.Time.About() <= elapsed+1 || before.waits[s.ID] != lastWait{})
	})
	if !r.isCrowded() || r.scansHistory() || len(active) > mostHistories {
		return ask(r, r.Facts.Failures, fact.All).Rows // readHistory reports a failure to read this table
	}
	for _, s := range active {
		events = append(events, ask(r, r.Facts.Failures, s.thread).Rows...)
	}
	return events
}
