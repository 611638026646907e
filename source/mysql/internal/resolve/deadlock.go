package resolve

import (
	"cmp"
	"slices"
	"time"

	"locktop/internal/innodb"
	"locktop/internal/reason"
	"locktop/internal/sqltext"
	"locktop/model"
	"locktop/source/internal/fact"
	"locktop/source/mysql/internal/facts"
)

// latestDeadlock is what polls remember of the status text's deadlock section.
type latestDeadlock struct {
	text     string
	deadlock model.Deadlock
	// counter is the server's count when the text was last read, at that time.
	counter int64
	readAt  time.Time
	tally   deadlockTally
	// caught are earlier ones that samples have read since the last poll.
	caught []model.Deadlock
	// unreported is set until a poll has returned the latest.
	unreported bool
	// raised is the server's count of error 1213 when it had made so many rollbacks.
	raised    *int64
	rollbacks int64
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

// mostCaught bounds the deadlocks that the samples between two polls read.
const mostCaught = 3

// catchDeadlock is a sample's look, on a server that has lately had one. A busy connection's history lasts less than a poll.
func (r *resolver) catchDeadlock() {
	latest := &r.next.deadlock
	if r.snap.TakenAt.Sub(latest.deadlock.At) > time.Minute || len(latest.caught) >= mostCaught {
		return
	}
	for _, m := range ask(r, r.Facts.Metrics, fact.All).Rows {
		if m.Name == "lock_deadlocks" && !m.Disabled {
			r.readDeadlock(&m.Count)
		}
	}
}

func (r *resolver) findDeadlock() {
	latest, counter := &r.next.deadlock, r.snap.Counters.Deadlocks
	if r.readDeadlock(counter); counter != nil {
		r.snap.Counters.Deadlocks = new(latest.tally.correct(*counter))
	}
	r.countOtherDeadlocks()
	if latest.text != "" {
		r.snap.Deadlocks, latest.caught = append(slices.Clone(latest.caught), latest.deadlock), nil
	}
	latest.unreported = false
}

// countOtherDeadlocks finds those among metadata locks, which give the same error, and which InnoDB neither counts nor reports.
func (r *resolver) countOtherDeadlocks() {
	c, latest := &r.snap.Counters, &r.next.deadlock
	if !r.server.DataLocks || !r.threadsRead || c.Deadlocks == nil {
		return
	}
	// A deadlock rolls its victim back, so a quiet server need not be asked again.
	if latest.raised == nil || latest.rollbacks != r.rollbacks {
		latest.raised, latest.rollbacks = nil, r.rollbacks
		for _, raised := range ask(r, r.Facts.DeadlockErrors, fact.All).Rows { // a failure leaves it out
			latest.raised = &raised
		}
	}
	if c.DeadlockErrors = latest.raised; latest.raised == nil {
		return
	}
	if others := model.OtherDeadlocks(*latest.raised, *c.Deadlocks); others > 0 {
		r.Notice(model.SectionDeadlocks, reason.UncountedDeadlocks.With(model.Args{Count: others}),
			reason.RetryUncounted)
	}
}

func (r *resolver) readDeadlock(counter *int64) {
	const fewWaiters = 50
	latest, counted := &r.next.deadlock, *cmp.Or(counter, new(int64(-1)))
	cheap := counter != nil && !r.next.settings.outputLocks && r.edges <= fewWaiters*fewWaiters && r.gauge() <= fewWaiters
	if r.status == nil && (counted != latest.counter || counter == nil) && (cheap || r.snap.TakenAt.Sub(latest.readAt) > costlyStatusEvery) {
		r.readStatus(0)
	}
	if r.status == nil {
		return
	}
	if r.status.Deadlock != latest.text && r.status.Deadlock != "" {
		d := r.parseDeadlock()
		if !latest.readAt.IsZero() && d.ID != latest.deadlock.ID {
			latest.tally.seen++
		}
		if latest.unreported && d.ID != latest.deadlock.ID && len(latest.caught) < mostCaught {
			latest.caught = append(slices.Clone(latest.caught), latest.deadlock)
		}
		latest.text, latest.deadlock, latest.unreported = r.status.Deadlock, d, true
	}
	latest.counter, latest.readAt = counted, r.snap.TakenAt
}

func (r *resolver) parseDeadlock() model.Deadlock {
	d := innodb.ParseDeadlock(r.status.Deadlock, r.columnsOf)
	// Both stamps are in the server's zone, whichever that is.
	if ago, ok := innodb.Since(d.Stamp, r.status.Stamp); ok {
		d.At = r.snap.TakenAt.Add(-max(ago, 0))
	}
	r.findSteps(&d)
	r.findDeadlockAccess(&d)
	for i := range d.Parties {
		r.findConstraints(&d.Parties[i])
	}
	return d
}

// findConstraints names the keys that decide the advice for a party.
func (r *resolver) findConstraints(p *model.Party) {
	if p.Wants == nil {
		return
	}
	table := p.Wants.Object
	ran := func(key facts.ForeignKey) bool {
		return slices.ContainsFunc(append([]model.SQL{p.Statement}, p.Earlier...), func(sql model.SQL) bool { return sqltext.Parse(sql, false).Targets("", key.Child) })
	}
	p.ForeignKey = cmp.Or(
		r.nameForeignKeys(func(key facts.ForeignKey) bool { return key.Parent == table && ran(key) }),
		r.nameForeignKeys(func(key facts.ForeignKey) bool { return key.Parent == table }),
	)
	columns := sqltext.Parse(p.Statement, false).LooksUp
	if columns == nil {
		return
	}
	for _, index := range r.tableOf(table, indexesLife).Indexes {
		if index.Unique && !slices.ContainsFunc(index.Columns, func(column string) bool { return !sqltext.ContainsFold(columns, column) }) {
			p.UniqueKey = index.Name
		}
	}
}
