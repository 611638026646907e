package resolve

import (
	"math"
	"slices"

	"locktop/internal/locking"
	"locktop/internal/lockmode"
	"locktop/internal/sqltext"
	"locktop/model"
	"locktop/source/mysql/internal/facts"
)

// pointer says during which of a session's statements a lock was made.
type pointer struct {
	// event is a little above that statement's id, or 0 where it is not known.
	event    int64
	inferred bool
}

func earlierOf(a, b pointer) pointer {
	if a.event == 0 || b.event != 0 && b.event < a.event {
		return b
	}
	return a
}

// mostHolds bounds the contended locks that one blocker's statements are found for.
const mostHolds = 32

// findLockingStatements says by which statement each blocker took each lock that is waited for.
func (r *resolver) findLockingStatements() {
	for _, waiter := range r.where(func(s *session) bool { return s.wait != nil && !s.wait.Queued }) {
		lock := waiter.wait.Lock
		for _, id := range waiter.wait.Blockers {
			s := r.sessions[id]
			if len(s.Holds) < mostHolds && !slices.ContainsFunc(s.Holds, func(h model.Hold) bool { return h.Covers(lock) }) {
				hold := r.holdOf(s, lock, waiter.inWay[s])
				hold.ForeignKey = r.foreignKeyBehind(s, hold, waiter.wait)
				s.Holds = append(s.Holds, hold)
			}
		}
	}
}

// foreignKeyBehind names the constraint whose check has locked a parent row, or returns "".
func (r *resolver) foreignKeyBehind(s *session, hold model.Hold, w *model.Wait) string {
	st := r.parse(statementKey{string(hold.Statement), s.DB, hold.Cut})
	// With no statement to go by, a shared lock in a transaction that has written may be one.
	unseen := st.Text == "" && lockmode.InnoDB(w.Held).Shared() && s.Trx.RowsChanged() > 0
	if w.Lock.Kind != model.KindRow || !unseen && (st.Kind != sqltext.Write || st.names(w.Lock.Object)) {
		return ""
	}
	for _, key := range r.foreignKeys() {
		switch {
		case key.Parent != w.Lock.Object:
		case unseen:
			return key.Name + " of " + key.Child + " (inferred)"
		case st.names(key.Child):
			return key.Name + " of " + key.Child
		}
	}
	return ""
}

// unnumbered stands for the id of a running statement whose event was not read.
const unnumbered = math.MaxInt64 - 1

func (s *session) runningEvent() facts.Event {
	e := facts.Event{ID: unnumbered}
	if s.current != nil {
		e = *s.current
	}
	if !e.Recent { // or else the threads showed the statement before it
		e.SQL, e.Cut, e.Schema = s.Statement, s.Cut, s.DB
	}
	return e
}

func (r *resolver) holdOf(s *session, lock model.Lock, made pointer) model.Hold {
	hold := model.Hold{Lock: model.Lock{Kind: lock.Kind, Object: lock.Object, Place: lock.Place}}
	if lock.Kind == model.KindRow {
		hold.Lock.Mode = lock.Mode
	}
	// A row's lock lasts as long as its transaction, which has an id.
	if lock.Kind != model.KindRow && made.event != unnumbered+1 {
		hold.Grant = made.event
	}
	events, gap := r.couldHaveLocked(s, lock, made)
	choice := r.pick(s.transactionOf(events, gap, made), lock)
	if choice.Doubt == "" && made.inferred {
		choice.Doubt = locking.Unconfirmed
	}
	hold.Doubt = string(choice.Doubt)
	if choice.At < 0 {
		guess := r.guessPrepared(s, events, lock)
		hold.Statement, hold.Cut, hold.Inferred = model.SQL(guess.SQL), guess.Cut, guess.SQL != ""
		return hold
	}
	e := events[choice.At]
	hold.Statement, hold.Cut, hold.Inferred = model.SQL(e.SQL), e.Cut, choice.Doubt != ""
	if lock.Kind == model.KindNamed && hold.Grant == 0 && e.EndID > 0 {
		hold.Grant = e.ID + 1
	}
	hold.Seconds, hold.IdleSeconds = events[choice.At:].timeHold()
	return hold
}

// timeHold is how long ago the first statement got its lock, and for how much of that time nothing ran.
func (h history) timeHold() (seconds, idle float64) {
	e := h[0]
	if !e.Timed {
		return 0, 0
	}
	// A statement that touched few rows got its lock as it ended, perhaps after a wait of its own.
	seconds, idle = e.EndedAgo, e.EndedAgo
	if e.EndID == 0 || e.Examined >= 100 {
		seconds = e.StartedAgo
	}
	for _, later := range h[1:] {
		idle = max(idle-(later.StartedAgo-later.EndedAgo), 0)
	}
	return seconds, idle
}

// couldHaveLocked lists the statements whose locks the session may still hold, and why there may be more.
func (r *resolver) couldHaveLocked(s *session, lock model.Lock, made pointer) (events history, gap locking.Doubt) {
	past := s.past.events()
	ended := slices.IndexFunc(past, func(e facts.Event) bool { return e.Recent && ends(e, sqltext.Parse(e.SQL, e.Cut)) })
	switch {
	case s.past == nil:
		gap = locking.NoHistory
	case lock.Kind != model.KindRow && (made.event > 0 || lock.Kind == model.KindNamed):
		events = past
	case lock.Kind != model.KindRow:
		events, _ = s.inTransaction()
		events = slices.Concat(past.explicitLocks(), events)
	case ended >= 0 && made.event <= past[ended].EndID+1:
		return past[:ended].lastTransaction().statements.thatRanSQL(), locking.Ended
	default:
		events, gap = r.rowStatements(s)
	}
	if gap == "" && lock.Kind != model.KindRow && len(past) >= historyLength {
		gap = locking.Forgotten
	}
	if s.isRunning() {
		events = append(slices.Clone(events), s.runningEvent())
	}
	return events.thatRanSQL(), gap
}

// rowStatements are the finished ones whose row locks may last.
func (r *resolver) rowStatements(s *session) (history, locking.Doubt) {
	trx := s.past.lastTransaction()
	statements, open := s.inTransaction()
	// Before MySQL 8 nothing shows that autocommit was turned off long ago.
	modeKnown := r.server.DataLocks && s.current != nil || trx.autocommit != sqltext.Untouched || len(*s.past) < historyLength
	mayHaveCommitted := func(e facts.Event) bool { return e.Name == "set_option" && isOpaque(e) }
	switch {
	case open && slices.ContainsFunc(statements, mayHaveCommitted):
		return statements, locking.NotUnderstood
	case open && s.past.reachesBack(trx):
		return statements, ""
	case open, !s.isRunning():
		return statements, locking.Forgotten
	case modeKnown, len(trx.statements) == 0, s.Trx != nil && trx.statements[len(trx.statements)-1].EndedAgo > s.Trx.Age+2:
		return nil, ""
	case trx.boundary != nil:
		return trx.statements, locking.Unconfirmed
	}
	return nil, locking.Forgotten
}

// thatRanSQL leaves out a stored program's steps that have no text, and marks the statement that ran them.
func (h history) thatRanSQL() (statements history) {
	hidden := false
	for _, e := range h {
		if !runsSQL(e) {
			hidden = hidden || e.Nested
			continue
		}
		if e.RanProgram = hidden && !e.Nested; e.RanProgram {
			hidden = false
		}
		statements = append(statements, e)
	}
	return statements
}

func (h history) steps() []locking.Step {
	steps := make([]locking.Step, len(h))
	for i, e := range h {
		steps[i] = locking.Step{
			Statement: sqltext.Parse(e.SQL, e.Cut), Schema: e.Schema, RanProgram: e.RanProgram,
			Succeeded: e.EndID > 0 && e.Errno == 0, Rows: e.Rows, Examined: e.Examined,
		}
	}
	return steps
}

func (s *session) transactionOf(events history, gap locking.Doubt, made pointer) locking.Transaction {
	trx := locking.Transaction{Steps: events.steps(), Gap: gap, WroteInGap: true}
	if s.Trx != nil {
		trx.Isolation, trx.WroteInGap = s.Trx.Isolation, s.Trx.Changed > events.rowsChanged()
	}
	if made.event == 0 {
		return trx
	}
	// The innermost statement that was under way, for a stored program's are listed too.
	maker := -1
	for i, e := range events {
		underWay := e.ID < made.event && (e.EndID == 0 || made.event <= e.EndID+1)
		if underWay && (maker < 0 || e.ID > events[maker].ID) {
			maker = i
		}
	}
	if trx.MadeInGap = maker < 0; !trx.MadeInGap {
		trx.Steps[maker].MadeLock = true
	}
	return trx
}

// rowsChanged is a lower bound. The server counts a row that an upsert or a REPLACE changes twice.
func (h history) rowsChanged() (rows int64) {
	for _, e := range h {
		switch st := sqltext.Parse(e.SQL, e.Cut); {
		case st.Verb == "ROLLBACK":
			rows = 0
		case e.Errno == 0 && st.Understood && st.Kind == sqltext.Write && !st.Upsert && st.Verb != "REPLACE":
			rows += e.Changed
		}
	}
	return rows
}

func (r *resolver) pick(trx locking.Transaction, lock model.Lock) locking.Choice {
	wanted := locking.Lock{
		Object: lock.Object, Row: lock.Kind == model.KindRow, Named: lock.Kind == model.KindNamed,
		Index: lock.Index, Key: lock.Key, Wanted: lockmode.InnoDB(lock.Mode),
	}
	return locking.Pick(trx, wanted, func(table string) locking.Link { return r.link(r.asStored(table), lock.Object) })
}

// guessPrepared stands in for the text that some releases omit from the history. They list
// a connection's prepared statements until they are closed, but not which of them ran when.
func (r *resolver) guessPrepared(s *session, events history, lock model.Lock) facts.Event {
	if !slices.ContainsFunc(events, func(e facts.Event) bool { return e.Name == executed && e.SQL == "" }) {
		return facts.Event{}
	}
	prepared := slices.Clone(history(ask(r, r.Facts.PreparedStatements, s.thread).Rows)) // a failure leaves it out
	for i := range prepared {
		prepared[i].Schema = s.DB
	}
	trx := s.transactionOf(prepared, locking.Prepared, pointer{})
	if choice := r.pick(trx, lock); choice.At >= 0 {
		return prepared[choice.At]
	}
	return facts.Event{}
}
