package resolve

import (
	"cmp"
	"math"
	"slices"

	"locktop/internal/locking"
	"locktop/internal/lockmode"
	"locktop/internal/reason"
	"locktop/internal/sqltext"
	"locktop/model"
	"locktop/source/mysql/internal/facts"
)

// findSteps adds the statements that took the parties' first locks, which the
// report does not show. It takes them only where they are certain.
func (r *resolver) findSteps(d *model.Deadlock) {
	var sessions []*session
	for i, p := range d.Parties {
		if s := r.sessions[p.Connection]; s != nil {
			sessions, d.Parties[i].Host = append(sessions, s), cmp.Or(s.Host, p.Host) // the report has the address, and the other lists the name
		}
	}
	r.readHistory(sessions)
	var gone []string
	var events []event
	r.lengthenHistories(sessions)
	end := r.momentOf(d)
	for i := range d.Parties {
		p := &d.Parties[i]
		own, whole := r.statementsOf(p, end, p.Name() == d.Victim)
		// Times that were only seen do not compare with those of a history.
		if known := r.Memory.transcripts[p.Trx]; known != nil && known.fromHistory == r.readInstruments(false).History {
			own, whole = known.upTo(p, own, whole)
		}
		if !whole {
			gone = append(gone, p.Name())
		}
		for n, e := range own {
			last := n == len(own)-1
			statement := model.SQL(cmp.Or(e.SQL, "(prepared statement)"))
			d.Steps = append(d.Steps, model.Step{Connection: p.Name(), Statement: statement, Cut: e.Cut, Error: e.Errno, Waits: last, AfterGap: e.afterGap || n == 0 && !whole})
			if !last && e.SQL != "" {
				p.Earlier = append(p.Earlier, model.SQL(e.SQL))
			}
		}
		r.markLocks(d.Steps[len(d.Steps)-len(own):], own, p)
		events = append(events, own...)
	}
	noHistory := len(gone) > 0 && len(sessions) > 0 && !slices.ContainsFunc(sessions, func(s *session) bool { return s.past != nil })
	switch {
	case noHistory && len(d.Steps) <= len(d.Parties): // the report has those
		d.Steps, d.NoSteps = nil, reason.NoStepsWithoutHistory
	case noHistory:
		d.NoSteps = reason.OnlyStepsSeen
	case len(gone) > 0:
		d.NoSteps = reason.StepsForgotten.With(model.Args{List: gone})
		if r.lacksLongHistory() {
			d.NoSteps = reason.StepsNeedLongHistory.Of(d.NoSteps, r.turnOnLongHistory())
		}
	}
	if slices.ContainsFunc(events, func(e event) bool { return !e.Timed }) {
		d.Steps, d.NoSteps = nil, reason.StepsUntimed
	}
	putInOrder(d.Steps, events)
}

// statementsOf goes to the long history for a party of which the short one has too little.
func (r *resolver) statementsOf(p *model.Party, end *event, isVictim bool) (statements history, whole bool) {
	if statements, whole = r.sessions[p.Connection].deadlocked(p, end, isVictim); whole {
		return statements, whole
	}
	if more, isWhole := r.recall(p, end, isVictim).deadlocked(p, end, isVictim); len(more) >= len(statements) {
		return more, isWhole
	}
	return statements, whole
}

// putInOrder times each step by its event. One that only the report shows came after all the others.
func putInOrder(steps []model.Step, events history) {
	first, last := math.Inf(1), 0.0
	for _, e := range events {
		if e.ID != unnumbered {
			first, last = min(first, e.Start), max(last, e.Start)
		}
	}
	for i := range steps {
		start := events[i].Start
		if events[i].ID == unnumbered {
			start = last + 1e-6
		}
		steps[i].Seconds = max(math.Round((start-min(first, last))*1e6)/1e6, 0)
	}
	slices.SortStableFunc(steps, func(a, b model.Step) int { return cmp.Compare(a.Seconds, b.Seconds) })
}

// upTo adds to what the history still has of a party's statements, which is nothing once its connection has gone.
func (t *transcript) upTo(p *model.Party, inHistory history, whole bool) (history, bool) {
	if len(inHistory) > 0 {
		later := &transcript{events: inHistory}
		if !whole {
			later.gap = locking.Forgotten
		}
		merged := t.continuedBy(later)
		statements := merged.events.thatRanSQL()
		return statements, merged.gap == "" && !slices.ContainsFunc(statements, func(e event) bool { return e.afterGap })
	}
	statements := t.events.thatRanSQL()
	// The same text can wait again, for another row.
	isReported := func(e event) bool {
		return e.isRunning() && sameStart(e.SQL, p.Statement) && p.Wants != nil && e.wait.lock.Place == p.Wants.Place
	}
	if n := len(statements); n > 0 && isReported(statements[n-1]) {
		return statements, t.gap == ""
	}
	reported := event{Event: facts.Event{ID: unnumbered, SQL: string(p.Statement), Timed: true}, afterGap: true}
	return append(statements, reported), false
}

func (r *resolver) markLocks(steps []model.Step, events history, p *model.Party) {
	for _, h := range p.Holds {
		if h.Queued {
			continue
		}
		// What it holds is in the way of this request, and of no weaker one.
		wanted := h.Lock
		wanted.Mode = string(lockmode.InnoDB(h.Mode).WeakestRival())
		trx := locking.Transaction{Steps: events.steps()}
		r.markAwaited(trx.Steps, events, wanted, false)
		choice := r.pick(trx, wanted)
		// The report has no isolation level. A shared lock that only an UPDATE seems to explain is a plain read's.
		if choice.At >= 0 && lockmode.InnoDB(h.Mode).Shared() && takesOnlyExclusive(trx.Steps[choice.At], h.Object) {
			trx.Steps, trx.Isolation = trx.Steps[:choice.At], "SERIALIZABLE"
			choice = r.pick(trx, wanted)
		}
		// A statement does not wait for a row that it has locked itself.
		waitsForIt := choice.At == len(steps)-1 && p.Wants != nil && p.Wants.Place == h.Place && !p.Wants.InsertIntention()
		if choice.At >= 0 && !waitsForIt {
			steps[choice.At].Took = append(steps[choice.At].Took, h.Lock)
		}
	}
}

func takesOnlyExclusive(step locking.Step, table string) bool {
	return len(step.Tables) == 1 && step.Tables[0].Use >= sqltext.Locks && step.Targets(step.Schema, table) && !step.Inserts()
}

// momentOf is the victim's failed statement, or nil. Before 8.0.14 only that ties a history to the report.
func (r *resolver) momentOf(d *model.Deadlock) *event {
	victim := d.Party(d.Victim)
	if victim == nil {
		return nil
	}
	const stampSlack = 2
	ago := r.snap.TakenAt.Sub(d.At).Seconds()
	lastFailure := func(events history) *event {
		failures := slices.DeleteFunc(slices.Clone(events), func(e event) bool {
			if e.isNumbered() {
				return e.QueryID != victim.QueryID
			}
			return e.Errno != errDeadlock || !sameText(e.SQL, string(victim.Statement)) || e.Timed && math.Abs(e.EndedAgo-ago) > stampSlack
		})
		// The report is of the latest deadlock, unless another has come during this reading.
		if len(failures) == 0 || len(failures) > 1 && slices.ContainsFunc(failures, func(e event) bool { return e.Recent || !e.Timed }) {
			return nil
		}
		return new(slices.MinFunc(failures, func(a, b event) int { return cmp.Compare(a.EndedAgo, b.EndedAgo) }))
	}
	if s := r.sessions[d.Victim]; s != nil && lastFailure(s.past.events()) != nil {
		return lastFailure(s.past.events())
	}
	return lastFailure(r.namesakes(victim))
}

// isNumbered reports whether it has the id by which InnoDB's reports know it.
func (e event) isNumbered() bool { return e.QueryID != "" && e.QueryID != "0" }

func endOf(e event) float64 { return e.Start + e.StartedAgo - e.EndedAgo }

// sameText allows for either having been cut.
func sameText(a, b string) bool {
	n := min(len(a), len(b), facts.ComparedText)
	return n > 0 && a[:n] == b[:n] && (n == facts.ComparedText || len(a) == len(b))
}

// isReported reports whether a statement is the one in which a party waited. The end is that of the victim's, where known.
func (e event) isReported(p *model.Party, end *event, isVictim bool) bool {
	switch {
	case e.isNumbered():
		return e.QueryID == p.QueryID
	case end == nil || !sameText(e.SQL, string(p.Statement)):
		return false
	case isVictim || e.Thread == end.Thread:
		return isVictim && e.Thread == end.Thread && e.ID == end.ID
	}
	const apart = 0.05 // a survivor can finish before the victim has rolled back and been told
	return e.Start <= endOf(*end) && (e.EndID == 0 || endOf(e) >= max(endOf(*end)-apart, end.Start))
}

// deadlocked is the party's transaction up to the statement in the report, and whether that is all of it.
func (s *session) deadlocked(p *model.Party, end *event, isVictim bool) (statements history, whole bool) {
	if s == nil {
		return nil, false
	}
	all := slices.Clone(s.past.events())
	if s.current != nil {
		all = append(all, *s.current)
	}
	stillOpen := s.Trx != nil && s.Trx.ID == p.Trx
	at := slices.IndexFunc(all, func(e event) bool {
		stillWaits := end == nil && stillOpen && !e.isNumbered() && e.EndID == 0 && sameText(e.SQL, string(p.Statement))
		return stillWaits || e.isReported(p, end, isVictim)
	})
	if at < 0 {
		return nil, false
	}
	trx := all[:at].lastTransaction()
	sinceConnect := len(s.past.events()) < historyLength && !s.recalled
	reachesBack := trx.boundary != nil || sinceConnect
	if trx.isOpen() || all[at].InTransaction {
		return append(trx.statements.thatRanSQL(), all[at]), reachesBack
	}
	// It was a transaction by itself, unless the history has lost its BEGIN or its SET autocommit = 0.
	modeKnown := all[at].QueryID != "" || trx.autocommit != sqltext.Untouched || sinceConnect
	return all[at : at+1], modeKnown || trx.boundary != nil && len(trx.statements) == 0
}
