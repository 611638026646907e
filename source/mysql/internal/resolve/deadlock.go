package resolve

import (
	"cmp"
	"slices"
	"time"

	"locktop/internal/innodb"
	"locktop/model"
)

// latestDeadlock is what polls remember of the status text's deadlock section.
type latestDeadlock struct {
	text     string
	deadlock model.Deadlock
	// counter is the server's count when the text was last read, at that time.
	counter int64
	readAt  time.Time
	tally   deadlockTally
}

// deadlockTally makes up for 5.7, whose counter misses a deadlock when the
// transaction that closed the cycle is the victim.
type deadlockTally struct {
	started            bool
	first, seen, extra int64
}

// correct raises the counter so that it has grown by at least the deadlocks that polls have seen.
func (t *deadlockTally) correct(counter int64) int64 {
	if !t.started || counter < t.first {
		*t = deadlockTally{started: true, first: counter}
	}
	t.extra = max(t.extra, t.seen-(counter-t.first))
	return counter + t.extra
}

// costlyStatusEvery is how often a deadlock is worth the status text, where that is otherwise avoided.
const costlyStatusEvery = 10 * time.Second

func (r *resolver) findDeadlock() {
	latest, counter := &r.next.deadlock, r.snap.Counters.Deadlocks
	counted := *cmp.Or(counter, new(int64(-1)))
	if r.status == nil && (counted != latest.counter || counter == nil) && r.snap.TakenAt.Sub(latest.readAt) > costlyStatusEvery {
		r.readStatus(0)
	}
	if r.status != nil {
		if r.status.Deadlock != latest.text && r.status.Deadlock != "" {
			d := r.parseDeadlock()
			if !latest.readAt.IsZero() && d.ID != latest.deadlock.ID {
				latest.tally.seen++
			}
			latest.text, latest.deadlock = r.status.Deadlock, d
		}
		latest.counter, latest.readAt = counted, r.snap.TakenAt
	}
	if counter != nil {
		r.snap.Counters.Deadlocks = new(latest.tally.correct(counted))
	}
	if latest.text != "" {
		r.snap.Deadlocks = []model.Deadlock{latest.deadlock}
	}
}

func (r *resolver) parseDeadlock() model.Deadlock {
	d := innodb.ParseDeadlock(r.status.Deadlock, r.columnsOf)
	// Both stamps are in the server's zone, whichever that is.
	if ago, ok := innodb.Since(d.Stamp, r.status.Stamp); ok {
		d.At = r.snap.TakenAt.Add(-max(ago, 0))
	}
	for i := range d.Parties {
		p := &d.Parties[i]
		for _, statement := range r.statementsBefore(p, p.Name() == d.Victim).statements() {
			p.Earlier = append(p.Earlier, statement.SQL)
		}
	}
	return d
}

// statementsBefore finds the statements that took the party's first locks, which
// the report does not show. It returns them only where it is certain.
func (r *resolver) statementsBefore(p *model.Party, victim bool) history {
	s := r.sessions[p.Connection]
	if s == nil {
		return nil
	}
	r.readHistory([]*session{s})
	before := s.historyBefore(p, victim)
	since, boundary := before.transaction()
	if boundary != nil && begins(*boundary) || len(since) > 0 && since[len(since)-1].InTransaction {
		return since
	}
	return nil
}

// historyBefore is the history up to the party's statement, or nil when that cannot be placed.
func (s *session) historyBefore(p *model.Party, victim bool) *history {
	past := s.past.events()
	stillOpen := s.Trx != nil && s.Trx.ID == p.Trx
	if stillOpen && s.Statement == p.Statement {
		return &past
	}
	for i, e := range slices.Backward(past) {
		switch {
		case e.QueryID != "":
			if e.QueryID == p.QueryID {
				return new(past[:i])
			}
		// The latest deadlock is the victim's latest.
		case victim && e.Errno == errDeadlock, stillOpen && e.SQL == p.Statement:
			return new(past[:i])
		}
	}
	return nil
}
