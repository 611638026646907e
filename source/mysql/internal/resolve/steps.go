package resolve

import (
	"cmp"
	"math"
	"slices"

	"locktop/internal/locking"
	"locktop/internal/lockmode"
	"locktop/internal/sqltext"
	"locktop/internal/words"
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
	var events []facts.Event
	end := r.momentOf(d)
	for i := range d.Parties {
		p := &d.Parties[i]
		own, whole := r.sessions[p.Connection].deadlocked(p, end)
		if !whole {
			gone = append(gone, p.Name())
		}
		for n, e := range own {
			last := n == len(own)-1
			if d.Steps = append(d.Steps, model.Step{Connection: p.Name(), Statement: model.SQL(cmp.Or(e.SQL, "(a prepared statement)")), Waits: last}); !last && e.SQL != "" {
				p.Earlier = append(p.Earlier, e.SQL)
			}
		}
		r.markLocks(d.Steps[len(d.Steps)-len(own):], own, p.Holds)
		events = append(events, own...)
	}
	switch {
	case len(gone) > 0 && !slices.ContainsFunc(sessions, func(s *session) bool { return s.past != nil }) && len(sessions) > 0:
		d.NoSteps = "the server keeps no statement history, so the steps are not known; turn on performance_schema and its events_statements_history"
	case len(gone) > 0:
		d.NoSteps = "the server's statement history no longer has all the steps of " + words.List(gone)
	}
	if slices.ContainsFunc(events, func(e facts.Event) bool { return !e.Timed }) {
		d.Steps, d.NoSteps = nil, "the server does not time its statements, so their order is not known"
	}
	for i := range d.Steps {
		first := slices.MinFunc(events, func(a, b facts.Event) int { return cmp.Compare(a.Start, b.Start) })
		d.Steps[i].Seconds = math.Round((events[i].Start-first.Start)*1e6) / 1e6
	}
	slices.SortStableFunc(d.Steps, func(a, b model.Step) int { return cmp.Compare(a.Seconds, b.Seconds) })
}

func (r *resolver) markLocks(steps []model.Step, events history, holds []model.Held) {
	for _, h := range holds {
		if h.Queued {
			continue
		}
		// What it holds is in the way of this request, and of no weaker one.
		wanted := h.Lock
		wanted.Mode = string(lockmode.InnoDB(h.Mode).WeakestRival())
		if choice := r.pick(locking.Transaction{Steps: events.steps()}, wanted); choice.At >= 0 {
			steps[choice.At].Took = append(steps[choice.At].Took, h.Lock)
		}
	}
}

// momentOf is the victim's failed statement, or nil. Before 8.0.14 only that ties a history to the report.
func (r *resolver) momentOf(d *model.Deadlock) *facts.Event {
	at := slices.IndexFunc(d.Parties, func(p model.Party) bool { return p.Name() == d.Victim })
	if at < 0 || r.sessions[d.Victim] == nil {
		return nil
	}
	const stampSlack = 2
	ago := r.snap.TakenAt.Sub(d.At).Seconds()
	var matches []facts.Event
	for _, e := range r.sessions[d.Victim].past.events() {
		if e.Errno == errDeadlock && sameText(e.SQL, d.Parties[at].Statement) && (!e.Timed || math.Abs(e.EndedAgo-ago) <= stampSlack) {
			matches = append(matches, e)
		}
	}
	if len(matches) != 1 {
		return nil
	}
	return &matches[0]
}

func endOf(e facts.Event) float64 { return e.Start + e.StartedAgo - e.EndedAgo }

// sameText allows for either having been cut.
func sameText(a, b string) bool {
	n := min(len(a), len(b), 200)
	return n > 0 && a[:n] == b[:n] && (n == 200 || len(a) == len(b))
}

// deadlocked is the party's transaction up to the statement in the report, and whether that is all of it.
func (s *session) deadlocked(p *model.Party, end *facts.Event) (statements history, whole bool) {
	if s == nil {
		return nil, false
	}
	all := slices.Clone(s.past.events())
	if s.current != nil {
		all = append(all, *s.current)
	}
	stillOpen := s.Trx != nil && s.Trx.ID == p.Trx
	at := slices.IndexFunc(all, func(e facts.Event) bool {
		switch {
		case e.QueryID != "" && e.QueryID != "0":
			return e.QueryID == p.QueryID
		case end == nil || !sameText(e.SQL, p.Statement):
			return stillOpen && e.EndID == 0 && sameText(e.SQL, p.Statement)
		case e.Thread == end.Thread:
			return e.ID == end.ID
		}
		const apart = 0.05 // a survivor can finish before the victim has rolled back and been told
		return e.Start <= endOf(*end) && (e.EndID == 0 || endOf(e) >= max(endOf(*end)-apart, end.Start))
	})
	if at < 0 {
		return nil, false
	}
	trx := all[:at].lastTransaction()
	reachesBack := trx.boundary != nil || len(s.past.events()) < historyLength
	if trx.isOpen() || all[at].InTransaction {
		return append(trx.statements.thatRanSQL(), all[at]), reachesBack
	}
	// It was a transaction by itself, unless the history has lost its BEGIN or its SET autocommit = 0.
	modeKnown := all[at].QueryID != "" || trx.autocommit != sqltext.Untouched || len(s.past.events()) < historyLength
	return all[at : at+1], modeKnown || trx.boundary != nil && len(trx.statements) == 0
}
