package resolve

import (
	"cmp"
	"slices"

	"locktop/internal/locking"
	"locktop/internal/reason"
	"locktop/model"
	"locktop/source/mysql/internal/facts"
)

// The long history is one ring for all connections, and is off by default. Each reading of it is a scan
// of the whole ring. So it is read only for statements that the short history has lost, and only once.

// lengthenHistories completes the open transactions of sessions whose short history has been read.
func (r *resolver) lengthenHistories(sessions []*session) {
	for _, s := range sessions {
		if r.lacksStart(s) {
			s.past, s.lengthened = new(r.withEarlier(s.thread, *s.past)), true
		}
	}
}

func (r *resolver) lacksStart(s *session) bool {
	past := s.past.events()
	if !r.readInstruments(false).LongHistory || s.lengthened || len(past) == 0 || past.reachesBack(past.lastTransaction()) {
		return false
	}
	if _, open := s.inTransaction(); !open {
		return false
	}
	known := r.Memory.transcripts[s.trxID()]
	if known == nil || !known.fromHistory {
		return true
	}
	// A sample needs only the statement that took the lock, and has that if it saw it wait.
	if r.Purpose == Sample && slices.ContainsFunc(known.events, func(e event) bool { return !e.wait.last.IsZero() }) {
		return false
	}
	joinsUp := slices.ContainsFunc(known.events, func(e event) bool { return e.ID == past[0].ID })
	return !joinsUp || known.gap != "" && !known.lengthened
}

// withEarlier puts before some of a thread's statements those that the long history has of it.
func (r *resolver) withEarlier(thread string, later history) history {
	start := slices.MinFunc(later, func(a, b event) int { return cmp.Compare(a.ID, b.ID) })
	all := slices.Clone(later)
	for _, e := range historyOf(ask(r, r.Facts.LongHistory, facts.SpanKey(thread, start.ID)).Rows) { // a failure leaves it short
		if e.ID < start.ID && e.EndID > 0 {
			all = append(all, e)
		}
	}
	slices.SortFunc(all, inEndOrder)
	return all.unbroken()
}

// unbroken drops all before a hole, which the long history has where it was off for a while. Other
// events take numbers too, so the last few statements show how far apart two neighbours can be.
func (h history) unbroken() history {
	var next *event
	usual, neighbours := int64(1), 0
	for at := range slices.Backward(h) {
		e := &h[at]
		if e.Nested {
			continue
		}
		if next != nil && neighbours >= historyLength && next.ID-e.EndID > usual {
			return h[at+1:]
		}
		if neighbours++; next != nil {
			usual = max(usual, next.ID-e.EndID)
		}
		next = e
	}
	return h
}

// namesakes are the statements in the long history, which outlasts a connection, that may be a deadlocked party's own.
func (r *resolver) namesakes(p *model.Party) history {
	if !r.readInstruments(false).LongHistory || p.Statement == "" || r.mustAsk() {
		return nil
	}
	events := historyOf(ask(r, r.Facts.LongHistoryByText, facts.TextKey(string(p.Statement))).Rows)
	return slices.DeleteFunc(events, func(e event) bool { return e.EndID == 0 || r.byThread[e.Thread] != r.sessions[p.Connection] })
}

// recall is a stand-in for a party's session, as it was at the statement in the report. It is nil unless just one fits.
func (r *resolver) recall(p *model.Party, end *event, isVictim bool) *session {
	fitting := slices.DeleteFunc(r.namesakes(p), func(e event) bool { return !e.isReported(p, end, isVictim) })
	if len(fitting) != 1 {
		return nil
	}
	return &session{past: new(r.withEarlier(fitting[0].Thread, fitting)), recalled: true}
}

const longHistoryConsumer = "UPDATE performance_schema.setup_consumers SET enabled = 'YES' WHERE name = '" + facts.LongHistoryConsumer + "';"

// turnOnLongHistory says how long it would last, at the average rate since the server started.
func (r *resolver) turnOnLongHistory() model.Reason {
	var lasts model.Reason
	if rate := r.next.settings.statementsPerSecond; rate > 0 {
		size := r.readInstruments(false).LongHistorySize
		lasts = reason.LongHistoryLasts.With(model.Args{Count: size, Time: model.Exactly(float64(size) / rate)})
	}
	return reason.TurnOnLongHistory.With(model.Args{Said: longHistoryConsumer, Parts: []model.Reason{lasts}})
}

func (r *resolver) lacksLongHistory() bool {
	on := r.readInstruments(false)
	return on.History && !on.LongHistory && on.LongHistorySize > 0
}

// offerLongHistory follows a locking statement that the short history had lost. A sample has no notices, so the polls after it tell.
func (r *resolver) offerLongHistory(blockers []*session) {
	forgotten := func(h model.Hold) bool { return locking.Doubt(h.Certainty.Reason.Code) == locking.Forgotten }
	if slices.ContainsFunc(blockers, func(s *session) bool { return slices.ContainsFunc(s.Holds, forgotten) }) {
		r.next.forgottenAt = r.snap.TakenAt
	}
	if r.Purpose != Poll || r.snap.TakenAt.Sub(r.next.forgottenAt) > model.Lull || !r.lacksLongHistory() {
		return
	}
	if !r.readInstruments(true).LongHistory { // somebody may just have followed this advice
		r.Notice(model.SectionServer, reason.LongHistoryOff, r.turnOnLongHistory())
	}
}
