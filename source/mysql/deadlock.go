package mysql

import (
	"context"
	"slices"

	"locktop/internal/innodb"
	"locktop/model"
)

// readDeadlock parses the status text's latest deadlock, when it has changed.
func (r *reading) readDeadlock(ctx context.Context) {
	if r.status.Deadlock == "" {
		return
	}
	if r.status.Deadlock != r.memory.deadlockText {
		d := innodb.ParseDeadlock(r.status.Deadlock, r.columnSource(ctx))
		// Both stamps are in the server's zone, whichever that is.
		if ago, ok := innodb.Since(d.Stamp, r.status.Stamp); ok {
			d.At = r.snap.TakenAt.Add(-max(ago, 0))
		}
		r.addEarlierStatements(ctx, &d)
		if r.memory.polls > 0 && d.ID != r.memory.deadlock.ID {
			r.memory.deadlocks.seen++
		}
		r.memory.deadlock, r.memory.deadlockText = d, r.status.Deadlock
	}
	r.snap.Deadlocks = []model.Deadlock{r.memory.deadlock}
}

// addEarlierStatements finds the statements that took the first locks, which
// the report does not show. It adds them only where it is certain.
func (r *reading) addEarlierStatements(ctx context.Context, d *model.Deadlock) {
	r.readHistory(ctx, r.where(func(s *session) bool {
		return slices.ContainsFunc(d.Parties, func(p model.Party) bool { return p.Connection == s.ID })
	}))
	for i := range d.Parties {
		p := &d.Parties[i]
		s := r.sessions[p.Connection]
		if s == nil || s.past == nil {
			continue
		}
		since, boundary := s.historyBefore(p, p.Name() == d.Victim).transaction()
		if boundary != nil && boundary.begins() || len(since) > 0 && since[len(since)-1].inTransaction {
			for _, statement := range statements(since) {
				p.Earlier = append(p.Earlier, statement.SQL)
			}
		}
	}
}

// historyBefore is the history up to the party's statement, or nil when that cannot be placed.
func (s *session) historyBefore(p *model.Party, victim bool) history {
	past := *s.past
	stillOpen := s.Trx != nil && s.Trx.ID == p.Trx
	if stillOpen && s.Statement == p.Statement {
		return past
	}
	for i, e := range slices.Backward(past) {
		switch {
		case e.queryID != "":
			if e.queryID == p.QueryID {
				return past[:i]
			}
		// The latest deadlock is the victim's latest.
		case victim && e.errno == errDeadlock, stillOpen && e.SQL == p.Statement:
			return past[:i]
		}
	}
	return nil
}
