package resolve

import (
	"math"
	"slices"

	"locktop/internal/indexing"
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

// unnumbered stands for the id of a running statement whose event was not read.
const unnumbered = math.MaxInt64 - 1

func (s *session) runningEvent() event {
	e := event{Event: facts.Event{ID: unnumbered}}
	if s.current != nil {
		e = *s.current
	}
	// The threads can show a CALL while its procedure runs, or the statement before this one.
	if s.showed(e) && (!e.Nested || e.SQL == "" || sameStart(e.SQL, s.Statement)) {
		e.takeText(s)
		e.Schema = s.DB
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
	all, gap := r.couldHaveLocked(s, lock, made)
	events := all.thatRanSQL().withoutSeenCalls()
	trx := s.transactionOf(events, gap, made)
	r.markAwaited(trx.Steps, events, lock, s.transcript != nil && s.transcript.unseen)
	choice := r.pick(trx, lock)
	if choice.Doubt == "" && made.inferred {
		choice.Doubt = locking.Unconfirmed
	}
	hold.Certainty = choice.Certainty()
	// Nothing shows when a rollback began, and so how much of the hold was the program's.
	canBeTimed := gap != locking.Ended && !s.RollsBack()
	if choice.At < 0 {
		guess := r.guessPrepared(s, events, lock)
		if hold.Statement, hold.Cut = model.SQL(guess.SQL), guess.Cut; guess.SQL != "" {
			hold.Certainty.Level = model.Guessed
		}
		if canBeTimed {
			_, hold.Pause = s.Transcript(hold).Pauses()
		}
		return hold
	}
	e := events[choice.At]
	client, via := r.via(all, e, lock)
	hold.Statement, hold.Cut, hold.Via, hold.Step = model.SQL(client.SQL), client.Cut, via, s.stepOf(e)
	if lock.Kind == model.KindNamed && hold.Grant == 0 && e.EndID > 0 {
		hold.Grant = e.ID + 1
	}
	if canBeTimed {
		hold.Held = r.heldSince(s, events[choice.At:], lock)
		hold.IdleSeconds, hold.Pause = s.Transcript(hold).Pauses()
		hold.IdleSeconds = min(hold.IdleSeconds, hold.Held.About())
	}
	return hold
}

// markAwaited marks the statements that were seen to wait for the row, in a mode that is now in the way.
func (r *resolver) markAwaited(steps []locking.Step, events history, lock model.Lock, wentOn bool) {
	for i, e := range events {
		if !e.awaited(lock) {
			continue
		}
		// With its end unseen, only an unbroken queue and quiet counters show that it was not cut short.
		mayHaveFailed := e.endUnseen && (!e.wait.handedOver || e.wait.interrupted)
		// If a wait did time out then, any of the statements that followed unseen is as likely.
		gaveUp := e.Errno != 0 || e.endUnseen && e.wait.timedOut && wentOn
		steps[i].Awaited, steps[i].GaveUp, steps[i].Unsettled = !gaveUp, gaveUp, mayHaveFailed || e.wait.lock.Mode == ""
	}
}

func (e event) got(lock model.Lock) bool { return e.awaited(lock) && e.Errno == 0 }

// awaited reports whether the statement has been seen to wait for a row, in a mode that is in the way of a request, and no longer does.
func (e event) awaited(wanted model.Lock) bool {
	awaited := e.wait.lock
	sameRow := awaited.Place == wanted.Place && awaited.Place != ""
	// A record moves when its page is split or reorganised, and another can take its place.
	if awaited.Key != "" && wanted.Key != "" && (awaited.Hex == "") == (wanted.Hex == "") {
		sameKey := awaited.Object == wanted.Object && awaited.Index == wanted.Index && awaited.Key == wanted.Key
		sameRow = sameKey && (sameRow || awaited.Key != model.Supremum)
	}
	return sameRow && !e.wait.over.IsZero() && lockmode.InnoDB(awaited.Mode).Blocks(lockmode.InnoDB(wanted.Mode))
}

// heldSince is how long ago the first of the statements got its lock, which may be long after it asked.
func (r *resolver) heldSince(s *session, events history, lock model.Lock) model.Interval {
	var seconds float64
	timedAs := func(seconds float64, exact bool) model.Interval {
		if exact {
			return model.Exactly(seconds)
		}
		return model.AtLeast(seconds)
	}
	e, waited := events[0], events[0].got(lock)
	timed, running := e.Timed && !e.endUnseen, e.EndID == 0
	isSmall := func(part, whole float64) bool { return part <= max(whole/10, 0.01) }
	switch {
	case timed && r.server.RowWaitsTimed && lock.Kind == model.KindRow && !e.Nested && s.past != nil:
		seconds = max(e.StartedAgo-e.LockWait, e.EndedAgo)
		mayHaveWaitedForAnother := !waited && (running || max(e.Examined, e.Rows) > 1)
		return timedAs(seconds, !mayHaveWaitedForAnother || isSmall(e.LockWait, seconds))
	case timed && !running && e.Examined < indexing.ManyRows: // it got its lock as it ended, if its time went into waiting for it
		const aSampleApart = 0.25
		waitedToTheEnd := waited && r.snap.TakenAt.Sub(e.wait.last).Seconds()-e.EndedAgo <= aSampleApart
		return timedAs(e.EndedAgo, waitedToTheEnd || isSmall(e.StartedAgo-e.EndedAgo, e.EndedAgo))
	case timed && running && lock.Kind == model.KindTable: // whose writers take turns, so that most of that may have been its own wait
		return model.Between(0, e.StartedAgo)
	case timed && !waited && (!running || e.StartedAgo >= 1 || lock.Kind != model.KindRow || s.Trx.RowsLocked() >= indexing.ManyRows):
		return model.Exactly(e.StartedAgo)
	case running && !waited, !e.Timed && !waited:
		return model.Interval{}
	}
	if waited {
		seconds = r.snap.TakenAt.Sub(e.wait.over).Seconds()
	}
	next := slices.IndexFunc(events, func(later event) bool { return later.ID > e.EndID && later.Timed })
	if next >= 0 && !running {
		seconds = max(seconds, events[next].StartedAgo)
	}
	if s.Idle {
		seconds = max(seconds, s.Time.About())
	}
	return model.AtLeast(seconds)
}

// couldHaveLocked lists the statements whose locks the session may still hold, and why there may be more.
func (r *resolver) couldHaveLocked(s *session, lock model.Lock, made pointer) (events history, gap locking.Doubt) {
	if lock.Kind == model.KindRow {
		return r.couldHaveLockedRow(s, lock, made)
	}
	past := s.past.events()
	switch {
	case s.past == nil:
		gap = r.noHistory()
	case made.event > 0 || lock.Kind == model.KindNamed:
		events = past
	default:
		events, _ = s.inTransaction()
		events = slices.Concat(past.explicitLocks(), events)
	}
	if gap == "" && len(past) >= historyLength {
		gap = locking.Forgotten
	}
	if s.isRunning() {
		events = slices.Concat(events, history{s.runningEvent()}, s.underWay[min(1, len(s.underWay)):])
	}
	return events, gap
}

func (r *resolver) noHistory() locking.Doubt {
	if r.Purpose == Paste {
		return locking.Pasted
	}
	return locking.NoHistory
}

func (r *resolver) couldHaveLockedRow(s *session, lock model.Lock, made pointer) (history, locking.Doubt) {
	t, past := r.transcriptOf(s), s.past.events()
	ended := s.endedMeanwhile()
	// Under autocommit, a statement can end and take its lock with it before its history is read.
	alone := slices.IndexFunc(past, func(e event) bool { return e.Recent && !e.InTransaction && e.made(made) })
	switch {
	case slices.ContainsFunc(t.events, func(e event) bool { return e.got(lock) }):
	case ended >= 0 && made.event <= past[ended].EndID+1:
		trx := past[:ended].lastTransaction()
		statements := slices.Clone(trx.statements)
		if len(statements) > 0 {
			statements[0].afterGap = !past.reachesBack(trx)
		}
		return statements, locking.Ended
	case alone >= 0 && !slices.ContainsFunc(t.events, func(e event) bool { return e.made(made) }):
		return past[alone : alone+1], locking.Ended
	}
	if s.isRunning() && !slices.ContainsFunc(t.events, event.isRunning) {
		return append(slices.Clone(t.events), s.runningEvent()), t.gap
	}
	return t.events, t.gap
}

// endedMeanwhile is the place in its history of a COMMIT or the like that came after the reading had begun, or -1.
func (s *session) endedMeanwhile() int {
	return slices.IndexFunc(s.past.events(), func(e event) bool { return e.Recent && ends(e, sqltext.Parse(e.SQL, e.Cut)) })
}

// made reports whether the lock was made while the statement was under way.
func (e event) made(lock pointer) bool {
	return lock.event > 0 && e.ID < lock.event && (e.EndID == 0 || lock.event <= e.EndID+1)
}

// rowStatements are the finished ones whose row locks may last.
func (r *resolver) rowStatements(s *session) (history, locking.Doubt) {
	trx := s.past.lastTransaction()
	statements, open := s.inTransaction()
	// Before MySQL 8 nothing shows that autocommit was turned off long ago.
	modeKnown := r.server.DataLocks && s.current != nil || trx.autocommit != sqltext.Untouched || len(*s.past) < historyLength
	mayHaveCommitted := func(e event) bool { return e.Name == "set_option" && isOpaque(e) }
	switch {
	case open && slices.ContainsFunc(statements, mayHaveCommitted):
		return statements, locking.NotUnderstood
	case open && s.past.reachesBack(trx):
		return statements, ""
	case open, !s.isRunning():
		return statements, locking.Forgotten
	case modeKnown, len(trx.statements) == 0, s.Trx != nil && trx.statements[len(trx.statements)-1].EndedAgo > s.Trx.Age.Most()+1:
		return nil, ""
	case trx.boundary != nil:
		return trx.statements, locking.Unconfirmed
	}
	return nil, locking.Forgotten
}

// thatRanSQL leaves out a stored program's steps that have no text, and marks the statement that ran them.
func (h history) thatRanSQL() (statements history) {
	hidden, gap := false, false
	for _, e := range h {
		gap = gap || e.afterGap
		if !runsSQL(e) {
			hidden = hidden || e.Nested && !lockFreeSteps[e.Name]
			continue
		}
		e.ranProgram, e.afterGap = hidden && !e.Nested, gap
		hidden, gap = hidden && e.Nested, false
		statements = append(statements, e)
	}
	return statements
}

// lockFreeSteps of a stored program evaluate nothing, and so can hold no subquery.
var lockFreeSteps = map[string]bool{"jump": true, "hpush_jump": true, "hpop": true, "hreturn": true, "cpush": true, "cpop": true, "cclose": true}

func (h history) steps() []locking.Step {
	steps := make([]locking.Step, len(h))
	for i, e := range h {
		steps[i] = locking.Step{
			Statement: sqltext.Parse(e.SQL, e.Cut), Schema: e.Schema, RanProgram: e.ranProgram, AfterGap: e.afterGap,
			Succeeded: e.EndID > 0 && e.Errno == 0 && !e.endUnseen, Rows: e.Rows, Examined: e.Examined,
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
		if e.made(made) && (maker < 0 || e.ID > events[maker].ID) {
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
	mayBeView := func(table string) bool { return r.threadsRead && r.mayBeHiddenView(r.asStored(table)) }
	return locking.Pick(trx, wanted, locking.Server{Session: r.onServer(), MayBeView: mayBeView})
}

// guessPrepared stands in for the text that some releases omit from the history. They list
// a connection's prepared statements until they are closed, but not which of them ran when.
func (r *resolver) guessPrepared(s *session, events history, lock model.Lock) event {
	if !slices.ContainsFunc(events, func(e event) bool { return e.Name == executed && e.SQL == "" }) {
		return event{}
	}
	prepared := historyOf(ask(r, r.Facts.PreparedStatements, s.thread).Rows) // a failure leaves it out
	for i := range prepared {
		prepared[i].Schema = s.DB
	}
	trx := s.transactionOf(prepared, locking.Prepared, pointer{})
	if choice := r.pick(trx, lock); choice.At >= 0 {
		return prepared[choice.At]
	}
	return event{}
}
